#include "gateway/inspect/h2_peer.h"

#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"
#include "lib/base/mem.h"

#include <strings.h>

enum {
    FIELD_OVERHEAD = 32, /* as SETTINGS_MAX_HEADER_LIST_SIZE counts */
    PSEUDO_FIELDS = 4,
    /* So that a frame with its header fills one TLS record and no more. */
    MOST_DATA_BYTES = 16384 - 9,
    /* A busy connection pays for its pages again this often, and not at each request. */
    TIDY_MS = 100,
};

struct h2_stream *h2_stream_new(struct h2_peer *peer, int32_t id)
{
    struct h2_stream *stream = xmalloc(sizeof *stream);
    *stream = (struct h2_stream){.next = peer->streams, .id = id};
    peer->streams = stream;
    peer->stream_count++;
    return stream;
}

static void free_stream(struct h2_peer *peer, struct h2_stream *stream)
{
    struct h2_stream **slot = &peer->streams;
    while (*slot != stream)
        slot = &(*slot)->next;
    *slot = stream->next;
    peer->stream_count--;
    http_fields_free(&stream->fields);
    free(stream);
}

void h2_stream_reset(struct h2_peer *peer, struct h2_stream *stream, uint32_t code)
{
    if (!stream->reset)
        (void)nghttp2_submit_rst_stream(peer->h2, NGHTTP2_FLAG_NONE, stream->id, code);
    stream->reset = true;
    stream->in = stream->out = NULL;
}

char *h2_stream_take(struct h2_stream *stream, const char *name)
{
    const char *value = http_fields_get(&stream->fields, name);
    char *copy = value ? xstrdup(value) : NULL;
    http_fields_remove(&stream->fields, name);
    return copy;
}

nghttp2_nv *h2_block(const struct http_field *pseudo, size_t count,
                     const struct http_fields *fields)
{
    nghttp2_nv *block = xcalloc(count + fields->count + 1, sizeof *block);
    for (size_t i = 0; i < count + fields->count; i++) {
        const struct http_field *field = i < count ? &pseudo[i] : &fields->items[i - count];
        block[i] = (nghttp2_nv){
            .name = (uint8_t *)field->name,
            .value = (uint8_t *)field->value,
            .namelen = strlen(field->name),
            .valuelen = strlen(field->value),
            .flags = field->sensitive ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE,
        };
    }
    return block;
}

