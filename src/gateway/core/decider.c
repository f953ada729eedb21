#include "gateway/core/decider.h"

#include "gateway/core/decider_reply.h"
#include "gateway/core/outbox.h"
#include "gateway/core/sock.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/inspect_session.h"
#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/event.h"
#include "lib/protocol/stream.h"

#include <ctype.h>
#include <event2/buffer.h>

enum {
    VERDICT_MS = 5000,
    LAST_ANSWERS_MS = 200,
    MOST_UNSENT = 128 << 20,
    MOST_FIELDS = 190,
    MOST_PART = 8192,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_UNAVAILABLE = 503,
};

struct question {
    LIST_ENTRY(question) link;
    json_int_t id;
    struct exchange *exchange;
    struct event_watch deadline;
};

struct decider {
    struct gateway *gateway;
    struct evbuffer *in, *out;
    int from, to;
    struct event_watch readable, writable; /* stopped once it is dead */
    LIST_HEAD(, question) open;
    json_int_t last_id;
    bool may_set_in_plain;
};

void decider_forget(struct exchange *exchange)
{
    struct question *question = steal(exchange->question);
    if (!question)
        return;
    LIST_REMOVE(question, link);
    watch_stop(&question->deadline);
    free(question);
}

/* `mark` is for X-Deny-Reason. Like any refusal, it ends the review. */
static void deny(struct exchange *exchange, int status, const char *mark, const char *reason)
{
    struct refusal refusal = refusal_deny(exchange->session->conn->gateway, REFUSAL_RULE, "request",
                                          exchange->label, &(struct verdict){.reason = reason});
    refusal.mark = mark;
    refusal.status = status;
    exchange_refuse(exchange, &refusal);
    session_wake(exchange->session);
}

static void unavailable(struct exchange *exchange, const char *reason)
{
    deny(exchange, STATUS_UNAVAILABLE, "decider_unavailable", reason);
}

static void die(struct decider *decider, const char *reason)
{
    watch_stop(&decider->readable);
    watch_stop(&decider->writable);
    outbox_event(decider->gateway, event_failure("decider", "the decider", reason));
    while (!LIST_EMPTY(&decider->open))
        unavailable(LIST_FIRST(&decider->open)->exchange, reason);
    (void)event_base_loopexit(decider->gateway->base,
                              &(struct timeval){.tv_usec = LAST_ANSWERS_MS * 1000L});
}

static void on_writable(void *arg)
{
    struct decider *decider = arg;
    int sent = evbuffer_write(decider->out, decider->to);
    size_t unsent = evbuffer_get_length(decider->out);
    if (unsent > MOST_UNSENT || (unsent > 0 && sent < 0 && !sock_must_wait(sent)))
        die(decider, "the decider does not read");
    else if (unsent > 0)
        watch_start(&decider->writable, decider->gateway, decider->to, EV_WRITE, on_writable,
                    decider);
}

static void on_deadline(void *exchange)
{
    unavailable(exchange, "the decider timed out");
}

static void ask(struct exchange *exchange, const char *frame, size_t len)
{
    struct decider *decider = exchange->session->conn->gateway->decider;
    uint32_t prefix = htonl((uint32_t)len);
    if (evbuffer_add(decider->out, &prefix, sizeof prefix) < 0 ||
        evbuffer_add(decider->out, frame, len) < 0)
        _exit(EXIT_BAWN);
    exchange->stage = EXCHANGE_WAITING;
    timer_start(&exchange->question->deadline, decider->gateway, VERDICT_MS, on_deadline, exchange);
    timer_start(&decider->writable, decider->gateway, AT_ONCE, on_writable, decider);
}

/* NULL if a value is not UTF-8, since the decider must see exactly what is sent on. */
static json_t *describe_fields(const struct http_fields *fields)
{
    autojson json_t *described = json_object();
    for (size_t i = 0; i < fields->count; i++) {
        autofree char *name = xstrdup(fields->items[i].name);
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (json_array_append_new(json_list(described, name), json_string(fields->items[i].value)))
            return NULL;
    }
    return steal(described);
}

/* NULL if the protocol cannot carry the request. */
static char *describe(const struct exchange *exchange, const struct request *facts, json_int_t id)
{
    const struct http_request *head = &exchange->request;
    const SSL *ssl = exchange->session->client.ssl;
    size_t path_len = strcspn(facts->target, "?");
    const char *query = facts->target + path_len + (facts->target[path_len] == '?');
    autojson json_t *fields = describe_fields(&head->fields);
    autojson json_t *target = json_string(facts->target);
    if (!fields || !target || head->fields.count > MOST_FIELDS || path_len > MOST_PART)
        return NULL;
    autojson json_t *frame = json_pack(
        "{s:s, s:I, s:s, s:s, s:i, s:s*, s:s*, s:s%, s:s*, s:O*}", "t", "req", "id", id, "method",
        facts->method, "host", facts->host.text, "port", facts->port, "hostHeader", head->authority,
        "sni", ssl ? tls_server_name(ssl) : NULL, "path", facts->target, path_len, "query",
        *query ? query : NULL, "headers", json_object_size(fields) > 0 ? fields : NULL);
    return json_dumps(frame, JSON_COMPACT);
}

