/* The stage of a run: the one that the policy asks for, or the one by which a boundary without the
 * guard holds the write rules. That one is the workspace's usual stage, so what a killed run wrote,
 * or what the user changed meanwhile, is still there for `bawn stage`. */
#pragma once

#include "host/boundary/boundary.h"
#include "host/plan/plan.h"
#include "lib/base/buf.h"

/* Zero-initialise it. */
struct staging {
    struct stage *stage; /* NULL for none */
    bool applies_on_exit;
    /* NULL, or a layer over the workspace's own home, for one run. --ephemeral drops it. A boundary
     * without the guard applies it on exit, so that the home's names are judged as they are
     * natively. Runs can share a home, and a killed one leaves nothing to review. */
    struct stage *home;
};

/* Refuses, by name, a write grant that the boundary would have to stage and cannot. */
MUST_USE int staging_open(const struct boundary *boundary, const struct policy *policy,
                          struct staging *staging, struct error *err);

/* For a boundary that is `staged`: fails if the plan has a writable mount that escapes the stage. A
 * grant whose directory is gone by then is mounted as its parent. */
MUST_USE int staging_check_plan(const struct launch *launch, struct error *err);

/* Once the sandbox is gone: applies and closes the stages that apply on exit, and adds an event
 * to the JSON array for each change that was refused or is reported. Fails if changes are left in
 * the stage. Afterwards the caller closes staging->stage. */
MUST_USE int staging_apply(struct staging *staging, const struct policy *policy, json_t *events,
                           struct error *err);
