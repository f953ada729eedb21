/* Serves an HTTP/2 client. */
#include "gateway/inspect/h2.h"

#include "gateway/inspect/inspect_limit.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <strings.h>

/* HTTP/1.1 allows one Cookie field (RFC 9113 section 8.2.3). */
static void join_cookies(struct http_fields *fields)
{
    if (http_fields_count(fields, "cookie") < 2)
        return;
    autobuf struct buf joined = {0};
    struct http_field *first = NULL;
    for (struct http_field *field = fields->items; field < fields->items + fields->count; field++) {
        if (!streq(field->name, "cookie"))
            continue;
        buf_printf(&joined, "%s%s", joined.len ? "; " : "", field->value);
        first = first ? first : field;
        first->sensitive |= field->sensitive;
    }
    http_fields_set(fields, "cookie", buf_text(&joined));
}

/* Returns why the request cannot be forwarded, or NULL. It always gets a method and a target. */
static const char *read_request(struct h2_stream *stream, bool ends, struct http_request *request)
{
    autofree char *scheme = h2_stream_take(stream, ":scheme");
    request->host_field = h2_stream_take(stream, "host");
    request->method = h2_stream_take(stream, ":method");
    request->authority = h2_stream_take(stream, ":authority");
    request->target = h2_stream_take(stream, ":path");
    request->fields = http_fields_take(&stream->fields);
    request->has_body = !ends && http_content_length(&request->fields) != 0;
    join_cookies(&request->fields);
    http_request_drop_hops(request);
    if (!request->method)
        request->method = xstrdup("GET");
    if (!request->target)
        request->target = xstrdup("*");
    if (!request->authority)
        request->authority = steal(request->host_field);

    char *target = request->target;
    target[strcspn(target, "#")] = '\0';
    if (!scheme || (strcasecmp(scheme, "https") != 0 && strcasecmp(scheme, "http") != 0))
        return "it is not for an http or https URL";
    if (!http_is_token(request->method, strlen(request->method)) ||
        !http_is_target(target, strlen(target)) || (target[0] != '/' && !streq(target, "*")))
        return "its method or path is not valid";
    return NULL;
}

static void on_head(struct h2_peer *peer, struct h2_stream *stream, bool ends)
{
    struct http_request request = {0};
    const char *problem = read_request(stream, ends, &request);
    stream->has_head = true;
    stream->exchange = exchange_new(peer->session, &request);
    stream->in = &stream->exchange->from_client;
    if (peer->session->standing_refusal)
        (void)nghttp2_submit_goaway(peer->h2, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_NO_ERROR, NULL,
                                    0);
    if (stream->oversized)
        exchange_reject(stream->exchange, 431, "its head is larger than 64 KiB or 256 fields");
    else if (problem)
        exchange_reject(stream->exchange, 400, problem);
}

/* A client can also have its stream closed by breaking the protocol, so the code does not matter.
 */
static void on_close(struct h2_stream *stream, uint32_t code)
{
    (void)code;
    struct exchange *exchange = stream->exchange;
    /* One read can open and reset thousands, which must not count as in flight meanwhile. */
    if (exchange->stage == EXCHANGE_NEW) {
        exchange_free(exchange);
        return;
    }
    struct session *session = exchange->session;
    int64_t now = now_ms();
    if (!exchange->answered && exchange->to_client.state == FLOW_OPEN)
        session->debt_ends =
            (session->debt_ends > now ? session->debt_ends : now) + ABANDONED_COST_MS;
    exchange_release(exchange);
}

static int submit_head(struct h2_peer *peer, struct h2_stream *stream,
                       const struct http_response *head)
{
    char status[12];
    (void)snprintf(status, sizeof status, "%d", head->status);
    const struct http_field pseudo = {(char *)":status", .value = status};
    autofree nghttp2_nv *block = h2_block(&pseudo, 1, &head->fields);
    size_t count = 1 + head->fields.count;
    if (head->status < 200)
        return nghttp2_submit_headers(peer->h2, NGHTTP2_FLAG_NONE, stream->id, NULL, block, count,
                                      NULL);
    if (!head->has_body)
        return nghttp2_submit_response(peer->h2, stream->id, block, count, NULL);
    const nghttp2_data_provider body = h2_stream_send(stream, &stream->exchange->to_client);
    return nghttp2_submit_response(peer->h2, stream->id, block, count, &body);
}

static void step_stream(struct h2_peer *peer, struct h2_stream *stream)
{
    struct exchange *exchange = stream->exchange;
    struct http_response head;
    while (!stream->reset && wire_has_room(peer->wire) && exchange_take_head(exchange, &head)) {
        if (submit_head(peer, stream, &head) < 0)
            h2_stream_reset(peer, stream, NGHTTP2_INTERNAL_ERROR);
        http_response_free(&head);
    }
    if (!exchange->answered && exchange->to_client.state == FLOW_BROKEN)
        h2_stream_reset(peer, stream,
                        exchange->reset_code ? exchange->reset_code : NGHTTP2_INTERNAL_ERROR);
}

const struct h2_role h2_downstream = {
    .is_server = true,
    .window = CLIENT_WINDOW,
    .on_head = on_head,
    .on_close = on_close,
    .step = step_stream,
};
