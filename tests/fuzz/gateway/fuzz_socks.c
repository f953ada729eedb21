#include "gateway/socks.h"

#include <stdlib.h>

/* A message that was read is read the same after it is written again. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct cursor first;
    struct cursor second;
    if (socks_parse_greeting(&input, &first) != SOCKS_DONE && input.left != size)
        abort();
    size_t left = input.left;
    if (socks_parse_login(&input, &first, &second) != SOCKS_DONE && input.left != left)
        abort();
    struct socks_message message;
    struct socks_message again;
    if (socks_parse_message(&input, &message) != SOCKS_DONE || !message.well_named)
        return 0;
    autobuf struct buf written = {0};
    socks_add_message(&written, message.code, &message.host, message.port);
    input = cursor_over(written.data, written.len);
    if (socks_parse_message(&input, &again) != SOCKS_DONE || input.left > 0 || !again.well_named ||
        !host_equal(&again.host, &message.host) || again.port != message.port)
        abort();
    return 0;
}
