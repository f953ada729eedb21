/* Speaks HTTP/1.1 to a server, one request at a time. */
#include "gateway/h1.h"

#include "base/mem.h"
#include "http/h1_write.h"

#include <strings.h>

struct h1_back {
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
    struct h1_back *back = xmalloc(sizeof *back);
    *back = (struct h1_back){.link = link, .wire = &link->wire};
    return back;
}

static bool is_free(const void *arg)
{
    const struct h1_back *back = arg;
    return !back->exchange && !back->is_spent;
}

static void take(void *arg, struct exchange *exchange)
{
    struct h1_back *back = arg;
    /* A proxy may answer TRACE with the request itself (RFC 9110 section 9.3.8). */
    bool is_echoed = strcasecmp(exchange->request.method, "TRACE") == 0;
    const struct h1_request_options options = {
        .close = exchange->is_last,
        .absolute_form = back->link->absolute_form,
        .proxy_authorization = is_echoed ? NULL : back->link->proxy_authorization,
    };
    struct buf head = {0};
    back->request = h1_write_request(&exchange->request, &options, &head);
    queue_add_buf(&back->wire->out, &head);
    back->exchange = exchange;
    back->request_sent = back->has_heard = back->has_final_head = false;
}

static void lose(struct h1_back *back, const char *reason)
{
    bool was_idle = back->is_reused && !back->has_heard;
    back->is_spent = true;
    exchange_lose(steal(back->exchange), was_idle ? LOST_WHEN_IDLE : LOST_FOR_GOOD, reason);
}

static void write_body(struct h1_back *back)
{
    struct exchange *exchange = back->exchange;
    size_t waiting = exchange->to_server.bytes.len;
    if (!back->request_sent) {
        enum h1_result result = h1_send(&back->request, &exchange->to_server, back->wire);
        exchange->body_begun |= exchange->to_server.bytes.len != waiting;
        back->request_sent = result != H1_MORE;
        back->is_spent |= result == H1_BAD;
    }
    /* The server learns of a half-close, or of a body cut short, as it would without a gateway. */
    if (back->request_sent && (back->is_spent || exchange->client_shut || exchange->switched))
        back->wire->out_ending = back->is_spent = true;
}

/* Returns false when there is no head to read yet, or the exchange is lost. */
static bool read_head(struct h1_back *back)
{
    struct exchange *exchange = back->exchange;
    struct wire *wire = back->wire;
    struct cursor input = queue_view(&wire->in);
    struct http_response head;
    struct h1_problem problem;
    back->has_heard |= input.left > 0;
    enum h1_result result =
        h1_parse_response(&input, exchange->request.method, &head, &back->facts, &problem);
    if (result == H1_BAD) {
        autofree char *reason = xasprintf("the server's response is refused: %s", problem.reason);
        lose(back, reason);
    } else if (result == H1_MORE && wire->in_ended) {
        autofree char *reason = link_explain_end(wire);
        lose(back, reason);
    }
    if (result != H1_DONE)
        return false;
    queue_drop(&wire->in, wire->in.len - input.left);
    wire->moved = true;
    back->has_final_head = head.status >= 200 || head.status == 101;
    exchange_respond(exchange, &head);
    if (exchange->switched) {
        back->request = back->facts.body = (struct h1_body){.framing = H1_UNTIL_CLOSE};
        back->request_sent = back->facts.keep_alive = false;
    }
    return exchange->stage == EXCHANGE_SENT;
}

static void read_body(struct h1_back *back)
{
    struct exchange *exchange = back->exchange;
    struct wire *wire = back->wire;
    struct h1_problem problem;
    enum h1_result result = h1_receive(&back->facts.body, wire, &exchange->from_server, &problem);
    if (result == H1_BAD)
        lose(back, problem.reason);
    if (result != H1_DONE)
        return;
    bool is_sent = back->request_sent && wire->out.len == 0;
    if (is_sent || wire->out_ended || (wire->in_ended && !exchange->switched)) {
        back->is_spent |= !is_sent || !back->facts.keep_alive || exchange->is_last;
        back->is_reused = wire->moved = true;
        exchange_unlink(steal(back->exchange));
    }
}

static bool step_back(void *arg)
{
    struct h1_back *back = arg;
    if (back->exchange && back->exchange->stage == EXCHANGE_SENT) {
        write_body(back);
        /* An interim head waits until the client has taken the one before. */
        while (!back->has_final_head && back->exchange->head_count == 0 && read_head(back))
            continue;
    }
    if (back->exchange && back->exchange->stage != EXCHANGE_SENT) {
        exchange_unlink(steal(back->exchange));
        return false;
    }
    if (back->exchange && back->has_final_head)
        read_body(back);
    /* Bytes that nobody asked for would be taken for the next response. */
    return back->exchange || !(back->is_spent || back->wire->in_ended || back->wire->out_ended ||
                               back->wire->in.len > 0);
}

const struct back_ops h1_back_ops = {
    .open = open_back, .is_free = is_free, .take = take, .step = step_back, .close = free};
