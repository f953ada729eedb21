/* Hosts that mean "this machine" without a look-up. */
#pragma once

#include "lib/base/text.h"
#include "lib/policy/host.h"

/* A loopback address, or `localhost` or a name beneath it (RFC 6761). */
static inline bool host_is_loopback(const struct host *host)
{
    if (host->kind != HOST_NAME)
        return starts_with(host->text, "127.") || streq(host->text, "::1");
    return streq(host->text, "localhost") || ends_with(host->text, ".localhost");
}
