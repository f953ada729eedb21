/* Runs git on the host, over a repository that a sandbox may have written. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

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
    unsigned seconds; /* until git is ended; 0 stands for 20 */
};

/* Returns git's exit status, and adds its standard output, which may be 256 MiB, to `output`. With
 * a status other than 0, `err` holds git's message. Returns -1 if git is missing (err->code is
 * ENOENT) or did not finish.
 *
 * git runs no hook, file system monitor, pager or transport, and ignores replacements and grafts.
 * It does run the filters and diff drivers that the config names, so use only commands that
 * convert no content, or their --no-filters, --no-textconv and --no-ext-diff. */
MUST_USE int git_run(const struct git_call *call, struct buf *output, struct error *err);
