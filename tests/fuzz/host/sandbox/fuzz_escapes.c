/* What the filter lets through holds no clipboard sequence and no report of the title. */
#include "host/sandbox/escapes.h"
#include "lib/base/text.h"

#include <stdlib.h>

static void filter_all(const void *bytes, size_t len, struct buf *out)
{
    struct escape_filter filter = {0};
    for (size_t i = 0; i < len; i++)
        escape_filter_put(&filter, ((const unsigned char *)bytes)[i], out);
    escape_filter_put(&filter, 0x18, out);
    buf_free(&filter.held);
}

static bool holds(const struct buf *out, const char *text)
{
    return memmem(buf_text(out), out->len, text, strlen(text)) != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf out = {0};
    filter_all(data, size, &out);
    if (holds(&out, "\033]52") || holds(&out, "\033[21t") || holds(&out, "\xc2\x9d"))
        abort();
    return 0;
}
