/* Speaks HTTP/1.1 to a server, one request at a time. */
#include "gateway/inspect/h1.h"

#include "gateway/http/h1_write.h"
#include "gateway/inspect/inspect_link.h"
#include "lib/base/mem.h"

#include <strings.h>

void h1_upstream_take(struct link *link, struct exchange *exchange)
{
    /* A proxy may answer TRACE with the request itself (RFC 9110 section 9.3.8). */
    bool is_echoed = strcasecmp(exchange->request.method, "TRACE") == 0;
    const struct h1_request_options options = {
        .close = exchange->is_last,
        .absolute_form = link->absolute_form,
        .proxy_authorization = is_echoed ? NULL : link->proxy_authorization,
    };
    struct buf head = {0};
    link->h1.request = h1_write_request(&exchange->request, &options, &head);
    queue_add_buf(&link->wire.out, &head);
    link->h1.exchange = exchange;
    link->h1.request_sent = link->h1.has_heard = link->h1.has_final_head = false;
}

static void lose(struct link *link, const char *reason)
{
    bool was_idle = link->h1.is_reused && !link->h1.has_heard;
    link->h1.is_spent = true;
    exchange_lose(steal(link->h1.exchange), was_idle ? LOST_WHEN_IDLE : LOST_FOR_GOOD, reason);
}

static void write_body(struct link *link)
{
    struct exchange *exchange = link->h1.exchange;
    size_t waiting = exchange->to_server.bytes.len;
    if (!link->h1.request_sent) {
        enum h1_result result = h1_send(&link->h1.request, &exchange->to_server, &link->wire);
        exchange->body_begun |= exchange->to_server.bytes.len != waiting;
        link->h1.request_sent = result != H1_MORE;
        link->h1.is_spent |= result == H1_BAD;
    }
    /* The server learns of a half-close, or of a body cut short, as it would without a gateway. */
    if (link->h1.request_sent && (link->h1.is_spent || exchange->client_shut || exchange->switched))
        link->wire.out_ending = link->h1.is_spent = true;
}

/* Returns false when there is no head to read yet, or the exchange is lost. */
static bool read_head(struct link *link)
{
    struct exchange *exchange = link->h1.exchange;
    struct wire *wire = &link->wire;
    struct cursor input = queue_view(&wire->in);
    struct http_response head;
    struct h1_problem problem;
    link->h1.has_heard |= input.left > 0;
    enum h1_result result =
        h1_parse_response(&input, exchange->request.method, &head, &link->h1.facts, &problem);
    if (result == H1_BAD) {
        autofree char *reason = xasprintf("the server's response is refused: %s", problem.reason);
        lose(link, reason);
    } else if (result == H1_MORE && wire->in_ended) {
        autofree char *reason = link_explain_end(wire);
        lose(link, reason);
    }
    if (result != H1_DONE)
        return false;
    queue_drop(&wire->in, wire->in.len - input.left);
    wire->moved = true;
    link->h1.has_final_head = head.status >= 200 || head.status == 101;
    exchange_respond(exchange, &head);
    if (exchange->switched) {
        link->h1.request = link->h1.facts.body = (struct h1_body){.framing = H1_UNTIL_CLOSE};
        link->h1.request_sent = link->h1.facts.keep_alive = false;
    }
    return exchange->stage == EXCHANGE_SENT;
}

static void read_body(struct link *link)
{
    struct exchange *exchange = link->h1.exchange;
    struct wire *wire = &link->wire;
    struct h1_problem problem;
    enum h1_result result =
        h1_receive(&link->h1.facts.body, wire, &exchange->from_server, &problem);
    if (result == H1_BAD)
        lose(link, problem.reason);
    if (result != H1_DONE)
        return;
    bool is_sent = link->h1.request_sent && wire->out.len == 0;
    if (is_sent || wire->out_ended || (wire->in_ended && !exchange->switched)) {
        link->h1.is_spent |= !is_sent || !link->h1.facts.keep_alive || exchange->is_last;
        link->h1.is_reused = wire->moved = true;
        exchange_unlink(steal(link->h1.exchange));
    }
}

bool h1_upstream_step(struct link *link)
{
    if (link->h1.exchange && link->h1.exchange->stage == EXCHANGE_SENT) {
        write_body(link);
        /* An interim head waits until the client has taken the one before. */
        while (!link->h1.has_final_head && link->h1.exchange->head_count == 0 && read_head(link))
            continue;
    }
    if (link->h1.exchange && link->h1.exchange->stage != EXCHANGE_SENT) {
        exchange_unlink(steal(link->h1.exchange));
        return false;
    }
    if (link->h1.exchange && link->h1.has_final_head)
        read_body(link);
    /* Bytes that nobody asked for would be taken for the next response. */
    return link->h1.exchange || !(link->h1.is_spent || link->wire.in_ended ||
                                  link->wire.out_ended || link->wire.in.len > 0);
}
