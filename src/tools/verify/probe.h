/* What `bawn verify` and its probe agree on. The probe takes pairs of arguments, ACTION OPERAND,
 * and prints a line for each: "ERRNO VALUE", with 0 for success. It judges nothing. */
#pragma once

#include "lib/base/hash.h"

#include <stdint.h>
#include <string.h>

/* It tells a stand-in from the value without printing it. */
static inline uint32_t probe_digest(const char *text)
{
    return (uint32_t)hash_bytes(HASH_START, text, strlen(text));
}
