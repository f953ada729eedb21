#include "gateway/core/decider.h"

#include "gateway/core/decider_reply.h"
#include "gateway/core/outbox.h"
#include "gateway/core/sock.h"
#include "gateway/inspect/exchange_review.h"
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

enum stage {
    STAGE_ASKED,
    STAGE_READING_BODY,
    STAGE_BODY_SHOWN,
};

struct question {
    LIST_ENTRY(question) link;
    json_int_t id;
    enum stage stage;
    struct exchange *exchange;
    struct http_fields *fields;
    struct host host;
    bool may_set;
    struct event *deadline;
};

struct decider {
    struct gateway *gateway;
    struct evbuffer *in, *out;
    struct event *readable, *writable; /* NULL once it is dead */
    LIST_HEAD(, question) open;
    json_int_t last_id;
    bool may_set_in_plain;
};

static struct exchange *question_end(struct question *question)
{
    struct exchange *exchange = question->exchange;
    LIST_REMOVE(question, link);
    watch_free(&question->deadline);
    free(question);
    return exchange;
}

static struct question *question_of(const struct decider *decider, const struct exchange *exchange,
                                    json_int_t id)
{
    struct question *question = LIST_FIRST(&decider->open);
    while (question && question->exchange != exchange && question->id != id)
        question = LIST_NEXT(question, link);
    return question;
}

static void unavailable(struct exchange *exchange, const char *reason)
{
    exchange_deny(exchange, STATUS_UNAVAILABLE, "decider_unavailable", reason);
}

static void die(struct decider *decider, const char *reason)
{
    watch_free(&decider->readable);
    watch_free(&decider->writable);
    outbox_event(decider->gateway, event_failure("decider", "the decider", reason));
    for (struct question *each = LIST_FIRST(&decider->open), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        unavailable(question_end(each), reason);
    }
    (void)event_base_loopexit(decider->gateway->base,
                              &(struct timeval){.tv_usec = LAST_ANSWERS_MS * 1000L});
}

static void on_writable(int fd, short what, void *arg)
{
    (void)what;
    struct decider *decider = arg;
    int sent = evbuffer_write(decider->out, fd);
    size_t unsent = evbuffer_get_length(decider->out);
    if (unsent > MOST_UNSENT || (unsent > 0 && sent < 0 && !sock_must_wait(sent)))
        die(decider, "the decider does not read");
    else if (unsent > 0)
        watch_add(decider->writable, -1);
}

static void ask(struct decider *decider, struct question *question, const char *frame, size_t len)
{
    uint32_t prefix = htonl((uint32_t)len);
    if (evbuffer_add(decider->out, &prefix, sizeof prefix) < 0 ||
        evbuffer_add(decider->out, frame, len) < 0)
        _exit(EXIT_BAWN);
    watch_add(question->deadline, VERDICT_MS);
    event_active(decider->writable, EV_WRITE, 1);
}

/* NULL if a value is not UTF-8, since the decider must see exactly what is sent on. */
static json_t *describe_fields(const struct http_fields *fields)
{
    autojson json_t *described = json_object();
    for (size_t i = 0; i < fields->count; i++) {
        autofree char *name = xstrdup(fields->items[i].name);
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (json_array_append_new(json_list(described, name), json_string(fields->items[i].value)) <
            0)
            return NULL;
    }
    return steal(described);
}

/* NULL if the protocol cannot carry the request. */
static char *describe(const struct review *review, json_int_t id)
{
    const struct request *facts = review->facts;
    size_t path_len = strcspn(facts->target, "?");
    const char *query = facts->target + path_len + (facts->target[path_len] == '?');
    autojson json_t *fields = describe_fields(review->fields);
    autojson json_t *target = json_string(facts->target);
    if (!fields || !target || review->fields->count > MOST_FIELDS || path_len > MOST_PART)
        return NULL;
    autojson json_t *frame = json_pack(
        "{s:s, s:I, s:s, s:s, s:i, s:s*, s:s*, s:s%, s:s*, s:O*}", "t", "req", "id", id, "method",
        facts->method, "host", facts->host.text, "port", facts->port, "hostHeader",
        review->authority, "sni", review->server_name, "path", facts->target, path_len, "query",
        *query ? query : NULL, "headers", json_object_size(fields) > 0 ? fields : NULL);
    return json_dumps(frame, JSON_COMPACT);
}

static void on_deadline(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    unavailable(question_end(arg), "the decider timed out");
}

