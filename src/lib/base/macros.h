/* Attributes and small macros that every module uses. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* Exit statuses of bawn's own, as in env(1) and timeout(1). */
enum {
    EXIT_TIMEOUT = 124,
    EXIT_BAWN = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
