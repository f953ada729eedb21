/* The half of the gateway that reads requests. It takes over a client's connection that is plain
 * HTTP, or TLS that must be terminated, and serves it to its end. Everything runs on one event
 * loop, and no pointer into the policy is kept from one callback to the next. */
#pragma once

#include "http/message.h"
#include "policy/request.h"

struct event_base;
struct exchange;
struct inspector;
struct secrets;

/* The result of a dial. Its strings need only last for the call. */
struct inspect_dialled {
    int fd; /* connected and non-blocking, now the callee's; or -1 */
    /* `fd` leads to an HTTP proxy that expects absolute targets. Never for TLS. */
    bool via_proxy;
    const char *proxy_authorization; /* the field's value for that proxy, or NULL */
    /* With no fd: what to answer the client. The dialler has already recorded the event. */
    int status;
    const char *proxy_error; /* for X-Proxy-Error, or NULL */
    const char *text;
};

typedef void inspect_dial_done(void *waiter, const struct inspect_dialled *result);

/* A request that the rules allow or would ask about. Valid until the review ends. */
struct inspect_review {
    const struct request *facts;
    struct http_request *head; /* the reviewer may change its fields; secrets are not yet in it */
    const char *server_name;   /* from the TLS hello, or NULL */
    bool ask;                  /* the rules say "ask" */
};

/* What the inspector needs from the rest of the gateway. Each gets `context` first. */
struct inspect_hooks {
    void *context;
    /* Judges the host, resolves, checks the address and connects. Calls `done` once, and not
     * before returning, unless cancel_dial() gets the returned handle first. */
    void *(*dial)(void *context, const struct host *host, uint16_t port, bool tls,
                  inspect_dial_done *done, void *waiter);
    void (*cancel_dial)(void *context, void *handle);
    /* Takes the event. */
    void (*event)(void *context, json_t *event);
    /* A connection that was handed over has ended. May be NULL. */
    void (*closed)(void *context);
    /* Optional, all three or none. After review() the exchange waits for exchange_allow(),
     * exchange_deny() or exchange_want_body(), which may be called at once; the reviewer keeps
     * its own deadline. With no reviewer, "ask" refuses. */
    void (*review)(void *context, struct exchange *exchange, const struct inspect_review *review);
    /* The answer to exchange_want_body(). `cut` says that the body goes on. */
    void (*review_body)(void *context, struct exchange *exchange, const void *bytes, size_t len,
                        bool cut);
    /* The client went away during a review: forget `exchange`. */
    void (*review_cancel)(void *context, struct exchange *exchange);
    /* Whether this host is the reviewer's business. NULL means every host is. */
    bool (*reviews)(void *context, const struct host *host, uint16_t port);
};

void exchange_allow(struct exchange *exchange);
/* Answers the client with `status`, and `reason` in the body and in X-Deny-Reason. */
void exchange_deny(struct exchange *exchange, int status, const char *reason);
void exchange_want_body(struct exchange *exchange, size_t max);

/* Touches neither OpenSSL nor any file. `secrets` may be NULL. It and `policy` are borrowed. */
MUST_USE struct inspector *inspector_new(struct event_base *base, const struct policy *policy,
                                         struct secrets *secrets,
                                         const struct inspect_hooks *hooks);
/* Reads the files that TLS needs (extra roots, client certificates), so call it before giving up
 * the right to. Does nothing when the policy terminates no TLS. */
MUST_USE int inspector_load(struct inspector *inspector, struct error *err);
/* Adds the paths that verifying a server reads later: the system's roots. */
void inspector_root_paths(struct strv *paths);
/* Later requests, on open connections too, go by these. The old policy can be freed at once. */
void inspector_update(struct inspector *inspector, const struct policy *policy,
                      struct secrets *secrets);
/* Ends every connection. */
void inspector_free(struct inspector *inspector);

/* What to do with a connection to an allowed host that is not plain HTTP. */
enum inspect_need {
    INSPECT_TUNNEL,    /* pass it on unread */
    INSPECT_TERMINATE, /* hand it over if it is TLS; pass any other protocol on */
    INSPECT_REQUIRE,   /* hand it over if it is TLS; refuse any other protocol with `refusal` */
    INSPECT_REFUSE,    /* it must be read and cannot be: refuse it with `refusal` */
};

enum inspect_need inspect_need(const struct inspector *inspector, const struct host *host,
                               uint16_t port, struct verdict *refusal);

enum inspect_kind {
    INSPECT_PLAIN, /* HTTP/1.x or HTTP/2 in the clear, for `host` */
    INSPECT_TLS,   /* a TLS hello whose server name was checked against `host` */
    INSPECT_PROXY, /* an authenticated proxy client: each request's absolute target names a host */
};

struct inspect_handover {
    enum inspect_kind kind;
    int client_fd;     /* non-blocking */
    int server_fd;     /* a direct or tunnelled connection with nothing read or written, or -1 */
    const void *early; /* the bytes already read from the client; copied */
    size_t early_len;
    struct host host; /* not for INSPECT_PROXY */
    uint16_t port;
};

/* Takes both descriptors. hooks->closed() follows once, perhaps before this returns. */
void inspect_take(struct inspector *inspector, const struct inspect_handover *handover);
