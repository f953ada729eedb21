/* A response's way from the server to the client. */
#include "gateway/inspect/exchange.h"

#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"

static void strip_fields(const struct exchange *exchange, struct http_fields *fields)
{
    for_each_rule (rule, &exchange->session->conn->rules->policy, KEY_STRIP_RESPONSE_HEADER)
        http_fields_remove_alike(fields, rule->text);
}

static int switch_protocols(struct exchange *exchange, const struct http_response *head,
                            struct error *err)
{
    const char *offer = exchange->request.upgrade;
    if (!offer || !head->upgrade || !http_list_has(offer, head->upgrade))
        return fail(err, "the server switched to a protocol that the client did not offer");
    if (exchange->to_server.state != FLOW_ENDED || exchange->to_server.bytes.len > 0)
        return fail(err, "the server switched protocols before the request was complete");
    exchange->switched = true;
    exchange->from_client.state = exchange->to_server.state = FLOW_OPEN;
    return 0;
}

static int begin_scrubbing(struct exchange *exchange, struct http_response *head, struct error *err)
{
    enum response_plan plan = scrub_begin(exchange->injection, head, err);
    if (plan == RESPONSE_REFUSED)
        return -1;
    exchange->scrubs = true;
    if (plan == RESPONSE_RESIZED && exchange->range.widened && head->status == 206)
        return fail(err, "a part of this body cannot be searched for secrets; ask for all of it");
    if (!http_range_narrow(&exchange->range, head))
        return fail(err, "the server sent another range than was asked for, which cannot be "
                         "searched for secrets; ask for the whole body");
    return 0;
}

static int prepare(struct exchange *exchange, struct http_response *head, struct error *err)
{
    if (head->status < 200 && exchange->head_count >= MOST_INTERIM_HEADS)
        return fail(err, "the server sent more interim responses than the client has read");
    if (head->status == 101 && switch_protocols(exchange, head, err) < 0)
        return -1;
    if (exchange->injection) {
        scrub_head(exchange->injection, head);
        if ((head->has_body || head->status == 101) && begin_scrubbing(exchange, head, err) < 0)
            return -1;
    }
    /* RFC 9110 section 8.6; an HTTP/2 client would reset the stream. */
    if (head->status < 200 || head->status == 204)
        http_set_content_length(&head->fields, -1);
    strip_fields(exchange, &head->fields);
    return 0;
}

void exchange_respond(struct exchange *exchange, struct http_response *head)
{
    struct error err;
    if (exchange->stage != EXCHANGE_SENT) {
        http_response_free(head);
    } else if (prepare(exchange, head, &err) < 0) {
        http_response_free(head);
        exchange->switched = false;
        exchange_fail(exchange, REFUSAL_UPSTREAM, err.text);
    } else {
        exchange_add_head(exchange, head);
    }
}

static void scrub(struct exchange *exchange)
{
    struct flow *from = &exchange->from_server;
    struct cursor bytes = queue_view(&from->bytes);
    autobuf struct buf out = {0};
    struct error err;
    int result = scrub_body(exchange->injection, &bytes, from->state == FLOW_ENDED, &out, &err);
    queue_drop(&from->bytes, from->bytes.len - bytes.left);
    exchange->scrub_pending = result > 0;
    if (result < 0) {
        exchange_fail(exchange, REFUSAL_UPSTREAM, err.text);
    } else if (exchange->range.cuts) {
        struct cursor part = http_range_cut(&exchange->range, cursor_over(out.data, out.len));
        queue_add(&exchange->to_client.bytes, part.at, part.left);
    } else {
        queue_add_buf(&exchange->to_client.bytes, &out);
    }
}

bool exchange_step_response(struct exchange *exchange)
{
    struct flow *from = &exchange->from_server;
    struct flow *to = &exchange->to_client;
    bool has_work = from->bytes.len > 0 || from->state != FLOW_OPEN || exchange->scrub_pending;
    if (!has_work || to->state != FLOW_OPEN || to->bytes.len >= STAGE_BYTES)
        return false;
    if (exchange->scrubs)
        scrub(exchange);
    else
        queue_move(&to->bytes, &from->bytes);
    if (from->state == FLOW_OPEN || to->state != FLOW_OPEN || exchange->scrub_pending)
        return true;
    if (exchange->injection)
        scrub_fields(exchange->injection, &from->trailers);
    strip_fields(exchange, &from->trailers);
    flow_pass_end(to, from);
    return true;
}
