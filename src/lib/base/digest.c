#include "lib/base/digest.h"

#include <sha2.h>

void digest_hex(const void *bytes, size_t len, char hex[DIGEST_HEX_SIZE])
{
    (void)SHA256Data(bytes, len, hex);
}
