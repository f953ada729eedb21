#include "stage/digest.h"

#include "base/hash.h"
#include "base/text.h"
#include "stage/files.h"

enum {
    MOST_BYTES = 32 << 20,
    INDEX_SIGNATURE = 0x44495243, /* DIRC */
    INDEX_EXTENDED = 0x4000,
    INDEX_NAME_MASK = 0xfff,
    OBJECT_ID_BYTES = 20,
};

static uint64_t mix(uint64_t digest, struct cursor bytes)
{
    digest = hash_bytes(digest, bytes.at, bytes.left);
    return digest ? digest : 1;
}

uint64_t digest_bytes(const void *bytes, size_t len)
{
    return mix(HASH_START, cursor_over(bytes, len));
}

static bool mix_index_entry(struct cursor *index, uint64_t *digest)
{
    size_t before = index->left;
    struct cursor mode;
    struct cursor name;
    uint32_t flags = 0;
    /* Two times, device and inode; the mode; owner, group and size. */
    if (!cursor_take(index, 24, NULL) || !cursor_take(index, 4, &mode) ||
        !cursor_take(index, 12, NULL))
        return false;
    struct cursor rest = *index;
    if (!cursor_take(index, OBJECT_ID_BYTES, NULL) || !cursor_number(index, 2, &flags) ||
        !cursor_take(index, flags & INDEX_EXTENDED ? 2 : 0, NULL) ||
        !cursor_until(index, '\0', &name) || name.left != (flags & INDEX_NAME_MASK))
        return false;
    rest.left -= index->left;
    *digest = mix(mix(*digest, mode), rest);
    return cursor_take(index, (8 - (before - index->left) % 8) % 8, NULL);
}

uint64_t digest_git_index(struct cursor index)
{
    uint32_t signature = 0;
    uint32_t version = 0;
    uint32_t count = 0;
    if (!cursor_number(&index, 4, &signature) || signature != INDEX_SIGNATURE ||
        !cursor_number(&index, 4, &version) || (version != 2 && version != 3) ||
        !cursor_number(&index, 4, &count))
        return 0;
    uint64_t digest = HASH_START;
    for (uint32_t i = 0; i < count; i++)
        if (!mix_index_entry(&index, &digest))
            return 0;
    /* An extension whose name starts with a capital is optional; the others change the meaning. */
    while (index.left > OBJECT_ID_BYTES) {
        uint32_t initial = 0;
        if (!cursor_number(&index, 1, &initial) || initial < 'A' || initial > 'Z' ||
            !cursor_take(&index, 3, NULL) || !cursor_counted(&index, 4, NULL))
            return 0;
    }
    return index.left == OBJECT_ID_BYTES ? digest : 0;
}

uint64_t digest_file(int directory, const char *name, uint64_t mode, uint64_t size)
{
    autobuf struct buf content = {0};
    if (size > MOST_BYTES || !(S_ISREG(mode) || S_ISLNK(mode)) ||
        read_content(directory, name, mode, MOST_BYTES, &content) < 0)
        return 0;
    struct cursor bytes = cursor_over(content.data, content.len);
    uint64_t digest = streq(name, "index") ? digest_git_index(bytes) : 0;
    return digest ? digest : mix(HASH_START, bytes);
}
