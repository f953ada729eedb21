#include "lib/git/index.h"

#include "lib/base/cursor.h"
#include "lib/base/path.h"

enum {
    SIGNATURE = 0x44495243, /* DIRC */
    STATUS_BYTES = 40,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    FLAG_EXTENDED = 0x4000,
    LENGTH_MASK = 0xfff,
    ALIGNMENT = 8,
    FIRST_COMPRESSED = 4, /* from this version on, a name says what it shares with the last one */
    MORE_DIGITS = 0x80,
};

/* How much of the end of the last name to drop. */
static bool take_dropped(struct cursor *rest, size_t most, size_t *dropped)
{
    uint32_t digit = MORE_DIGITS;
    for (size_t next = 0; digit & MORE_DIGITS; next = (*dropped + 1) * MORE_DIGITS) {
        if (!cursor_number(rest, 1, &digit) || (*dropped = next + digit % MORE_DIGITS) > most)
            return false;
    }
    return true;
}

/* `name` holds the last entry's name, and gets this one's. */
static bool take_entry(struct cursor *rest, uint32_t version, size_t hash_bytes, struct buf *name)
{
    size_t before = rest->left;
    size_t dropped = name->len;
    uint32_t flags = 0;
    struct cursor ending;
    if (!cursor_take(rest, STATUS_BYTES + hash_bytes, NULL) || !cursor_number(rest, 2, &flags) ||
        !cursor_take(rest, flags & FLAG_EXTENDED ? 2 : 0, NULL) ||
        (version >= FIRST_COMPRESSED && !take_dropped(rest, name->len, &dropped)) ||
        !cursor_until(rest, '\0', &ending))
        return false;
    buf_truncate(name, name->len - dropped);
    buf_add(name, ending.at, ending.left);
    size_t padding = version >= FIRST_COMPRESSED ? 0 : (rest->left - before) % ALIGNMENT;
    return (flags & LENGTH_MASK) == (name->len < LENGTH_MASK ? name->len : LENGTH_MASK) &&
           cursor_take(rest, padding, NULL);
}

static bool find_with_hash(const struct buf *index, size_t hash_bytes,
                           bool (*is_wanted)(void *, const char *), void *context)
{
    struct cursor rest = cursor_over(index->data, index->len);
    uint32_t signature = 0;
    uint32_t version = 0;
    uint32_t count = 0;
    autobuf struct buf name = {0};
    if (!cursor_number(&rest, 4, &signature) || signature != SIGNATURE ||
        !cursor_number(&rest, 4, &version) || !cursor_number(&rest, 4, &count))
        return false;
    for (; count > 0 && take_entry(&rest, version, hash_bytes, &name); count--) {
        if (is_wanted(context, buf_text(&name)))
            return true;
    }
    return false;
}

/* The file does not say which hash it has. With the wrong one, a name's length soon disagrees. */
bool git_index_find(const struct buf *index, bool (*is_wanted)(void *, const char *), void *context)
{
    return find_with_hash(index, SHA1_BYTES, is_wanted, context) ||
           find_with_hash(index, SHA256_BYTES, is_wanted, context);
}

static bool is_within(void *relative, const char *name)
{
    return path_within(name, relative);
}

bool git_index_holds(const struct buf *index, const char *relative)
{
    return git_index_find(index, is_within, (void *)relative);
}
