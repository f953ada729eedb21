/* Adding a host to any settings text either fails, or keeps every byte in its order. */
#include "host/live/remember.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf text = {0};
    struct error err;
    buf_add(&text, data, size);
    if (remember_in_text(&text, "settings.json", "a.test:443", &err) < 0)
        return 0;
    size_t kept = 0;
    for (size_t i = 0; i < text.len && kept < size; i++)
        kept += (uint8_t)text.data[i] == data[kept];
    if (kept != size)
        abort();
    return 0;
}
