#include "gateway/refusal.h"

#include "base/mem.h"
#include "base/text.h"
#include "gateway/outbox.h"
#include "http/message.h"
#include "report/event.h"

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

/* The rule's file is the host's business, so only its key and value are named. */
static void advise(const struct verdict *verdict, const json_t *event, struct buf *out)
{
    if (verdict->rule)
        buf_printf(out, "the rule is %s \"%s\"", key_place(verdict->rule->key),
                   key_is_list(verdict->rule->key) ? verdict->rule->text : "on");
    if (verdict->hint)
        buf_printf(out, "%s%s", out->len ? "; " : "", verdict->hint);
    if (*event_text(event, "fix"))
        buf_printf(out, "%sto allow it: %s", out->len ? "; " : "", event_text(event, "fix"));
}

void refusal_deny(struct gateway *gateway, struct refusal *refusal, enum refusal_kind kind,
                  const char *what, const char *target, const struct verdict *verdict)
{
    autobuf struct buf advice = {0};
    json_t *event = event_verdict(what, target, verdict);
    autojson json_t *shown = json_copy(event);
    event_respect_locks(shown, &gateway->rules->policy);
    advise(verdict, shown, &advice);
    refusal->kind = kind;
    refusal->mark = gateway->decider ? forms[kind].mark : NULL;
    set_line(refusal->reason, sizeof refusal->reason,
             verdict->reason ? verdict->reason : "refused");
    set_line(refusal->advice, sizeof refusal->advice, buf_text(&advice));
    gateway->counters.refusals++;
    outbox_event(gateway, event);
}

void refusal_fail(struct gateway *gateway, struct refusal *refusal, enum refusal_kind kind,
                  const char *what, const char *target, const char *reason)
{
    refusal->kind = kind;
    refusal->mark = gateway->decider ? forms[kind].mark : NULL;
    set_line(refusal->reason, sizeof refusal->reason, reason);
    refusal->advice[0] = '\0';
    gateway->counters.failures++;
    outbox_event(gateway, event_failure(what, target, reason));
}

int refusal_status(const struct refusal *refusal)
{
    return forms[refusal->kind].status;
}

const char *refusal_code(const struct refusal *refusal)
{
    return forms[refusal->kind].code;
}

void refusal_body(const struct refusal *refusal, struct buf *out)
{
    if (refusal->kind == REFUSAL_HOST)
        buf_add_text(out, "Connection blocked by network allowlist\n");
    buf_printf(out, "bawn: %s\n", refusal->reason);
    if (refusal->advice[0])
        buf_printf(out, "bawn: %s\n", refusal->advice);
}

void refusal_response(const struct refusal *refusal, bool to_connect, struct buf *out)
{
    autobuf struct buf body = {0};
    refusal_body(refusal, &body);
    /* Of the answer to a CONNECT, most clients show only the status line. */
    bool reason_in_status = to_connect && refusal->kind != REFUSAL_TOKEN;
    buf_printf(out, "HTTP/1.1 %d %s\r\n", refusal_status(refusal),
               reason_in_status ? refusal->reason : http_status_phrase(refusal_status(refusal)));
    if (refusal_code(refusal))
        buf_printf(out, "X-Proxy-Error: %s\r\n", refusal_code(refusal));
    if (refusal->mark)
        buf_printf(out, "X-Deny-Reason: %s\r\n", refusal->mark);
    if (refusal->kind == REFUSAL_TOKEN)
        buf_add_text(out, "Proxy-Authenticate: Basic realm=\"bawn\"\r\n");
    buf_printf(out,
               "Content-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\n%s",
               body.len, body.data);
}
