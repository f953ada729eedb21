/* How a long job tells its caller where it is. */
#pragma once

#include <stddef.h>

struct progress {
    /* May be NULL. `activity` is such as "copying"; `total` is 0 where there is nothing to count.
     */
    void (*show)(void *context, const char *activity, size_t done, size_t total);
    void *context;
};

static inline void progress_show(const struct progress *progress, const char *activity, size_t done,
                                 size_t total)
{
    if (progress->show)
        progress->show(progress->context, activity, done, total);
}
