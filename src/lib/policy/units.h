/* Quantities as people write them. Each parser refuses zero and overflow. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

/* Bytes, from 4096, 512M, 1.5g, 2GiB, 2Gi or "2 GB". Every unit is a power of 1024. */
MUST_USE int parse_size(const char *text, uint64_t *bytes, struct error *err);
/* Milliseconds, from 90 (seconds), 500ms, 1.5h, 1h30m or "10 minutes". */
MUST_USE int parse_duration(const char *text, uint64_t *ms, struct error *err);
/* Thousandths, from 2, 0.5 or 500m. */
MUST_USE int parse_decimal(const char *text, uint64_t *thousandths, struct error *err);
