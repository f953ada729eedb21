/* What must be in place before a guest starts: the files of /etc that read differently inside, and
 * the gateway's stand-ins and certificates. */
#pragma once

#include "host/sandbox/launch.h"
#include "lib/base/buf.h"

struct provided_file {
    char *path;
    struct buf content;
    bool is_system; /* one of the host's /etc, not the gateway's */
};

struct provisions {
    bool is_nonroot; /* root's command runs as NONROOT_ID */
    uid_t uid;       /* the command's */
    gid_t gid;
    struct strv environment; /* the command's, complete */
    struct strv hidden;
    struct provided_file *files;
    size_t file_count;
};

/* Has only the command's ids. Call it before leaving the host's namespaces. */
struct provisions provisions_begin(const struct policy *policy);
/* For the supervisor's process, as long as which they last: adds the plan's files, and what the
 * launcher sends up to MSG_START. */
MUST_USE int provisions_receive(const struct launch *launch, struct provisions *provisions,
                                struct error *err);
