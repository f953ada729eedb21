#include "host/stage/digest.h"

#include "host/stage/files.h"
#include "lib/base/hash.h"

enum {
    MOST_BYTES = 32 << 20,
};

uint64_t digest_bytes(const void *bytes, size_t len)
{
    uint64_t digest = hash_bytes(HASH_START, bytes, len);
    return digest ? digest : 1;
}

uint64_t digest_file(int directory, const char *name, uint64_t mode, uint64_t size)
{
    autobuf struct buf content = {0};
    if (size > MOST_BYTES || !(S_ISREG(mode) || S_ISLNK(mode)) ||
        read_content(directory, name, mode, MOST_BYTES, &content) < 0)
        return 0;
    return digest_bytes(content.data, content.len);
}
