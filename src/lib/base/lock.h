/* A mutex that is held to the end of a block. */
#pragma once

#include <pthread.h>

static inline void release_lock(pthread_mutex_t **held)
{
    (void)pthread_mutex_unlock(*held);
}

#define hold_lock(mutex)                                                                           \
    __attribute__((cleanup(release_lock))) pthread_mutex_t *held_lock = (mutex);                   \
    (void)pthread_mutex_lock(held_lock)