static ssize_t give_data(nghttp2_session *h2, int32_t id, uint8_t *room, size_t size,
                         uint32_t *flags, nghttp2_data_source *source, void *arg)
{
    (void)arg;
    struct h2_stream *stream = source->ptr;
    struct flow *flow = stream->out;
    if (!flow || (flow->bytes.len == 0 && flow->state != FLOW_ENDED)) {
        stream->deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    size_t len = size < MOST_DATA_BYTES ? size : MOST_DATA_BYTES;
    len = len < flow->bytes.len ? len : flow->bytes.len;
    if (len > 0)
        memcpy(room, queue_view(&flow->bytes).at, len);
    queue_drop(&flow->bytes, len);
    stream->exchange->body_begun |= len > 0 && flow == &stream->exchange->to_server;
    if (flow->bytes.len > 0 || flow->state != FLOW_ENDED)
        return (ssize_t)len;

    *flags |= NGHTTP2_DATA_FLAG_EOF;
    stream->out = NULL;
    if (flow->trailers.count > 0) {
        autofree nghttp2_nv *block = h2_block(NULL, 0, &flow->trailers);
        if (nghttp2_submit_trailer(h2, id, block, flow->trailers.count) != 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    return (ssize_t)len;
}

nghttp2_data_provider h2_stream_send(struct h2_stream *stream, struct flow *flow)
{
    stream->out = flow;
    return (nghttp2_data_provider){.source.ptr = stream, .read_callback = give_data};
}

static int on_begin_headers(nghttp2_session *h2, const nghttp2_frame *frame, void *arg)
{
    struct h2_peer *peer = arg;
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        (void)nghttp2_session_set_stream_user_data(h2, id, h2_stream_new(peer, id));
    return 0;
}

/* nghttp2 has checked names, values and pseudo-fields against RFC 9113 section 8.2 and 8.3. */
static int on_header(nghttp2_session *h2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *arg)
{
    (void)arg;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(h2, frame->hd.stream_id);
    if (!stream || frame->hd.type != NGHTTP2_HEADERS)
        return 0;
    if (!http_is_value(value, value_len))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    stream->field_bytes += name_len + value_len + FIELD_OVERHEAD;
    stream->oversized |= stream->field_bytes > HTTP_HEAD_MAX ||
                         stream->fields.count >= HTTP_FIELDS_MAX + PSEUDO_FIELDS;
    if (stream->oversized)
        return 0;
    http_fields_add_bytes(&stream->fields, name, name_len, value, value_len);
    stream->fields.items[stream->fields.count - 1].sensitive = flags & NGHTTP2_NV_FLAG_NO_INDEX;
    return 0;
}

/* Left to itself, nghttp2 would drop such a field, which may be a Content-Encoding, and deliver the
 * rest. Servers do pad values with blanks, and those can be read in only one way. */
static int on_invalid_header(nghttp2_session *h2, const nghttp2_frame *frame, const uint8_t *name,
                             size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                             void *arg)
{
    const struct h2_peer *peer = arg;
    struct cursor bare = http_trimmed(cursor_over(value, value_len));
    if (peer->role->is_server || bare.left == value_len || !http_is_token(name, name_len) ||
        strcasecmp((const char *)name, "content-length") == 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return on_header(h2, frame, name, name_len, bare.at, bare.left, flags, arg);
}

static void take_trailers(struct h2_peer *peer, struct h2_stream *stream)
{
    if (stream->oversized) {
        h2_stream_reset(peer, stream, NGHTTP2_ENHANCE_YOUR_CALM);
    } else if (stream->in) {
        stream->in->trailers = http_fields_take(&stream->fields);
        http_trailers_drop_forbidden(&stream->in->trailers);
    }
}

static int on_frame(nghttp2_session *h2, const nghttp2_frame *frame, void *arg)
{
    struct h2_peer *peer = arg;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(h2, frame->hd.stream_id);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        if (stream->has_head)
            take_trailers(peer, stream);
        else if (!stream->reset)
            peer->role->on_head(peer, stream, ends);
        http_fields_free(&stream->fields);
        stream->field_bytes = 0;
    }
    if (ends && stream->in)
        stream->in->state = FLOW_ENDED;
    return 0;
}

static int on_data(nghttp2_session *h2, uint8_t flags, int32_t id, const uint8_t *bytes, size_t len,
                   void *arg)
{
    (void)flags, (void)arg;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(h2, id);
    if (stream)
        stream->unacknowledged += len;
    if (stream && stream->in)
        queue_add(&stream->in->bytes, bytes, len);
    return nghttp2_session_consume_connection(h2, len) == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_stream_close(nghttp2_session *h2, int32_t id, uint32_t code, void *arg)
{
    struct h2_peer *peer = arg;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(h2, id);
    if (!stream)
        return 0;
    peer->has_served |= code == NGHTTP2_NO_ERROR;
    if (stream->exchange)
        peer->role->on_close(stream, code);
    free_stream(peer, stream);
    return 0;
}

static nghttp2_session *new_session(struct h2_peer *peer)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    nghttp2_session *h2 = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&option) != 0)
        _exit(EXIT_BAWN);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_option_set_no_auto_window_update(option, 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    nghttp2_option_set_max_send_header_block_length(option, 4 * HTTP_HEAD_MAX);
#ifdef HAVE_RESET_RATE_LIMIT
    /* curl 7.88 resets each stream that it has finished, and nghttp2's own limit of 33 a second
     * would end such a connection, with the requests in flight on it. The server is protected by
     * session->debt_ends instead. */
    if (peer->role->is_server)
        nghttp2_option_set_stream_reset_rate_limit(option, MOST_RESETS, MOST_RESETS);
#endif
    nghttp2_mem allocator = h2_memory_allocator(&peer->memory);
    if ((peer->role->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
            &h2, callbacks, peer, option, &allocator) != 0)
        _exit(EXIT_BAWN);
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    return h2;
}

struct h2_peer *h2_peer_new(const struct h2_role *role, struct session *session, struct wire *wire)
{
    struct h2_peer *peer = xmalloc(sizeof *peer);
    *peer = (struct h2_peer){.role = role, .session = session, .wire = wire};
    peer->h2 = new_session(peer);
    timer_start(&peer->tidy, session->conn->gateway, NO_TIMEOUT, h2_memory_give_back,
                &peer->memory);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MOST_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)role->window},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_MAX},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, /* last, since only a client sends it */
    };
    if (nghttp2_submit_settings(peer->h2, NGHTTP2_FLAG_NONE, settings,
                                ARRAY_LEN(settings) - role->is_server) != 0 ||
        nghttp2_session_set_local_window_size(peer->h2, NGHTTP2_FLAG_NONE, 0,
                                              MOST_STREAMS * role->window) != 0)
        _exit(EXIT_BAWN);
    return peer;
}

