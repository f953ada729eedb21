/* A small poll() loop for the launcher, which links no event library. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

/* Its owner may change any field at any time. */
struct watch {
    int fd;           /* -1 for none */
    short events;     /* 0 leaves the descriptor alone, even if it hangs up */
    int64_t deadline; /* on the clock of now_ms(), or 0; cleared when it passes */
    /* `happened` is what poll() reported, or 0 when only the deadline passed. */
    void (*ready)(void *owner, short happened);
    void *owner;
};

/* Zero-initialise it. */
struct loop {
    struct watch **watches;
    size_t count;
};

/* The watch must stay where it is until it is removed. Callbacks may add and remove watches. */
void loop_add(struct loop *loop, struct watch *watch);
void loop_remove(struct loop *loop, const struct watch *watch);
/* Waits until something is ready, and calls back in the order of adding. */
void loop_turn(struct loop *loop);
void loop_free(struct loop *loop);
