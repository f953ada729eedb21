#include "host/stage/record.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t numbers[2];
    uint64_t again[2];
    const char *path = NULL;
    const char *path_again = NULL;
    for (struct cursor cursor = cursor_over(data, size);
         record_next(&cursor, numbers, sizeof numbers, &path);) {
        assert(*path == '/' && !strstr(path, "/../"));
        autobuf struct buf written = {0};
        record_add(&written, numbers, sizeof numbers, path);
        struct cursor copy = cursor_over(written.data, written.len);
        bool parsed = record_next(&copy, again, sizeof again, &path_again);
        assert(parsed && memcmp(numbers, again, sizeof again) == 0 &&
               strcmp(path, path_again) == 0);
    }
    return 0;
}
