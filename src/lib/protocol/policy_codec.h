/* A policy for another of bawn's programs: the body of MSG_POLICY, and a part of the start. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/protocol/codec.h"

enum policy_reader {
    FOR_GATEWAY, /* every rule, also a proxy's password */
    FOR_INSIDE,  /* only the keys that go inside */
};

void policy_write(struct buf *out, const struct policy *policy, enum policy_reader reader);
/* Fills a zeroed policy, and takes its bytes from `in`. */
MUST_USE int policy_read(struct cursor *in, struct policy *policy, struct error *err);