/* A peer that does not read its answers is not read either. */
static bool receive_frames(struct h2_peer *peer)
{
    struct wire *wire = peer->wire;
    if (wire->in.len == 0 ||
        nghttp2_session_get_outbound_queue_size(peer->h2) > MOST_PENDING_FRAMES)
        return true;
    ssize_t used = nghttp2_session_mem_recv(peer->h2, queue_view(&wire->in).at, wire->in.len);
    queue_free(&wire->in);
    wire->moved = true;
    return used >= 0;
}

static void step_stream(struct h2_peer *peer, struct h2_stream *stream)
{
    if (stream->exchange)
        peer->role->step(peer, stream);
    size_t waiting = stream->in ? stream->in->bytes.len : 0;
    if (stream->unacknowledged > waiting) {
        (void)nghttp2_session_consume_stream(peer->h2, stream->id,
                                             stream->unacknowledged - waiting);
        stream->unacknowledged = waiting;
    }
    const struct flow *out = stream->out;
    if (!stream->exchange || !out || !stream->deferred)
        return;
    if (out->bytes.len > 0 || out->state == FLOW_ENDED) {
        stream->deferred = false;
        (void)nghttp2_session_resume_data(peer->h2, stream->id);
    } else if (out->state == FLOW_BROKEN) {
        uint32_t code = stream->exchange->reset_code;
        h2_stream_reset(peer, stream, code ? code : NGHTTP2_INTERNAL_ERROR);
    }
}

/* nghttp2 is done with a frame once it has handed it over. Wiping it lets the buffer's pages go,
 * and leaves no secret there. */
static void queue_frame(struct h2_peer *peer, const uint8_t *bytes, size_t len)
{
    queue_add(&peer->wire->out, bytes, len);
    explicit_bzero((uint8_t *)bytes, len);
    peer->wire->moved = true;
    if (!evtimer_pending(peer->tidy.event, NULL))
        watch_add(&peer->tidy, TIDY_MS);
}

static bool send_frames(struct h2_peer *peer)
{
    ssize_t len = 1;
    while (len > 0 && wire_has_room(peer->wire)) {
        const uint8_t *bytes = NULL;
        len = nghttp2_session_mem_send(peer->h2, &bytes);
        if (len > 0)
            queue_frame(peer, bytes, (size_t)len);
    }
    return len >= 0;
}

bool h2_peer_step(struct h2_peer *peer)
{
    peer->failed = !receive_frames(peer);
    if (peer->failed)
        return false;
    for (struct h2_stream *stream = peer->streams; stream; stream = stream->next)
        step_stream(peer, stream);
    peer->failed = !send_frames(peer);
    return !peer->failed &&
           (nghttp2_session_want_read(peer->h2) || nghttp2_session_want_write(peer->h2));
}

void h2_peer_free(struct h2_peer *peer)
{
    /* So that a request which crosses the close is known to be unprocessed (RFC 9113 section 6.8).
     */
    if (!peer->streams && !peer->failed && !peer->wire->in_broken &&
        nghttp2_session_terminate_session(peer->h2, NGHTTP2_NO_ERROR) == 0 && send_frames(peer))
        wire_write(peer->wire);
    watch_stop(&peer->tidy);
    nghttp2_session_del(peer->h2);
    while (peer->streams)
        free_stream(peer, peer->streams);
    free(peer);
}
