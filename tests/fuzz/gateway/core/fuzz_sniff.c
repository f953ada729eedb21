#include "gateway/core/sniff.h"

#include <stdlib.h>

/* Returns the first finding. Bytes pass unchanged and in order, and none is lost. */
static enum sniff_finding run(const uint8_t *data, size_t size, size_t piece)
{
    struct sniffer sniffer = {0};
    autobuf struct buf held = {0};
    autobuf struct buf pass = {0};
    enum sniff_finding first = SNIFF_WAIT;
    enum sniff_finding last = SNIFF_WAIT;
    for (size_t at = 0; at < size && last == SNIFF_WAIT;) {
        size_t len = size - at < piece ? size - at : piece;
        buf_add(&held, data + at, len);
        at += len;
        do {
            last = sniff_client(&sniffer, &held, &pass);
            first = first == SNIFF_WAIT ? last : first;
        } while (last == SNIFF_HELLO || last == SNIFF_OTHER);
        if (pass.len + held.len - sniffer.passed != at)
            abort();
        sniff_server(&sniffer, data + at - len, len > 1);
    }
    if (pass.len > 0 && memcmp(pass.data, data, pass.len) != 0)
        abort();
    return first;
}

/* How the bytes are cut does not change what they are taken for. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size = size < 4096 ? size : 4096;
    enum sniff_finding whole = run(data, size, size);
    if (run(data, size, 1) != whole || run(data, size, 13) != whole)
        abort();
    return 0;
}
