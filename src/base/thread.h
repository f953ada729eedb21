/* Threads that nobody waits for. */
#pragma once

#include "base/macros.h"

/* The thread takes no signal. Returns -1 with errno set. */
MUST_USE int thread_start(void *(*body)(void *), void *argument);

/* Between these two thread_start() waits, so an id that is another process's now cannot become one
 * of this process's. Any number of threads can hold at once. */
void thread_hold_starts(void);
void thread_release_starts(void);
