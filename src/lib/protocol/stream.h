/* What init tells the gateway about a connection that it hands over (MSG_STREAM). The gateway
 * trusts none of it and asks the policy again. */
#pragma once

#include "lib/policy/policy.h"

enum stream_kind {
    STREAM_HOST,      /* to `host`, a name or an address, on `port` */
    STREAM_HOST_PORT, /* to `port` of the host's loopback */
    STREAM_ABSTRACT,  /* to the host's abstract Unix socket; host.text is @NAME */
    STREAM_PROXY,     /* the client names its target itself, by HTTP proxy request or SOCKS5 */
    /* The socket of these two leads to init, and gets one answer. */
    STREAM_PROBE, /* a client is about to connect as STREAM_HOST: an int, 0 or the errno for it */
    /* The records of type `port` that host.text has: a DNS reply, or only its code in a byte. */
    STREAM_RECORDS,
    STREAM_SERVICE, /* only from a guest to its supervisor: MSG_SERVICE, with the service as `port`
                     */
};

struct stream_request {
    enum stream_kind kind;
    uint16_t port;
    struct host host;
    bool by_alias;    /* the client used an address, which other names may share with `host` */
    bool is_reported; /* as refused, when it was looked up */
};

/* bawn-gateway starts with the launcher's environment and these descriptors. Its first message is
 * MSG_POLICY, in which the directory of lib/net/authority.h follows the policy, and which comes
 * with the authority's file if the command trusts that already. It answers with any MSG_PROVIDE_*,
 * then MSG_PROVIDED, or with MSG_FAIL. A later
 * MSG_POLICY replaces the policy. It exits at once when the control socket closes, and when the
 * streams socket closes it first delivers what clients have sent.
 *
 * As a standalone proxy it gets MSG_LISTEN, whose JSON says in "serve" what it is:
 *
 *     "alone"     before the first policy; with "token" if clients must show one
 *     "document"  a file to offer at "path"
 *     "proxy"     a listening socket for clients; with "ownUserOnly" true, no other user's
 *     "status"    a listening socket for probes and metrics
 *     "decider"   two descriptors, from and to the decider of `srt proxy`; with "plaintext"
 *                 true if it may set headers on requests without TLS
 *
 * It answers each of these but the first, and each later policy, with MSG_ACCEPTED, or with
 * MSG_FAIL and goes on as before. */
enum {
    GATEWAY_CONTROL_FD = 3,
    GATEWAY_STREAMS_FD = 4,
    DECIDER_MOST_FRAME = 1 << 20,
};

/* Whether a rule of this key may terminate TLS, so that clients need the CA before they start. */
static inline bool key_needs_ca(const struct policy *policy, enum key key)
{
    static const enum key keys[] = {
        KEY_TLS_TERMINATE,      KEY_SECRET_ENV,          KEY_SECRET_FILE,
        KEY_REQUEST_ALLOW_READ, KEY_REQUEST_ALLOW_WRITE, KEY_REQUEST_ASK_READ,
        KEY_REQUEST_ASK_WRITE,  KEY_REQUEST_DENY_READ,   KEY_REQUEST_DENY_WRITE,
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (key == keys[i])
            return policy->lists[key].count > 0;
    return key == KEY_INSPECT && policy_is_on(policy, key);
}

static inline bool gateway_needs_ca(const struct policy *policy)
{
    bool needs = false;
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++)
        needs |= key_needs_ca(policy, key);
    return needs;
}

/* Whether a sandbox reads TLS with no rule that says so. A standalone proxy never does, since
 * nothing gives its clients the authority. */
static inline bool sandbox_inspects_by_default(const struct policy *policy)
{
    return !policy->as_srt && !policy_get(policy, KEY_INSPECT);
}

static inline bool sandbox_needs_ca(const struct policy *policy)
{
    return sandbox_inspects_by_default(policy) || gateway_needs_ca(policy);
}
