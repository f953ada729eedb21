/* Claude Code expects two files from what it runs: the directory in which a command ended, and the
 * variables of a SessionStart hook. The sandbox writes both in the workspace's home instead. Only
 * the directory is passed on; the variables are shell code, and are run only inside. */
#pragma once

#include "host/shell/line.h"
#include "lib/policy/policy.h"

struct handover_files {
    char *directory;
    char *variables;
    char *stored; /* where the host finds `directory` */
};

/* `session` is the sandbox's name. */
void handover_open(const struct policy *policy, const char *session, struct handover_files *files);
/* What to run inside, in `directory`, for `text`. `wrapped` is its parse, or NULL. Caller frees. */
MUST_USE char *handover_script(const struct handover_files *files, const char *directory,
                               const char *text, const struct wrapped *wrapped);
/* Passes the directory on, if the command left one, and frees the files' names. */
void handover_close(struct handover_files *files, const struct wrapped *wrapped);
