/* The one error idiom: fill a struct error and return -1. Only cli/ prints one. */
#pragma once

#include "lib/base/macros.h"

#include <errno.h>

struct error {
    int code;        /* errno, or 0 when no system call failed */
    char text[1024]; /* what failed and why, without a final full stop */
    char fix[768];   /* what the user can do about it; may be empty */
};

/* Replaces the error. A non-zero code is appended to the text in words. */
void error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts "context: " before the text. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_set_fix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each of these is an expression with the value -1: `return fail(err, ...)`. */
#define fail(err, ...) (error_set(err, 0, __VA_ARGS__), -1)
#define fail_errno(err, ...) (error_set(err, errno, __VA_ARGS__), -1)
#define fail_within(err, ...) (error_prefix(err, __VA_ARGS__), -1)
#define fail_with_fix(err, ...) (error_set_fix(err, __VA_ARGS__), -1)