static void review_request(struct gateway *gateway, struct exchange *exchange,
                           const struct review *review)
{
    struct decider *decider = gateway->decider;
    autofree char *frame = describe(review, decider->last_id + 1);
    if (!decider->readable) {
        unavailable(exchange, "the decider is gone");
    } else if (!frame) {
        exchange_deny(exchange, STATUS_BAD_REQUEST, "bad_request",
                      "the decider cannot be asked about this request");
    } else {
        struct question *question = xmalloc(sizeof *question);
        *question = (struct question){
            .id = ++decider->last_id,
            .exchange = exchange,
            .fields = review->fields,
            .host = review->facts->host,
            .may_set = review->facts->tls || decider->may_set_in_plain,
            .deadline = watch_new(gateway, -1, 0, on_deadline, question),
        };
        LIST_INSERT_HEAD(&decider->open, question, link);
        ask(decider, question, frame, strlen(frame));
    }
}

static void show_body(struct gateway *gateway, struct exchange *exchange, const void *bytes,
                      size_t len, bool cut)
{
    struct question *question = question_of(gateway->decider, exchange, 0);
    autobuf struct buf frame = {0};
    buf_printf(&frame, "{\"t\":\"body\",\"id\":%" JSON_INTEGER_FORMAT ",\"data\":\"", question->id);
    encode_base64(&frame, cursor_over(bytes, len), BASE64_PADDED);
    buf_add_text(&frame, cut ? "\",\"cut\":true}" : "\"}");
    question->stage = STAGE_BODY_SHOWN;
    ask(gateway->decider, question, frame.data, frame.len);
}

static void forget(struct gateway *gateway, struct exchange *exchange)
{
    (void)question_end(question_of(gateway->decider, exchange, 0));
}

/* Returns false if the verdict may not come at this point. */
static bool obey(struct question *question, const struct decider_reply *decider_reply)
{
    if (decider_reply->action == DECIDER_REPLY_DENY) {
        exchange_deny(question_end(question), (int)decider_reply->status, "decider",
                      decider_reply->reason ? decider_reply->reason
                                            : "the decider refused the request");
    } else if (question->stage == STAGE_READING_BODY ||
               (decider_reply->action == DECIDER_REPLY_NEED_BODY &&
                question->stage != STAGE_ASKED)) {
        return false;
    } else if (decider_reply->action == DECIDER_REPLY_NEED_BODY) {
        question->stage = STAGE_READING_BODY;
        (void)event_del(question->deadline);
        exchange_want_body(question->exchange, (size_t)decider_reply->most);
    } else if (!question->may_set && (decider_reply->set || decider_reply->credential)) {
        exchange_deny(question_end(question), STATUS_FORBIDDEN, "plaintext_header_set",
                      "the decider's headers would travel in clear text");
    } else {
        decider_reply_apply(decider_reply, &question->host, question->fields);
        exchange_allow(question_end(question));
    }
    return true;
}

/* A verdict about a request that has ended is late, and is dropped. */
static bool take_frame(struct decider *decider, struct cursor frame)
{
    struct decider_reply decider_reply;
    bool sound = decider_reply_parse(frame, &decider_reply) && decider_reply.id <= decider->last_id;
    struct question *question = sound ? question_of(decider, NULL, decider_reply.id) : NULL;
    if (question)
        sound = obey(question, &decider_reply);
    decider_reply_free(&decider_reply);
    return sound;
}

static void on_readable(int fd, short what, void *arg)
{
    (void)what;
    struct decider *decider = arg;
    int got = evbuffer_read(decider->in, fd, -1);
    if (got <= 0 && !sock_must_wait(got)) {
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
    static const struct reviewer reviewer = {review_request, show_body, forget};
    struct decider *decider = xmalloc(sizeof *decider);
    *decider = (struct decider){
        .gateway = gateway,
        .in = evbuffer_new(),
        .out = evbuffer_new(),
        .readable = watch_new(gateway, from, EV_READ | EV_PERSIST, on_readable, decider),
        .writable = watch_new(gateway, to, EV_WRITE, on_writable, decider),
        .may_set_in_plain = may_set_in_plain,
    };
    if (!decider->in || !decider->out)
        _exit(EXIT_BAWN);
    sock_adopt(from);
    sock_adopt(to);
    watch_add(decider->readable, -1);
    gateway->decider = decider;
    inspect_set_reviewer(gateway, &reviewer);
}
