#include "host/stage/record.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <inttypes.h>

void record_add(struct buf *out, const void *numbers, size_t size, const char *path)
{
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        buf_printf(out, "%" PRIx64 " ", ((const uint64_t *)numbers)[i]);
    buf_add(out, path, strlen(path) + 1);
}

bool record_next(struct cursor *cursor, void *numbers, size_t size, const char **path)
{
    struct cursor record;
    if (!cursor_until(cursor, '\0', &record))
        return false;
    const char *text = (const char *)record.at;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
        size_t digits = strspn(text, "0123456789abcdef");
        if (digits == 0 || digits > 2 * sizeof(uint64_t) || text[digits] != ' ')
            return false;
        ((uint64_t *)numbers)[i] = strtoull(text, NULL, 16);
        text += digits + 1;
    }
    *path = text;
    if (*text != '/')
        return false;
    autofree char *clean = xstrdup(text);
    path_clean(clean);
    return streq(clean, text);
}
