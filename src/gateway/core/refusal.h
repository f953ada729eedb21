/* Why a client does not get what it asked for, in a form that every protocol can put on the wire.
 */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/http/message.h"
#include "lib/base/buf.h"
#include "lib/policy/verdict.h"

enum refusal_kind {
    REFUSAL_HOST,      /* 403 blocked-by-allowlist */
    REFUSAL_RULE,      /* 403 blocked-by-sandbox-runtime: an address or a request */
    REFUSAL_OPAQUE,    /* the same, for a protocol that cannot be read */
    REFUSAL_MALFORMED, /* 400 */
    REFUSAL_AMBIGUOUS, /* 400 ambiguous-request-target */
    REFUSAL_MISMATCH,  /* 421 */
    REFUSAL_TOKEN,     /* 407 */
    REFUSAL_BUSY,      /* 503 too-many-tunnels */
    REFUSAL_UPSTREAM,  /* 502 */
    REFUSAL_TIMEOUT,   /* 504 */
};

/* Plain data. */
struct refusal {
    enum refusal_kind kind;
    int status;        /* 0 for the usual one of its kind */
    char reason[512];  /* one line */
    char advice[1024]; /* the rule, or what would allow it; may be empty */
    const char *mark;  /* static; the value for X-Deny-Reason, which only `srt proxy` sends */
};

/* These two make a refusal and send its event. `what` and `target` are event_verdict()'s kind and
 * target. The first is for a verdict that denies, the second for a failure or a limit. */
struct refusal refusal_deny(struct gateway *gateway, enum refusal_kind kind, const char *what,
                            const char *target, const struct verdict *verdict);
struct refusal refusal_fail(struct gateway *gateway, enum refusal_kind kind, const char *what,
                            const char *target, const char *reason);
/* The first without its event. */
struct refusal refusal_explain(struct gateway *gateway, enum refusal_kind kind, const char *what,
                               const char *target, const struct verdict *verdict);
/* The two for a connection to its target. */
struct refusal refusal_deny_conn(const struct conn *conn, enum refusal_kind kind,
                                 const struct verdict *verdict);
struct refusal refusal_fail_conn(const struct conn *conn, enum refusal_kind kind,
                                 const char *reason);
/* For a failure that only terminating TLS causes. It offers --no-inspect, where no rule or secret
 * needs the host's requests. */
struct refusal refusal_fail_inspection(const struct conn *conn, enum refusal_kind kind,
                                       const char *reason);

/* Whether the gateway serves a run that `bawn allow` reaches. */
bool can_be_widened(const struct gateway *gateway);

/* Returns the head of the answer, which the caller frees, and adds its explanation to `body`. */
MUST_USE struct http_response refusal_response(const struct refusal *refusal, struct buf *body);
