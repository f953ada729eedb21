#include "gateway/inspect/h1.h"

#include "gateway/http/h1_write.h"
#include "gateway/inspect/inspect_limit.h"

#include <stdio.h>

enum h1_result h1_receive(struct h1_body *body, struct wire *wire, struct flow *flow,
                          struct h1_problem *problem)
{
    if (flow->state != FLOW_OPEN)
        return H1_DONE;
    bool starved = false; /* it needs more input, and not more room */
    enum h1_result result = H1_MORE;
    while (result == H1_MORE && !starved && flow->bytes.len < STAGE_BYTES) {
        struct cursor input = queue_view(&wire->in);
        struct cursor data;
        result = h1_parse_body(body, &input, &data, &flow->trailers, problem);
        size_t used = wire->in.len - input.left;
        if (data.left == wire->in.len) {
            queue_move(&flow->bytes, &wire->in);
        } else {
            queue_add(&flow->bytes, data.at, data.left);
            queue_drop(&wire->in, used);
        }
        starved = data.left == 0;
        wire->moved |= used > 0;
    }
    if (result == H1_MORE && starved && wire->in_ended) {
        result = body->framing == H1_UNTIL_CLOSE && !wire->in_broken ? H1_DONE : H1_BAD;
        *problem = (struct h1_problem){.reason = "the connection ended in the middle of a body"};
    }
    if (result == H1_DONE)
        flow->state = FLOW_ENDED;
    wire->moved |= result != H1_MORE;
    return result;
}

static bool send_bytes(struct h1_body *body, struct queue *bytes, struct wire *wire)
{
    wire->moved = true;
    if (body->framing == H1_CHUNKED) {
        char size[24];
        int len = snprintf(size, sizeof size, "%zx\r\n", bytes->len);
        (void)queue_reserve(&wire->out, bytes->len + sizeof size);
        queue_add(&wire->out, size, (size_t)len);
        queue_move(&wire->out, bytes);
        queue_add(&wire->out, "\r\n", 2);
        return true;
    }
    if (body->framing != H1_UNTIL_CLOSE) {
        if (bytes->len > body->left)
            return false;
        body->left -= bytes->len;
    }
    queue_move(&wire->out, bytes);
    return true;
}

enum h1_result h1_send(struct h1_body *body, struct flow *flow, struct wire *wire)
{
    if (flow->bytes.len > 0 && !wire_has_room(wire))
        return H1_MORE;
    if (flow->bytes.len > 0 && !send_bytes(body, &flow->bytes, wire))
        return H1_BAD;
    if (flow->state == FLOW_OPEN)
        return H1_MORE;
    wire->moved = true;
    if (flow->state == FLOW_BROKEN || body->left > 0)
        return H1_BAD;
    if (body->framing == H1_CHUNKED) {
        struct buf end = {0};
        h1_write_last_chunk(&flow->trailers, &end);
        queue_add_buf(&wire->out, &end);
    }
    return H1_DONE;
}
