/* Speaks HTTP/1.1 to a server, one request at a time. */
#include "gateway/inspect/h1.h"

#include "gateway/http/h1_write.h"
#include "lib/base/mem.h"

#include <strings.h>

struct h1_upstream {
    struct link *link;
    struct wire *wire;
    bool is_reused;
    bool is_spent;
    /* The request in hand. */
    struct exchange *exchange;
    struct h1_body request;
    bool request_sent;
    bool has_heard;
    bool has_final_head;
    struct h1_facts facts;
};

static void *open_back(struct link *link)
{
    struct h1_upstream *upstream_side = xmalloc(sizeof *upstream_side);
    *upstream_side = (struct h1_upstream){.link = link, .wire = &link->wire};
    return upstream_side;
}

static bool is_free(const void *arg)
{
    const struct h1_upstream *upstream_side = arg;
    return !upstream_side->exchange && !upstream_side->is_spent;
}

static void take(void *arg, struct exchange *exchange)
{
    struct h1_upstream *upstream_side = arg;
    /* A proxy may answer TRACE with the request itself (RFC 9110 section 9.3.8). */
    bool is_echoed = strcasecmp(exchange->request.method, "TRACE") == 0;
    const struct h1_request_options options = {
        .close = exchange->is_last,
        .absolute_form = upstream_side->link->absolute_form,
        .proxy_authorization = is_echoed ? NULL : upstream_side->link->proxy_authorization,
    };
    struct buf head = {0};
    upstream_side->request = h1_write_request(&exchange->request, &options, &head);
    queue_add_buf(&upstream_side->wire->out, &head);
    upstream_side->exchange = exchange;
    upstream_side->request_sent = upstream_side->has_heard = upstream_side->has_final_head = false;
}

static void lose(struct h1_upstream *upstream_side, const char *reason)
{
    bool was_idle = upstream_side->is_reused && !upstream_side->has_heard;
    upstream_side->is_spent = true;
    exchange_lose(steal(upstream_side->exchange), was_idle ? LOST_WHEN_IDLE : LOST_FOR_GOOD,
                  reason);
}

static void write_body(struct h1_upstream *upstream_side)
{
    struct exchange *exchange = upstream_side->exchange;
    size_t waiting = exchange->to_server.bytes.len;
    if (!upstream_side->request_sent) {
        enum h1_result result =
            h1_send(&upstream_side->request, &exchange->to_server, upstream_side->wire);
        exchange->body_begun |= exchange->to_server.bytes.len != waiting;
        upstream_side->request_sent = result != H1_MORE;
        upstream_side->is_spent |= result == H1_BAD;
    }
    /* The server learns of a half-close, or of a body cut short, as it would without a gateway. */
    if (upstream_side->request_sent &&
        (upstream_side->is_spent || exchange->client_shut || exchange->switched))
        upstream_side->wire->out_ending = upstream_side->is_spent = true;
}

/* Returns false when there is no head to read yet, or the exchange is lost. */
static bool read_head(struct h1_upstream *upstream_side)
{
    struct exchange *exchange = upstream_side->exchange;
    struct wire *wire = upstream_side->wire;
    struct cursor input = queue_view(&wire->in);
    struct http_response head;
    struct h1_problem problem;
    upstream_side->has_heard |= input.left > 0;
    enum h1_result result =
        h1_parse_response(&input, exchange->request.method, &head, &upstream_side->facts, &problem);
    if (result == H1_BAD) {
        autofree char *reason = xasprintf("the server's response is refused: %s", problem.reason);
        lose(upstream_side, reason);
    } else if (result == H1_MORE && wire->in_ended) {
        autofree char *reason = link_explain_end(wire);
        lose(upstream_side, reason);
    }
    if (result != H1_DONE)
        return false;
    queue_drop(&wire->in, wire->in.len - input.left);
    wire->moved = true;
    upstream_side->has_final_head = head.status >= 200 || head.status == 101;
    exchange_respond(exchange, &head);
    if (exchange->switched) {
        upstream_side->request = upstream_side->facts.body =
            (struct h1_body){.framing = H1_UNTIL_CLOSE};
        upstream_side->request_sent = upstream_side->facts.keep_alive = false;
    }
    return exchange->stage == EXCHANGE_SENT;
}

static void read_body(struct h1_upstream *upstream_side)
{
    struct exchange *exchange = upstream_side->exchange;
    struct wire *wire = upstream_side->wire;
    struct h1_problem problem;
    enum h1_result result =
        h1_receive(&upstream_side->facts.body, wire, &exchange->from_server, &problem);
    if (result == H1_BAD)
        lose(upstream_side, problem.reason);
    if (result != H1_DONE)
        return;
    bool is_sent = upstream_side->request_sent && wire->out.len == 0;
    if (is_sent || wire->out_ended || (wire->in_ended && !exchange->switched)) {
        upstream_side->is_spent |=
            !is_sent || !upstream_side->facts.keep_alive || exchange->is_last;
        upstream_side->is_reused = wire->moved = true;
        exchange_unlink(steal(upstream_side->exchange));
    }
}

static bool step_back(void *arg)
{
    struct h1_upstream *upstream_side = arg;
    if (upstream_side->exchange && upstream_side->exchange->stage == EXCHANGE_SENT) {
        write_body(upstream_side);
        /* An interim head waits until the client has taken the one before. */
        while (!upstream_side->has_final_head && upstream_side->exchange->head_count == 0 &&
               read_head(upstream_side))
            continue;
    }
    if (upstream_side->exchange && upstream_side->exchange->stage != EXCHANGE_SENT) {
        exchange_unlink(steal(upstream_side->exchange));
        return false;
    }
    if (upstream_side->exchange && upstream_side->has_final_head)
        read_body(upstream_side);
    /* Bytes that nobody asked for would be taken for the next response. */
    return upstream_side->exchange ||
           !(upstream_side->is_spent || upstream_side->wire->in_ended ||
             upstream_side->wire->out_ended || upstream_side->wire->in.len > 0);
}

const struct back_ops h1_upstream_ops = {
    .open = open_back, .is_free = is_free, .take = take, .step = step_back, .close = free};
