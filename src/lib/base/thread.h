/* Starting threads. */
#pragma once

#include "lib/base/macros.h"

#include <pthread.h>

/* The thread takes no signal, and nobody waits for it. Returns -1 with errno set. */
MUST_USE int thread_start(void *(*body)(void *), void *argument);
/* For init's start: the thread can be joined and has the caller's signal mask. Its stack is only
 * 256 KiB, since gVisor clears megabytes of a larger one at the first touch. */
MUST_USE int thread_start_small(pthread_t *thread, void *(*body)(void *), void *argument);

/* Between these two thread_start() waits, so an id that is another process's now cannot become one
 * of this process's. Any number of threads can hold at once. */
void thread_hold_starts(void);
void thread_release_starts(void);
