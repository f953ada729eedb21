#include "host/stage/record.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <inttypes.h>

void record_add(struct buf *out, const uint64_t *numbers, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%" PRIx64 " ", numbers[i]);
    buf_add(out, path, strlen(path) + 1);
}

static bool next_number(struct cursor *record, uint64_t *number)
{
    static const char digits[] = "0123456789abcdef";
    struct cursor field;
    if (!cursor_until(record, ' ', &field) || field.left == 0 || field.left > 2 * sizeof *number)
        return false;
    *number = 0;
    for (uint32_t byte = 0; cursor_number(&field, 1, &byte);) {
        const char *digit = memchr(digits, (int)byte, sizeof digits - 1);
        if (!digit)
            return false;
        *number = *number << 4 | (uint64_t)(digit - digits);
    }
    return true;
}

bool record_next(struct cursor *cursor, uint64_t *numbers, size_t count, const char **path)
{
    struct cursor record;
    if (!cursor_until(cursor, '\0', &record))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!next_number(&record, &numbers[i]))
            return false;
    *path = (const char *)record.at;
    if (**path != '/')
        return false;
    autofree char *clean = xstrdup(*path);
    path_clean(clean);
    return streq(clean, *path);
}

void identity_to_numbers(const struct identity *identity, uint64_t *numbers)
{
    numbers[0] = identity->mode;
    numbers[1] = identity->inode;
    numbers[2] = identity->size;
    numbers[3] = identity->modified;
    numbers[4] = identity->changed;
}

struct identity identity_from_numbers(const uint64_t *numbers)
{
    return (struct identity){numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}
