#include "host/stage/hunks.h"

#include <assert.h>

/* The input is two texts with a NUL between them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor after = cursor_over(data, size);
    struct cursor before;
    if (!cursor_until(&after, '\0', &before))
        return 0;
    struct hunks hunks = {0};
    hunks_between(before, after, &hunks);
    bool same = before.left == after.left && memcmp(before.at, after.at, after.left) == 0;
    assert(same == (hunks.text.len == 0));
    buf_free(&hunks.text);
    return 0;
}
