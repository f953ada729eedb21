/* Defines a function of the C library as a system call that is made again after EINTR. */
#pragma once

#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);

#define RETRIED(name, parameters, ...)                                                             \
    int name parameters;                                                                           \
    int name parameters                                                                            \
    {                                                                                              \
        int before = errno;                                                                        \
        long result = 0;                                                                           \
        while ((result = syscall(__VA_ARGS__)) < 0 && errno == EINTR)                              \
            errno = before;                                                                        \
        return (int)result;                                                                        \
    }
