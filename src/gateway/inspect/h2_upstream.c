/* Speaks HTTP/2 to a server. */
#include "gateway/inspect/h2.h"

#include "gateway/inspect/inspect_limit.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    SETTING_BYTES = 6,
    MOST_FRAME_BYTES = 16384, /* until a peer allows more */
};

bool h2_is_server_preface(struct cursor bytes)
{
    /* After the length: the type, no flags, and stream 0. */
    static const uint8_t rest[] = {NGHTTP2_SETTINGS, 0, 0, 0, 0, 0};
    uint32_t len = 0;
    return cursor_number(&bytes, 3, &len) && len % SETTING_BYTES == 0 && len < MOST_FRAME_BYTES &&
           bytes.left >= sizeof rest && memcmp(bytes.at, rest, sizeof rest) == 0;
}

static void on_head(struct h2_peer *peer, struct h2_stream *stream, bool ends)
{
    (void)peer;
    struct exchange *exchange = stream->exchange;
    autofree char *text = h2_stream_take(stream, ":status");
    uint64_t status = 0;
    if (stream->oversized || !text || !parse_uint(text, 999, &status) || status < 100) {
        exchange_fail(exchange, REFUSAL_UPSTREAM,
                      "the server's response is refused: its head is larger than 64 KiB or 256 "
                      "fields, or has no valid status");
        return;
    }
    struct http_response head = {
        .status = (int)status,
        .fields = http_fields_take(&stream->fields),
        .has_body = !ends && http_status_has_body((int)status, exchange->request.method),
    };
    http_fields_drop_hops(&head.fields);
    stream->has_head = status >= 200;
    if (stream->has_head)
        stream->in = &exchange->from_server;
    exchange_respond(exchange, &head);
}

static void on_close(struct h2_stream *stream, uint32_t code)
{
    struct exchange *exchange = stream->exchange;
    autofree char *reason = NULL;
    if (exchange->from_server.state != FLOW_ENDED) {
        reason = xasprintf("the server reset the stream with %s", nghttp2_http2_strerror(code));
        exchange->reset_code = code;
    }
    exchange_lose(exchange, code == NGHTTP2_REFUSED_STREAM ? LOST_UNPROCESSED : LOST_FOR_GOOD,
                  reason);
}

static void step_stream(struct h2_peer *peer, struct h2_stream *stream)
{
    if (stream->exchange->stage == EXCHANGE_SENT)
        return;
    h2_stream_reset(peer, stream, NGHTTP2_CANCEL);
    exchange_unlink(steal(stream->exchange));
    peer->wire->moved = true;
}

const struct h2_role h2_upstream = {
    .window = SERVER_WINDOW, .on_head = on_head, .on_close = on_close, .step = step_stream};

bool h2_upstream_is_free(const struct h2_peer *peer)
{
    uint32_t most =
        nghttp2_session_get_remote_settings(peer->h2, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return nghttp2_session_check_request_allowed(peer->h2) && peer->stream_count < most &&
           peer->stream_count < MOST_STREAMS;
}

void h2_upstream_take(struct h2_peer *peer, struct exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    const struct http_field pseudo[] = {
        {(char *)":method", .value = request->method},
        {(char *)":scheme", .value = (char *)(exchange->tls ? "https" : "http")},
        {(char *)":authority", .value = request->authority},
        {(char *)":path", request->target, .sensitive = exchange->injection != NULL},
    };
    autofree nghttp2_nv *block = h2_block(pseudo, ARRAY_LEN(pseudo), &request->fields);
    struct h2_stream *stream = h2_stream_new(peer, 0);
    const nghttp2_data_provider body = h2_stream_send(stream, &exchange->to_server);
    stream->exchange = exchange;
    stream->id =
        nghttp2_submit_request(peer->h2, NULL, block, ARRAY_LEN(pseudo) + request->fields.count,
                               request->has_body ? &body : NULL, stream);
    if (stream->id < 0)
        exchange_fail(exchange, REFUSAL_UPSTREAM, nghttp2_strerror(stream->id));
}

bool h2_upstream_step(struct h2_peer *peer)
{
    bool lives = h2_peer_step(peer);
    if (lives && !(peer->wire->in_ended && peer->wire->in.len == 0))
        return peer->stream_count > 0 || h2_upstream_is_free(peer);
    autofree char *reason = peer->wire->in_ended
                                ? link_explain_end(peer->wire)
                                : xstrdup("the HTTP/2 connection to the server failed");
    for (struct h2_stream *stream = peer->streams; stream; stream = stream->next)
        if (stream->exchange)
            exchange_lose(steal(stream->exchange),
                          peer->has_served ? LOST_WHEN_IDLE : LOST_FOR_GOOD, reason);
    return false;
}
