/* Whether a request may go: its host, the rules, the user's answer and the decider's. */
#include "gateway/inspect/exchange.h"

#include "gateway/core/ask.h"
#include "gateway/core/decider.h"
#include "gateway/core/dial.h"
#include "gateway/core/opening.h"
#include "gateway/core/outbox.h"
#include "gateway/inspect/inspect.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request_path.h"

#include <strings.h>

static void deny(struct exchange *exchange, enum refusal_kind kind, const struct verdict *verdict)
{
    struct refusal refusal =
        refusal_deny(exchange->session->conn->gateway, kind, "request", exchange->label, verdict);
    exchange_refuse(exchange, &refusal);
}

static bool overrides_method(const struct http_fields *fields)
{
    static const char *const names[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                        "X-Method-Override", "X-Method", NULL};
    for (size_t i = 0; i < fields->count; i++)
        if (text_match(fields->items[i].name, http_names_alike, names))
            return true;
    return false;
}

static struct request facts_of(const struct exchange *exchange)
{
    const struct http_request *head = &exchange->request;
    return (struct request){
        .method = head->method,
        .host = exchange->session->conn->host,
        .port = exchange->session->conn->port,
        .tls = exchange->tls,
        .target = head->target,
        .carries_data = head->has_body || head->upgrade || overrides_method(&head->fields),
    };
}

/* An offer to switch protocols may always be ignored. It is where more requests could follow the
 * switch unread, which with rules to enforce means any protocol but WebSocket. */
static void limit_upgrade(struct exchange *exchange)
{
    const struct conn *conn = exchange->session->conn;
    const char *offer = exchange->request.upgrade;
    if (!offer || strcasecmp(offer, "websocket") == 0)
        return;
    if (strcasestr(offer, "h2") || strcasestr(offer, "http") || strcasestr(offer, "tls") ||
        conn->gateway->decider || conn_has_request_rules(conn))
        free(steal(exchange->request.upgrade));
}

/* An authority need not give the port. On a connection to an address with no rules or secrets, it
 * may be any name that a TLS hello could have there. */
static bool conn_is_named(const struct conn *conn, const char *authority)
{
    struct host host;
    uint16_t port = 0;
    if (!parse_authority(authority, &host, &port) || (port != 0 && port != conn->port))
        return false;
    return host_equal(&host, &conn->host) ||
           (!conn->gateway->decider &&
            (inspect_need(conn) == INSPECT_NONE || inspect_need(conn) == INSPECT_DEFAULT) &&
            opening_name_fits(conn, &host));
}

/* Without this, a server that hosts many names would serve one that no rule allows. */
static bool check_authority(struct exchange *exchange)
{
    const struct conn *conn = exchange->session->conn;
    struct http_request *head = &exchange->request;
    if (!head->authority)
        head->authority = host_format(
            &conn->host, conn->port == (exchange->tls ? HTTPS_PORT : HTTP_PORT) ? 0 : conn->port);
    const char *named = conn_is_named(conn, head->authority) ? head->host_field : head->authority;
    if (!named || conn_is_named(conn, named))
        return true;
    autofree char *target = conn_target(conn);
    autofree char *reason =
        xasprintf("the request names the host \"%.255s\" on a connection to %s", named, target);
    const struct verdict verdict = {.reason = reason,
                                    .hint = "connect to the host that the request names"};
    struct host host;
    uint16_t port = 0;
    deny(exchange, parse_authority(named, &host, &port) ? REFUSAL_MISMATCH : REFUSAL_MALFORMED,
         &verdict);
    return false;
}

/* A connection outlives a reload, and its next request goes by the new rules. */
static bool check_host(struct exchange *exchange)
{
    struct conn *conn = exchange->session->conn;
    exchange->session->rules_changed |= conn->rules != conn->gateway->rules;
    if (!exchange->session->rules_changed)
        return true;
    conn_refresh(conn);
    struct verdict verdict = verdict_connect(&conn->rules->policy, &conn->host, conn->port);
    if (verdict_allows(&verdict) || (conn->approved && !verdict.rule))
        return true;
    verdict.outcome = OUTCOME_DENY;
    deny(exchange, REFUSAL_HOST, &verdict);
    return false;
}

