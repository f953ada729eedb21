#include "gateway/inspect/inspect.h"

#include "gateway/core/opening.h"
#include "gateway/core/tls.h"
#include "gateway/core/tls_files.h"
#include "gateway/inspect/exchange_review.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"
#include "gateway/inspect/inspect_trial.h"
#include "gateway/secrets/secrets.h"
#include "lib/base/mem.h"
#include "lib/policy/request.h"
#include "lib/policy/tls_settings.h"
#include "lib/protocol/stream.h"

static struct inspector *inspector_of(struct gateway *gateway)
{
    if (!gateway->inspector) {
        gateway->inspector = xcalloc(1, sizeof *gateway->inspector);
        gateway->inspector->tls = tls_new();
        gateway->inspector->unread = json_object();
        gateway->inspector->trusting = json_object();
    }
    return gateway->inspector;
}

enum inspect_need inspect_need(const struct conn *conn)
{
    const struct gateway *gateway = conn->gateway;
    const struct policy *policy = &conn->rules->policy;
    if (request_rule_watching(policy, &conn->host, conn->port))
        return INSPECT_REQUIRED;
    if (request_host_is_excluded(policy, &conn->host, conn->port))
        return INSPECT_NONE;
    if (request_host_is_inspected(policy, &conn->host, conn->port) ||
        (gateway->secrets && secrets_cover(gateway->secrets, &conn->host, conn->port)))
        return INSPECT_WANTED;
    if (gateway->service || !sandbox_inspects_by_default(policy) || conn->stays_unread)
        return INSPECT_NONE;
    return policy_is_on(policy, KEY_REFUSE_OPAQUE) ? INSPECT_WANTED : INSPECT_DEFAULT;
}

/* Whether no request on this terminated connection can be served. If so, it is recorded. */
static bool refuses_all(struct conn *conn, struct refusal *standing_refusal)
{
    struct gateway *gateway = conn->gateway;
    const struct policy *policy = &conn->rules->policy;
    if (request_host_is_excluded(policy, &conn->host, conn->port)) {
        const struct request any = {
            .method = "GET", .host = conn->host, .port = conn->port, .tls = true, .target = "/"};
        struct verdict verdict = verdict_request_on_host(policy, &any);
        refusal_deny_conn(conn, standing_refusal, REFUSAL_RULE, &verdict);
        return true;
    }
    int chosen = tls_settings_of(&conn->rules->policy).most_tunnels;
    int most = chosen ? chosen : USUAL_MOST_TERMINATED;
    if (gateway->inspector->terminated < (size_t)most)
        return false;
    autofree char *reason = xasprintf(
        "%d terminated connections are open, which is network.tlsTerminate.maxTunnels", most);
    refusal_fail_conn(conn, standing_refusal, REFUSAL_BUSY, reason);
    return true;
}

static void terminate(struct conn *conn, struct trial_result *trial)
{
    struct refusal refusal;
    struct error err;
    SSL *ssl = tls_accept(conn->gateway->inspector->tls, conn, &err);
    if (!ssl) {
        refusal_fail_conn(conn, &refusal, REFUSAL_UPSTREAM, err.text);
        conn_reset(conn);
    } else if (trial && trial->outcome == TRIAL_FAILED) {
        session_start(conn, ssl, &trial->refusal, NULL);
    } else if (refuses_all(conn, &refusal)) {
        session_start(conn, ssl, &refusal, NULL);
    } else {
        session_start(conn, ssl, NULL, trial ? &trial->server : NULL);
    }
}

static void on_tried(struct conn *conn, struct trial_result *trial)
{
    if (trial->outcome == TRIAL_UNREACHED) {
        conn_reset(conn);
    } else if (trial->outcome == TRIAL_UNREAD) {
        conn->stays_unread = true;
        opening_start(conn);
    } else {
        terminate(conn, trial);
    }
}

void inspect_tls(struct conn *conn, const struct hello *hello)
{
    (void)inspector_of(conn->gateway);
    if (inspect_need(conn) != INSPECT_DEFAULT) {
        terminate(conn, NULL);
        return;
    }
    if (conn->host.kind != HOST_NAME && hello->named)
        conn->server_name = memcpy(xmalloc(sizeof hello->name), &hello->name, sizeof hello->name);
    trial_start(conn, hello->offers_h2, on_tried);
}

void inspect_plain(struct conn *conn)
{
    (void)inspector_of(conn->gateway);
    session_start(conn, NULL, NULL, NULL);
}

void inspect_refuse(struct conn *conn, bool tls, const struct refusal *refusal)
{
    struct inspector *inspector = inspector_of(conn->gateway);
    SSL *ssl = tls ? tls_accept(inspector->tls, conn, &(struct error){0}) : NULL;
    if (tls && !ssl)
        conn_reset(conn);
    else
        session_start(conn, ssl, refusal, NULL);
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
    json_decref(inspector->unread);
    json_decref(inspector->trusting);
    free(steal(gateway->inspector));
}
