/* SHA-256, for names and records. It comes from libmd, since loading OpenSSL would slow every
 * start. */
#pragma once

#include <stddef.h>

enum {
    DIGEST_HEX_SIZE = 65,
};

void digest_hex(const void *bytes, size_t len, char hex[DIGEST_HEX_SIZE]);
