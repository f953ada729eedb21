/* What every fuzzer defines. The build includes this file in each of them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Takes the input and its size. Returns 0, and aborts if a property does not hold. */
int LLVMFuzzerTestOneInput(const uint8_t *, size_t);
