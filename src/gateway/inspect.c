#include "gateway/inspect.h"

#include "base/mem.h"
#include "gateway/exchange_review.h"
#include "gateway/inspect_limit.h"
#include "gateway/inspect_session.h"
#include "gateway/tls.h"
#include "gateway/tls_files.h"
#include "policy/request.h"
#include "secrets/secrets.h"

static struct inspector *inspector_of(struct gateway *gateway)
{
    if (!gateway->inspector) {
        gateway->inspector = xcalloc(1, sizeof *gateway->inspector);
        gateway->inspector->tls = tls_new();
    }
    return gateway->inspector;
}

enum inspect_need inspect_need(const struct conn *conn)
{
    const struct gateway *gateway = conn->gateway;
    const struct policy *policy = &conn->rules->policy;
    if (request_rule_watching(policy, &conn->host, conn->port))
        return INSPECT_REQUIRED;
    bool wanted = request_host_is_inspected(policy, &conn->host, conn->port) ||
                  (gateway->secrets && secrets_cover(gateway->secrets, &conn->host, conn->port));
    return wanted && !request_host_is_excluded(policy, &conn->host, conn->port) ? INSPECT_WANTED
                                                                                : INSPECT_NONE;
}

/* Whether no request on this terminated connection can be served. If so, it is recorded. */
static bool is_doomed(struct conn *conn, struct refusal *doom)
{
    struct gateway *gateway = conn->gateway;
    const struct policy *policy = &conn->rules->policy;
    if (request_host_is_excluded(policy, &conn->host, conn->port)) {
        const struct request any = {
            .method = "GET", .host = conn->host, .port = conn->port, .tls = true, .target = "/"};
        struct verdict verdict = verdict_request_on_host(policy, &any);
        refusal_deny_conn(conn, doom, REFUSAL_RULE, &verdict);
        return true;
    }
    int most = tls_setting(conn, "maxTunnels", USUAL_MOST_TERMINATED);
    if (gateway->inspector->terminated < (size_t)most)
        return false;
    autofree char *reason = xasprintf(
        "%d terminated connections are open, which is network.tlsTerminate.maxTunnels", most);
    refusal_fail_conn(conn, doom, REFUSAL_BUSY, reason);
    return true;
}

void inspect_tls(struct conn *conn)
{
    struct inspector *inspector = inspector_of(conn->gateway);
    struct refusal refusal;
    struct error err;
    SSL *ssl = tls_accept(inspector->tls, conn, &err);
    if (!ssl) {
        refusal_fail_conn(conn, &refusal, REFUSAL_UPSTREAM, err.text);
        conn_reset(conn);
        return;
    }
    session_start(conn, ssl, is_doomed(conn, &refusal) ? &refusal : NULL);
}

void inspect_plain(struct conn *conn)
{
    (void)inspector_of(conn->gateway);
    session_start(conn, NULL, NULL);
}

int inspect_load(struct gateway *gateway, struct error *err)
{
    return tls_load(inspector_of(gateway)->tls, &gateway->rules->policy, err);
}

void inspect_root_paths(struct strv *paths)
{
    tls_files_root_paths(paths);
}

SSL *inspect_tls_client(struct gateway *gateway, const struct host *host, int fd)
{
    return tls_new_client(inspector_of(gateway)->tls, host, fd);
}

void inspect_set_reviewer(struct gateway *gateway, const struct reviewer *reviewer)
{
    inspector_of(gateway)->reviewer = reviewer;
}

void inspect_free(struct gateway *gateway)
{
    struct inspector *inspector = gateway->inspector;
    if (!inspector)
        return;
    while (inspector->sessions)
        session_end(inspector->sessions);
    tls_free(inspector->tls);
    free(steal(gateway->inspector));
}
