/* The guard's threads. The kernel wakes every thread that waits on a listener, so one is fastest.
 * A monitor adds workers while calls are stuck or queued, and those that are left over retire. */
#pragma once

#include "lib/base/macros.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

struct guard;

struct pool {
    atomic_int workers;
    atomic_int receiving; /* workers that are free for the next call */
    atomic_uint received;
    atomic_bool has_monitor;
    atomic_bool watching; /* the monitor is awake */
    atomic_bool ended;    /* no process is left under the filter */
    sem_t wake;
};

/* Starts the first worker. Returns -1 with errno set. */
MUST_USE int pool_start(struct guard *guard);
