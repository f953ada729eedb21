/* System calls that are made again after EINTR. */
#pragma once

#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);

/* As syscall(). */
#define retried(...)                                                                               \
    __extension__({                                                                                \
        int before_ = errno;                                                                       \
        long result_ = 0;                                                                          \
        while ((result_ = syscall(__VA_ARGS__)) < 0 && errno == EINTR)                             \
            errno = before_;                                                                       \
        (int)result_;                                                                              \
    })

/* Defines a function of the C library as such a call. A long serves for an int too. */
#define RETRIED(name, parameters, ...)                                                             \
    long name parameters;                                                                          \
    long name parameters                                                                           \
    {                                                                                              \
        return retried(__VA_ARGS__);                                                               \
    }
