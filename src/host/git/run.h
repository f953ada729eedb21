/* Runs git on the host, over a repository that a sandbox may have written. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

#include <jansson.h>

enum {
    GIT_FIRST_INHERITED = 3,
};

/* Only `policy`, `git_dir` and `arguments` are needed. */
struct git_call {
    const struct policy *policy;  /* no git is taken from where it lets a sandbox write */
    const char *git_dir;          /* or a .git file. git searches for no other */
    const char *work_tree;        /* git starts there. NULL for none */
    const char *const *arguments; /* ends in NULL; may start with options of git's own */
    const char *const *variables; /* more of the environment; ends in NULL */
    const struct buf *input;
    const int *inherited; /* descriptors, or -1; git gets them from GIT_FIRST_INHERITED on */
    size_t inherited_count;
    bool user_config; /* also read the user's and the system's config */
};

/* Returns git's exit status, and adds its standard output, which may be 256 MiB, to `output` unless
 * that is NULL. With a status other than 0, `err` holds git's message. Returns -1 if git is missing
 * (err->code is ENOENT) or did not finish in 20 seconds.
 *
 * git runs no hook, file system monitor, pager or transport, and ignores replacements and grafts.
 * It does run the filters and diff drivers that the config names, so use only commands that
 * convert no content, or their --no-filters, --no-textconv and --no-ext-diff. */
MUST_USE int git_run(const struct git_call *call, struct buf *output, struct error *err);

/* Steps through fields that end in a NUL, as git prints them with -z. *field starts as NULL. */
bool git_next_field(const struct buf *fields, const char **field);
/* For fields that are a name after a + or a -: sets each name in `marked` to whether it has a +. It
 * starts after the field `after`, which may be NULL. */
void git_read_marked(const struct buf *fields, const char *after, json_t *marked);