void decider_review(struct exchange *exchange, const struct request *facts)
{
    struct decider *decider = exchange->session->conn->gateway->decider;
    autofree char *frame = describe(exchange, facts, decider->last_id + 1);
    if (!decider->readable.event) {
        unavailable(exchange, "the decider is gone");
    } else if (!frame) {
        deny(exchange, STATUS_BAD_REQUEST, "bad_request",
             "the decider cannot be asked about this request");
    } else {
        exchange->question = xmalloc(sizeof *exchange->question);
        *exchange->question = (struct question){.id = ++decider->last_id, .exchange = exchange};
        LIST_INSERT_HEAD(&decider->open, exchange->question, link);
        ask(exchange, frame, strlen(frame));
    }
}

void decider_show_body(struct exchange *exchange, bool cut)
{
    struct cursor body = queue_view(&exchange->held);
    autobuf struct buf frame = {0};
    buf_printf(&frame, "{\"t\":\"body\",\"id\":%" JSON_INTEGER_FORMAT ",\"data\":\"",
               exchange->question->id);
    encode_base64(&frame, cut ? cursor_over(body.at, exchange->most_held) : body, BASE64_PADDED);
    buf_add_text(&frame, cut ? "\",\"cut\":true}" : "\"}");
    ask(exchange, frame.data, frame.len);
}

/* Whatever the reply does to the fields, it cannot change the request's framing or host. */
static void allow(struct exchange *exchange, const struct decider_reply *reply)
{
    const struct conn *conn = exchange->session->conn;
    struct http_fields *fields = &exchange->request.fields;
    decider_reply_apply(reply, &conn->host, fields);
    http_request_drop_hops(&exchange->request);
    http_fields_remove(fields, "Host");
    http_set_content_length(fields, exchange->length);
    outbox_allowed(conn->gateway, "request", exchange->label,
                   &(struct verdict){.outcome = OUTCOME_ALLOW, .reason = "reviewed"});
    decider_forget(exchange);
    exchange->stage = EXCHANGE_ALLOWED;
}

/* Returns false if the verdict may not come at this point. */
static bool obey(const struct decider *decider, struct exchange *exchange,
                 const struct decider_reply *reply)
{
    bool wants_body = reply->action == DECIDER_REPLY_NEED_BODY;
    if (reply->action == DECIDER_REPLY_DENY) {
        deny(exchange, (int)reply->status, "decider",
             reply->reason ? reply->reason : "the decider refused the request");
    } else if (exchange->stage == EXCHANGE_PEEKING || (wants_body && exchange->most_held > 0)) {
        return false;
    } else if (wants_body) {
        watch_stop(&exchange->question->deadline);
        exchange->most_held = (size_t)reply->most;
        exchange->stage = EXCHANGE_PEEKING;
    } else if (!exchange->tls && !decider->may_set_in_plain && (reply->set || reply->credential)) {
        deny(exchange, STATUS_FORBIDDEN, "plaintext_header_set",
             "the decider's headers would travel in clear text");
    } else {
        allow(exchange, reply);
    }
    session_wake(exchange->session);
    return true;
}

/* A verdict about a request that has ended is late, and is dropped. */
static bool take_frame(struct decider *decider, struct cursor frame)
{
    struct decider_reply reply;
    bool sound = decider_reply_parse(frame, &reply) && reply.id <= decider->last_id;
    struct question *question = sound ? LIST_FIRST(&decider->open) : NULL;
    while (question && question->id != reply.id)
        question = LIST_NEXT(question, link);
    if (question)
        sound = obey(decider, question->exchange, &reply);
    json_decref(reply.frame);
    return sound;
}

static void on_readable(void *arg)
{
    struct decider *decider = arg;
    int got = evbuffer_read(decider->in, decider->from, -1);
    if (sock_has_ended(got)) {
        die(decider, "the decider closed the stream");
        return;
    }
    for (uint32_t prefix; evbuffer_copyout(decider->in, &prefix, sizeof prefix) == sizeof prefix;) {
        size_t len = ntohl(prefix);
        if (len <= DECIDER_MOST_FRAME && evbuffer_get_length(decider->in) < sizeof prefix + len)
            return;
        const uint8_t *frame = evbuffer_pullup(decider->in, (ssize_t)(sizeof prefix + len));
        if (len > DECIDER_MOST_FRAME || !frame ||
            !take_frame(decider, cursor_over(frame + sizeof prefix, len))) {
            die(decider, "the decider broke the protocol");
            return;
        }
        (void)evbuffer_drain(decider->in, sizeof prefix + len);
    }
}

void decider_open(struct gateway *gateway, int from, int to, bool may_set_in_plain)
{
    struct decider *decider = xmalloc(sizeof *decider);
    *decider = (struct decider){
        .gateway = gateway,
        .in = evbuffer_new(),
        .out = evbuffer_new(),
        .from = from,
        .to = to,
        .may_set_in_plain = may_set_in_plain,
    };
    if (!decider->in || !decider->out)
        _exit(EXIT_BAWN);
    sock_adopt(from);
    sock_adopt(to);
    watch_start(&decider->readable, gateway, from, EV_READ | EV_PERSIST, on_readable, decider);
    gateway->decider = decider;
}
