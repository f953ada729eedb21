#include "lib/base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_exit(void *memory)
{
    if (memory == NULL) {
        (void)fputs("bawn: out of memory\n", stderr);
        _exit(EXIT_BAWN);
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_exit(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return or_exit(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
    return or_exit(strndup(text, len));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return or_exit(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void *array_grow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        return xreallocarray(items, count ? count * 2 : 1, size);
    return items;
}
