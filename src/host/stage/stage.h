/* A staged run: the command sees the workspace as usual, and its changes land in a layer in bawn's
 * state directory. Every function but stage_open() takes NULL for a run that is not staged. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"
#include "lib/protocol/plan.h"

/* In the state directory. The policy must hide it from every sandbox. */
#define STAGES_NAME "stages"

struct stage;

/* Continues or creates the workspace's stage, or makes an ephemeral one. `others` lists more
 * directories to stage, such as a git directory elsewhere; those within another are skipped.
 * Fails while another run or an apply holds the stage. */
MUST_USE int stage_open(const char *workspace, bool ephemeral, const char *state,
                        const struct strv *others, struct stage **stage, struct error *err);

/* Says how to mount it, for overlay_mount_stage(). */
void stage_plan(const struct stage *stage, struct plan_stage *plan);

/* Whether what is written at a real path lands in a layer. */
bool stage_covers(const struct stage *stage, const char *path);

/* Where the layers are, for a boundary that has another program mount them; NULL for layers that
 * only overlay_mount_stage() can make. */
const struct store *stage_store(const struct stage *stage);

/* For the launcher, once init has been reaped. Notes what the touched paths hold in the workspace,
 * or removes an ephemeral layer; adds any lines for the user to `summary`; frees the stage. If the
 * launcher is killed instead, the next use of a stage does this. */
void stage_close(struct stage *stage, struct buf *summary);
