#include "tools/firewall/drops.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor datagram = cursor_over(data, size);
    for (struct drop drop; drops_next(&datagram, &drop);) {
        if (drop.address.kind == HOST_NAME || drop.address.text[0] == '\0')
            abort();
    }
    return 0;
}
