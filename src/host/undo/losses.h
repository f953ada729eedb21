/* Says when a run has removed or overwritten much that git cannot bring back. Asking git about
 * every file would slow a large removal, so it asks about a sample. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

enum {
    LOSS_SAMPLE = 128,
};

/* Zero-initialise it. */
struct losses {
    struct {
        char *path;
        uint64_t content; /* its record's offset */
    } sample[LOSS_SAMPLE];
    size_t count;
    char *repository; /* one whose HEAD was kept */
};

void losses_add(struct losses *losses, const char *path, uint64_t content);

/* `store` is the run's directory. It adds one line, or nothing. */
void losses_tell(const struct losses *losses, const struct policy *policy, int store,
                 struct buf *summary);

void losses_free(struct losses *losses);
