/* Attributes and small macros that every module uses. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* `item` points to each element of an array whose size is known. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_in(item, array)                                                                   \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_LEN(array); item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A list of strings that ends in NULL. It lasts as long as the block. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Exit statuses of bawn's own, as in env(1) and timeout(1). */
enum {
    EXIT_TIMEOUT = 124,
    EXIT_BAWN = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
