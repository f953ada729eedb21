#include "gateway/inspect/inspect.h"

#include "gateway/core/dial.h"
#include "gateway/core/opening.h"
#include "gateway/core/outbox.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_link.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/request.h"
#include "lib/policy/tls_settings.h"
#include "lib/protocol/stream.h"

enum {
    OTHER_HTTPS_PORT = 8443,
};

void inspect_open(struct gateway *gateway)
{
    gateway->inspector = xcalloc(1, sizeof *gateway->inspector);
    gateway->inspector->unread = json_object();
    gateway->inspector->trusting = json_object();
}

enum inspect_need inspect_need(const struct conn *conn)
{
    const struct policy *policy = &conn->rules->policy;
    if (conn_has_request_rules(conn))
        return INSPECT_REQUIRED;
    if (request_host_is_excluded(policy, &conn->host, conn->port))
        return INSPECT_NONE;
    if (request_host_is_inspected(policy, &conn->host, conn->port) || conn_has_secret(conn))
        return INSPECT_WANTED;
    if (conn->gateway->service || !sandbox_inspects_by_default(policy) || conn->stays_unread)
        return INSPECT_NONE;
    return policy_is_on(policy, KEY_REFUSE_OPAQUE) ? INSPECT_WANTED : INSPECT_DEFAULT;
}

/* Whether no request on this terminated connection can be served. If so, it is recorded. */
static bool refuses_all(struct conn *conn, struct refusal *refusal)
{
    const struct policy *policy = &conn->rules->policy;
    if (request_host_is_excluded(policy, &conn->host, conn->port)) {
        const struct request any = {
            .method = "GET", .host = conn->host, .port = conn->port, .tls = true, .target = "/"};
        struct verdict verdict = verdict_request_on_host(policy, &any);
        *refusal = refusal_deny_conn(conn, REFUSAL_RULE, &verdict);
        return true;
    }
    int chosen = tls_settings_of(policy).most_tunnels;
    int most = chosen ? chosen : USUAL_MOST_TERMINATED;
    if (conn->gateway->inspector->terminated < (size_t)most)
        return false;
    autofree char *reason = xasprintf(
        "%d terminated connections are open, which is network.tlsTerminate.maxTunnels", most);
    *refusal = refusal_fail_conn(conn, REFUSAL_BUSY, reason);
    return true;
}

/* Drops the connection that a trial made. */
static void hang_up(struct session *session)
{
    if (session->links)
        tls_abandon(&session->links->wire.ssl);
    links_close(session);
}

/* `refusal` is the answer to every request, or NULL. */
static void terminate(struct session *session, const struct refusal *refusal)
{
    struct conn *conn = session->conn;
    struct refusal own;
    struct error err;
    SSL *ssl = tls_accept(conn, &err);
    if (ssl && !refusal && refuses_all(conn, &own))
        refusal = &own;
    if (!ssl || refusal)
        hang_up(session);
    if (ssl) {
        session_serve(session, ssl, refusal);
    } else {
        (void)refusal_fail_conn(conn, REFUSAL_UPSTREAM, err.text);
        conn_reset(session_dissolve(session));
    }
}

/* The caller frees it. */
static char *server_key(const struct conn *conn)
{
    return xasprintf("%s %u %s", conn->host.text, conn->port, conn_server_name(conn)->text);
}

static void pass_on_unread(struct conn *conn)
{
    conn->stays_unread = true;
    opening_start(conn);
}

static void leave_unread(struct session *session, const char *why)
{
    struct conn *conn = session->conn;
    autofree char *key = server_key(conn);
    autofree char *target = conn_target(conn);
    autofree char *reason = xasprintf("its TLS is not inspected: %s", why);
    remember_server(conn->gateway->inspector->unread, key, json_integer(now_ms() + TRIAL_HOLDS_MS));
    outbox_allowed(conn->gateway, "connect", target,
                   &(struct verdict){.outcome = OUTCOME_ALLOW, .reason = reason});
    /* A server that takes one client at a time must be free for the tunnel. */
    hang_up(session);
    pass_on_unread(session_dissolve(session));
}

/* Databases, mail servers and brokers choose no protocol, and neither do small web servers. */
static bool serves_http(const struct conn *conn, const SSL *ssl)
{
    return conn->port == HTTPS_PORT || conn->port == OTHER_HTTPS_PORT || tls_protocol(ssl).left > 0;
}

void inspect_try_server(struct session *session)
{
    struct link *link = session->links;
    if (link->failed) {
        conn_reset(session_dissolve(session));
        return;
    }
    struct error err;
    int state = link_connect(link, &err);
    if (state == 0)
        return;
    const char *unreadable = link->wire.ssl ? tls_why_unreadable(link->wire.ssl) : NULL;
    if (unreadable) {
        leave_unread(session, unreadable);
    } else if (state < 0 ? err.code == EPROTONOSUPPORT
                         : !serves_http(session->conn, link->wire.ssl)) {
        leave_unread(session, "the server does not offer HTTP");
    } else if (state < 0) {
        struct refusal refusal =
            refusal_fail_inspection(session->conn, link_failure(link), err.text);
        terminate(session, &refusal);
    } else {
        terminate(session, NULL);
    }
}

void inspect_tls(struct conn *conn, const struct hello *hello)
{
    if (inspect_need(conn) != INSPECT_DEFAULT) {
        terminate(session_new(conn), NULL);
        return;
    }
    if (conn->host.kind != HOST_NAME && hello->named)
        conn->server_name = memcpy(xmalloc(sizeof hello->name), &hello->name, sizeof hello->name);
    autofree char *key = server_key(conn);
    if (json_integer_value(json_object_get(conn->gateway->inspector->unread, key)) > now_ms())
        pass_on_unread(conn);
    else
        link_add(session_new(conn), true, hello->offers_h2);
}

void inspect_plain(struct conn *conn)
{
    session_serve(session_new(conn), NULL, NULL);
}

void inspect_refuse(struct conn *conn, bool tls, const struct refusal *refusal)
{
    SSL *ssl = tls ? tls_accept(conn, &(struct error){0}) : NULL;
    if (tls && !ssl)
        conn_reset(conn);
    else
        session_serve(session_new(conn), ssl, refusal);
}

void inspect_end_all(struct gateway *gateway)
{
    while (!LIST_EMPTY(&gateway->inspector->sessions))
        conn_close(session_dissolve(LIST_FIRST(&gateway->inspector->sessions)));
}
