/* A request's way from the client to the server. */
#include "gateway/inspect/exchange.h"

#include "gateway/core/decider.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"
#include "lib/base/io.h"
#include "lib/base/text.h"

enum {
    SIGN_IN_RETRY_MS = 100,
};

static bool begin(struct exchange *exchange)
{
    int64_t wait_ms =
        exchange->session->debt_ends - now_ms() - FREELY_ABANDONED * ABANDONED_COST_MS;
    if (wait_ms > 0)
        watch_add(&exchange->session->wake, (int)wait_ms);
    else
        exchange_judge(exchange);
    return wait_ms <= 0;
}

static void answer_as_last_hop(struct exchange *exchange)
{
    const struct refusal answer = {
        .kind = REFUSAL_UPSTREAM,
        .status = streq(exchange->request.method, "OPTIONS") ? 200 : 501,
        .reason = "Max-Forwards is 0, so the request ends at the gateway",
    };
    exchange_refuse(exchange, &answer);
}

/* The server cannot ask for a body while the gateway keeps the request from it. */
static void invite_body(struct exchange *exchange)
{
    if (!http_fields_list_has(&exchange->request.fields, "Expect", "100-continue"))
        return;
    http_fields_remove(&exchange->request.fields, "Expect");
    exchange_add_head(exchange, &(struct http_response){.status = 100});
}

/* Collects the body until it ends or is longer than most_held. Returns whether it moved. */
static bool hold(struct exchange *exchange)
{
    struct inspector *inspector = exchange->session->conn->gateway->inspector;
    size_t heads = exchange->head_count;
    size_t len = exchange->from_client.bytes.len;
    invite_body(exchange);
    if (inspector->held_bytes + len > MOST_HELD_BYTES) {
        exchange_fail(exchange, REFUSAL_BUSY,
                      "256 MiB of bodies already wait to be signed or reviewed");
        return true;
    }
    inspector->held_bytes += len;
    exchange->held_counted += len;
    queue_move(&exchange->held, &exchange->from_client.bytes);
    return len > 0 || heads != exchange->head_count;
}

static bool peek(struct exchange *exchange)
{
    bool moved = hold(exchange);
    bool cut = exchange->held.len > exchange->most_held;
    if (exchange->stage != EXCHANGE_PEEKING || (!cut && exchange->from_client.state == FLOW_OPEN))
        return moved;
    decider_show_body(exchange, cut);
    return true;
}

static void refuse_as_too_large(struct exchange *exchange)
{
    exchange_reject(exchange, 413, "a body that must be signed again is limited to 64 MiB");
}

/* Returns whether it moved. */
static bool ask_for_tokens(struct exchange *exchange)
{
    struct buf body = {0};
    struct error err;
    int result = injection_ask_for_tokens(exchange->injection, &exchange->request,
                                          queue_view(&exchange->held), &body, &err);
    if (result > 0) {
        watch_add(&exchange->session->wake, SIGN_IN_RETRY_MS);
    } else if (result < 0) {
        exchange_fail(exchange, REFUSAL_RULE, err.text);
    } else {
        queue_free(&exchange->held);
        queue_add_buf(&exchange->held, &body);
        exchange->stage = EXCHANGE_READY;
    }
    return result <= 0;
}

static bool hold_to_sign(struct exchange *exchange)
{
    bool moved = hold(exchange);
    struct error err;
    if (exchange->held.len > INJECTION_MOST_HELD)
        refuse_as_too_large(exchange);
    else if (exchange->stage != EXCHANGE_HOLDING || exchange->from_client.state == FLOW_OPEN)
        return moved;
    else if (exchange->plan == REQUEST_FOR_TOKENS)
        return ask_for_tokens(exchange);
    else if (injection_sign(exchange->injection, &exchange->request, queue_view(&exchange->held),
                            &err) < 0)
        exchange_fail(exchange, REFUSAL_RULE, err.text);
    else
        exchange->stage = EXCHANGE_READY;
    return true;
}

/* A link with TLS is used only after the server's certificate was verified for the host, so the
 * head may have its secrets before that link exists. */
static void inject(struct exchange *exchange)
{
    const struct conn *conn = exchange->session->conn;
    exchange->stage = EXCHANGE_READY;
    exchange->injection =
        injection_begin(conn->gateway->secrets, &conn->host, conn->port, exchange->tls);
    if (!exchange->injection)
        return;
    struct error err;
    http_range_widen(&exchange->range, &exchange->request, RANGE_MARGIN);
    exchange->plan = injection_request(exchange->injection, &exchange->request, &err);
    if (exchange->plan == REQUEST_REFUSED)
        exchange_fail(exchange, REFUSAL_RULE, err.text);
    else if (exchange->plan == REQUEST_RESIZED)
        http_set_content_length(&exchange->request.fields, -1);
    else if (exchange->plan == REQUEST_HELD && exchange->length > INJECTION_MOST_HELD)
        refuse_as_too_large(exchange);
    else if (exchange->plan == REQUEST_HELD || exchange->plan == REQUEST_FOR_TOKENS)
        exchange->stage = EXCHANGE_HOLDING;
}

static bool forward(struct exchange *exchange)
{
    struct flow *from = &exchange->from_client;
    struct flow *to = &exchange->to_server;
    struct queue *source = exchange->held.len > 0 ? &exchange->held : &from->bytes;
    bool last = from->state != FLOW_OPEN && (source == &from->bytes || from->bytes.len == 0);
    if (to->state != FLOW_OPEN || to->bytes.len >= STAGE_BYTES || (source->len == 0 && !last))
        return false;
    bool filters = exchange->plan == REQUEST_FILTERED || exchange->plan == REQUEST_RESIZED;
    if (filters && !exchange->switched) {
        struct buf out = {0};
        injection_body(exchange->injection, queue_view(source), last, &out);
        queue_free(source);
        queue_add_buf(&to->bytes, &out);
    } else {
        queue_move(&to->bytes, source);
    }
    if (last)
        flow_pass_end(to, from);
    return true;
}

static bool discard(struct exchange *exchange)
{
    bool moved = exchange->from_client.bytes.len > 0;
    queue_free(&exchange->from_client.bytes);
    queue_free(&exchange->held);
    return moved;
}

bool exchange_step_request(struct exchange *exchange)
{
    switch (exchange->stage) {
    case EXCHANGE_NEW:
        return begin(exchange);
    case EXCHANGE_WAITING:
        return false;
    case EXCHANGE_PEEKING:
        return peek(exchange);
    case EXCHANGE_ALLOWED:
        if (http_request_count_hop(&exchange->request))
            inject(exchange);
        else
            answer_as_last_hop(exchange);
        return true;
    case EXCHANGE_HOLDING:
        return hold_to_sign(exchange);
    case EXCHANGE_READY:
    case EXCHANGE_SENT:
        return forward(exchange);
    case EXCHANGE_OVER:
        break;
    }
    return discard(exchange);
}
