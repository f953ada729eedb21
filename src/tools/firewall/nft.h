/* Runs the nft program. Its library is not linked, because that is under the GPL only. */
#pragma once

#include "lib/base/error.h"

/* Applies the script as one transaction. */
MUST_USE int nft_run(const char *script, struct error *err);
