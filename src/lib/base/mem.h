/* Allocation that cannot fail (out of memory ends the process with status 125, which fails closed)
 * and the one cleanup idiom: auto* variables, with steal() to hand ownership on. */
#pragma once

#include "lib/base/macros.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

ALLOCATES void *xmalloc(size_t size);
ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES char *xstrndup(const char *text, size_t len);
ALLOCATES char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
ALLOCATES char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* Makes room for element number `count` in an array that only ever grew through this call. */
ALLOCATES void *array_grow(void *items, size_t count, size_t size);

/* Appends a value to such an array, and gives the new element's address. */
#define array_add(items, count, ...)                                                               \
    ((items) = array_grow((items), (count), sizeof *(items)), (items)[count] = (__VA_ARGS__),      \
     &(items)[(count)++])

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes *fd if it is open and sets it to -1. Keeps errno. */
static inline void close_fd(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        (void)close(*fd);
        errno = saved;
        *fd = -1;
    }
}

static inline void release_json(json_t **value)
{
    json_decref(*value);
}

#define autofree __attribute__((cleanup(free_pointer)))
#define autoclose __attribute__((cleanup(close_fd)))
#define autojson __attribute__((cleanup(release_json)))

#define steal(pointer)                                                                             \
    __extension__({                                                                                \
        __typeof__(pointer) stolen_ = (pointer);                                                   \
        (pointer) = NULL;                                                                          \
        stolen_;                                                                                   \
    })

static inline int steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}
