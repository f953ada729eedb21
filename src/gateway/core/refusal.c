#include "gateway/core/refusal.h"

#include "gateway/core/outbox.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"

#include <stdio.h>

/* The statuses, codes and marks are those that clients of sandbox-runtime know. */
static const struct {
    int status;
    const char *code;
    const char *mark;
} forms[] = {
    [REFUSAL_HOST] = {403, "blocked-by-allowlist", "host_not_allowed"},
    [REFUSAL_RULE] = {403, "blocked-by-sandbox-runtime", "address_not_allowed"},
    [REFUSAL_OPAQUE] = {403, "blocked-by-sandbox-runtime", "opaque_tunnel"},
    [REFUSAL_MALFORMED] = {400, NULL, "bad_request"},
    [REFUSAL_AMBIGUOUS] = {400, "ambiguous-request-target", "bad_request"},
    [REFUSAL_MISMATCH] = {421, NULL, "misdirected"},
    [REFUSAL_TOKEN] = {407, NULL, NULL},
    [REFUSAL_BUSY] = {503, "too-many-tunnels", "too_many_tunnels"},
    [REFUSAL_UPSTREAM] = {502, NULL, NULL},
    [REFUSAL_TIMEOUT] = {504, NULL, NULL},
};

/* Escaped, because the text may hold a client's bytes and may go into a status line. */
static void set_line(char *line, size_t size, const char *text)
{
    autobuf struct buf escaped = {0};
    text_escape(&escaped, text, strlen(text));
    (void)snprintf(line, size, "%s", buf_text(&escaped));
}

static struct refusal refusal_new(const struct gateway *gateway, enum refusal_kind kind,
                                  const char *reason, const char *advice)
{
    struct refusal refusal = {.kind = kind, .mark = gateway->decider ? forms[kind].mark : NULL};
    set_line(refusal.reason, sizeof refusal.reason, reason);
    set_line(refusal.advice, sizeof refusal.advice, advice);
    return refusal;
}

/* The rule's file is the host's business, so only its key and value are named. */
static void advise(const struct verdict *verdict, const json_t *event, struct buf *out)
{
    if (verdict->rule)
        buf_printf(out, "%sthe rule is %s \"%s\"", out->len ? "; " : "",
                   key_place(verdict->rule->key),
                   key_is_list(verdict->rule->key) ? verdict->rule->text : "on");
    autofree char *hint = verdict->hint ? phrase_expand(verdict->hint) : NULL;
    if (hint)
        buf_printf(out, "%s%s", out->len ? "; " : "", hint);
    if (*event_text(event, "fix"))
        buf_printf(out, "%sto allow it: %s", out->len ? "; " : "", event_text(event, "fix"));
}

bool can_be_widened(const struct gateway *gateway)
{
    return !gateway->service && !gateway->rules->policy.as_srt;
}

struct refusal refusal_explain(struct gateway *gateway, enum refusal_kind kind, const char *what,
                               const char *target, const struct verdict *verdict)
{
    autobuf struct buf advice = {0};
    autojson json_t *event = event_verdict(what, target, verdict);
    event_advise(event, &gateway->rules->policy);
    if (kind == REFUSAL_HOST && can_be_widened(gateway))
        buf_printf(&advice, "the sandbox refused %s%s%s", target,
                   verdict->rule ? "" : "; the rule is ",
                   verdict->rule ? "" : key_place(KEY_ALLOW_HOST));
    advise(verdict, event, &advice);
    if (*event_text(event, "allow") && can_be_widened(gateway))
        buf_printf(&advice, "; with no restart, the user can run outside: %s",
                   event_text(event, "allow"));
    gateway->counters.refusals++;
    return refusal_new(gateway, kind, verdict->reason ? event_text(event, "reason") : "refused",
                       buf_text(&advice));
}

struct refusal refusal_deny(struct gateway *gateway, enum refusal_kind kind, const char *what,
                            const char *target, const struct verdict *verdict)
{
    outbox_event(gateway, event_verdict(what, target, verdict));
    return refusal_explain(gateway, kind, what, target, verdict);
}

struct refusal refusal_fail(struct gateway *gateway, enum refusal_kind kind, const char *what,
                            const char *target, const char *reason)
{
    gateway->counters.failures++;
    outbox_event(gateway, event_failure(what, target, reason));
    return refusal_new(gateway, kind, reason, "");
}

struct refusal refusal_deny_conn(const struct conn *conn, enum refusal_kind kind,
                                 const struct verdict *verdict)
{
    autofree char *target = conn_target(conn);
    return refusal_deny(conn->gateway, kind, "connect", target, verdict);
}

struct refusal refusal_fail_conn(const struct conn *conn, enum refusal_kind kind,
                                 const char *reason)
{
    autofree char *target = conn_target(conn);
    return refusal_fail(conn->gateway, kind, "connect", target, reason);
}

struct refusal refusal_fail_inspection(const struct conn *conn, enum refusal_kind kind,
                                       const char *reason)
{
    struct gateway *gateway = conn->gateway;
    autofree char *target = conn_target(conn);
    json_t *event = event_failure("connect", target, reason);
    if (!conn_has_request_rules(conn) && !conn_has_secret(conn))
        event_add_remedy(event, KEY_NO_INSPECT, target);
    autobuf struct buf advice = {0};
    autojson json_t *shown = json_copy(event);
    event_advise(shown, &conn->rules->policy);
    advise(&(struct verdict){0}, shown, &advice);
    gateway->counters.failures++;
    outbox_event(gateway, event);
    return refusal_new(gateway, kind, reason, buf_text(&advice));
}

struct http_response refusal_response(const struct refusal *refusal, struct buf *body)
{
    if (refusal->kind == REFUSAL_HOST)
        buf_add_text(body, "Connection blocked by network allowlist\n");
    buf_printf(body, "bawn: %s\n", refusal->reason);
    if (refusal->advice[0])
        buf_printf(body, "bawn: %s\n", refusal->advice);

    struct http_response head = {.status = refusal->status ? refusal->status
                                                           : forms[refusal->kind].status};
    if (forms[refusal->kind].code)
        http_fields_add(&head.fields, "X-Proxy-Error", forms[refusal->kind].code);
    if (refusal->mark)
        http_fields_add(&head.fields, "X-Deny-Reason", refusal->mark);
    if (refusal->kind == REFUSAL_TOKEN)
        http_fields_add(&head.fields, "Proxy-Authenticate", "Basic realm=\"bawn\"");
    http_fields_add(&head.fields, "Content-Type", "text/plain; charset=utf-8");
    http_set_content_length(&head.fields, (int64_t)body->len);
    return head;
}
