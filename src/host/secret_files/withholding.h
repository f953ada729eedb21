/* The launcher's part in withholding the workspace's secret files and the credentials in its git
 * configs. Only the launcher reads the real files; the inside gets copies without the secrets.
 *
 * A file that appears or changes during the run is the user's, and is withheld too, unless the
 * guard has claimed its name a moment before. Then it is recorded as the sandbox's own. */
#pragma once

#include "host/boundary/boundary.h"
#include "host/sandbox/sandbox.h"
#include "host/secret_files/watch.h"

struct withholding {
    /* The caller sets these four and zeroes the rest. */
    const struct policy *policy;
    const struct boundary *boundary;
    struct sandbox *sandbox;
    bool staged; /* the command's writes do not reach the workspace */

    json_t *covered; /* what each real path reads as; null if it is unreadable */
    json_t *kinds;   /* which filter makes the copy of each */
    json_t *claims;  /* when each path was last claimed */
    struct watch claims_due;
    struct secret_watch watch;
};

/* For the sandbox's on_prepare. It must not move afterwards. */
void withholding_start(struct withholding *withholding);
/* For the sandbox's on_write. */
void withholding_take(struct withholding *withholding, const struct msg *msg);
/* The event for the user that stands for a MSG_COPY_READ, or NULL if the copy lacks nothing. */
MUST_USE json_t *withholding_explain_read(const struct withholding *withholding, const char *path);
/* When the sandbox is gone. */
void withholding_finish(struct withholding *withholding);