static void pass_rules(struct exchange *exchange, const struct request *facts,
                       const struct verdict *verdict)
{
    struct gateway *gateway = exchange->session->conn->gateway;
    if (gateway->decider) {
        decider_review(exchange, facts);
    } else {
        outbox_allowed(gateway, "request", exchange->label, verdict);
        exchange->stage = EXCHANGE_ALLOWED;
    }
}

/* The rules may have changed while the user thought, and a deny beats a yes. */
static void pass_approved(struct exchange *exchange)
{
    if (!check_host(exchange))
        return;
    const struct request facts = facts_of(exchange);
    const struct verdict now =
        verdict_request_on_host(&exchange->session->conn->rules->policy, &facts);
    if (now.outcome == OUTCOME_DENY)
        deny(exchange, REFUSAL_RULE, &now);
    else
        pass_rules(exchange, &facts,
                   &(struct verdict){.outcome = OUTCOME_ALLOW, .reason = "approved"});
}

static void on_answer(void *arg, bool allowed)
{
    struct exchange *exchange = arg;
    exchange->ask = NULL;
    if (allowed)
        pass_approved(exchange);
    else
        deny(exchange, REFUSAL_RULE, &(struct verdict){.reason = "the request was not approved"});
    session_wake(exchange->session);
}

/* The method alone would let a write pass for a read, or ride on the answer to one. */
static const char *hidden_effect(const struct http_request *head)
{
    if (overrides_method(&head->fields))
        return " (with a header that overrides the method)";
    if (head->upgrade)
        return " (with a protocol upgrade)";
    return streq_any(head->method, "GET", "HEAD") && head->has_body ? " (with a body)" : "";
}

static void ask_user(struct exchange *exchange, const struct rule *rule)
{
    const char *lasts = rule ? rule_detail(rule, "yesLasts") : NULL;
    autofree char *text = xasprintf("%s%s", exchange->label, hidden_effect(&exchange->request));
    exchange->stage = EXCHANGE_WAITING;
    exchange->ask = ask_start(exchange->session->conn, text, lasts && streq(lasts, "request"),
                              on_answer, exchange);
}

static void apply_rules(struct exchange *exchange)
{
    struct conn *conn = exchange->session->conn;
    const struct policy *policy = &conn->rules->policy;
    struct http_request *head = &exchange->request;
    const struct rule *mode = policy_get(policy, KEY_AMBIGUOUS_TARGET);
    if (mode && streq(mode->text, "normalize"))
        http_replace(&head->target, request_target_normalize(head->target));
    limit_upgrade(exchange);

    const struct request facts = facts_of(exchange);
    struct verdict verdict = verdict_request_on_host(policy, &facts);
    if (verdict_allows(&verdict))
        pass_rules(exchange, &facts, &verdict);
    else if (verdict.outcome == OUTCOME_ASK)
        ask_user(exchange, verdict.rule);
    else
        deny(exchange, verdict_is_ambiguous(&verdict) ? REFUSAL_AMBIGUOUS : REFUSAL_RULE, &verdict);
}

void exchange_judge(struct exchange *exchange)
{
    struct session *session = exchange->session;
    struct http_request *head = &exchange->request;
    const struct request facts = facts_of(exchange);
    exchange->length = http_content_length(&head->fields);
    /* Written afresh, since some servers read a number with a leading zero as octal. */
    http_set_content_length(&head->fields, exchange->length);
    exchange->label = request_describe(&facts);
    http_fields_remove(&head->fields, "Proxy-Authorization");
    if (session->standing_refusal)
        exchange_refuse(exchange, session->standing_refusal);
    else if (strcasecmp(head->method, "CONNECT") == 0)
        exchange_reject(exchange, 400, "CONNECT would open a tunnel to a host that was not judged");
    else if (session->conn->gateway->inspector->exchanges > MOST_EXCHANGES)
        exchange_fail(exchange, REFUSAL_BUSY, "8192 requests are already in flight");
    else if (check_host(exchange) && check_authority(exchange))
        apply_rules(exchange);
}
