/* What `bawn verify` and its probe agree on. The probe takes pairs of arguments, ACTION OPERAND,
 * and prints a line for each: "ERRNO VALUE", with 0 for success. It judges nothing. */
#pragma once

#include <stdint.h>

/* The probe cannot link base/. The digest tells a stand-in from the value without printing it. */
static inline uint32_t probe_digest(const char *text)
{
    uint32_t digest = 2166136261U;
    for (; *text; text++)
        digest = (digest ^ (uint8_t)*text) * 16777619U;
    return digest;
}
