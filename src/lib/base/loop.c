#include "lib/base/loop.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <limits.h>

void loop_add(struct loop *loop, struct watch *watch)
{
    loop->watches = xreallocarray(loop->watches, loop->count + 1, sizeof(struct watch *));
    loop->watches[loop->count++] = watch;
}

void loop_remove(struct loop *loop, const struct watch *watch)
{
    for (size_t i = 0; i < loop->count; i++) {
        if (loop->watches[i] == watch)
            loop->watches[i] = NULL;
    }
}

static void close_gaps(struct loop *loop)
{
    size_t kept = 0;
    for (size_t i = 0; i < loop->count; i++) {
        if (loop->watches[i])
            loop->watches[kept++] = loop->watches[i];
    }
    loop->count = kept;
}

void loop_turn(struct loop *loop)
{
    close_gaps(loop);
    size_t count = loop->count;
    autofree struct pollfd *polled = xcalloc(count, sizeof *polled);
    int64_t now = now_ms();
    int64_t wait = INT_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct watch *watch = loop->watches[i];
        polled[i] = (struct pollfd){.fd = watch->events ? watch->fd : -1, .events = watch->events};
        if (watch->deadline != 0 && watch->deadline - now < wait)
            wait = watch->deadline > now ? watch->deadline - now : 0;
    }
    (void)poll(polled, count, (int)wait);
    now = now_ms();
    for (size_t i = 0; i < count; i++) {
        struct watch *watch = loop->watches[i];
        if (!watch)
            continue;
        if (polled[i].revents && watch->fd == polled[i].fd && watch->events) {
            watch->ready(watch->owner, polled[i].revents);
        } else if (watch->deadline != 0 && watch->deadline <= now) {
            watch->deadline = 0;
            watch->ready(watch->owner, 0);
        }
    }
}

void loop_free(struct loop *loop)
{
    free(loop->watches);
    *loop = (struct loop){0};
}
