#include "gateway/secrets/exchange.h"
#include "gateway/secrets/sign_in.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <strings.h>

enum {
    MOST_UNCHECKED = 1 << 20,
    GZIP_FIRST_BYTE = 0x1f,
    ZLIB_METHOD_BITS = 0x8f,
    DETECT_HEADER = 32,
};

/* They describe the bytes before decoding. */
static const char *const encoded_fields[] = {"Content-Encoding", "Content-Length", "Content-MD5",
                                             "Content-Digest",   "Repr-Digest",    "Digest"};

static bool is_coding(const char *element, const char *name)
{
    size_t len = strcspn(element, "; \t");
    return len == strlen(name) && strncasecmp(element, name, len) == 0;
}

static bool is_decodable(const char *element)
{
    return is_coding(element, "gzip") || is_coding(element, "x-gzip") ||
           is_coding(element, "deflate");
}

static void add_elements(const struct http_fields *fields, const char *name, struct strv *elements)
{
    autostrv struct strv pieces = {0};
    for (size_t i = 0; i < fields->count; i++)
        if (strcasecmp(fields->items[i].name, name) == 0)
            strv_split(&pieces, fields->items[i].value, ",");
    for_each_string (piece, &pieces) {
        const char *element = *piece + strspn(*piece, " \t");
        if (*element && !is_coding(element, "identity"))
            strv_add(elements, element);
    }
}

void scrub_negotiate(struct injection *injection, struct http_fields *fields)
{
    autostrv struct strv offered = {0};
    autobuf struct buf kept = {0};
    add_elements(fields, "Accept-Encoding", &offered);
    for_each_string (element, &offered)
        if (is_decodable(*element))
            buf_printf(&kept, "%s%s", kept.len ? ", " : "", *element);
    injection->accepts_compression = kept.len > 0;
    if (offered.count > 0)
        http_fields_set(fields, "Accept-Encoding", kept.len ? kept.data : "identity");
    http_fields_remove(fields, "Sec-WebSocket-Extensions");
    http_fields_remove(fields, "Connect-Accept-Encoding");
    if (http_fields_get(fields, "grpc-accept-encoding"))
        http_fields_set(fields, "grpc-accept-encoding", "identity");
}

void scrub_fields(struct injection *injection, struct http_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (strcasecmp(fields->items[i].name, "Content-Length") == 0)
            continue;
        (void)swap_in_place(&injection->scrubber, &fields->items[i].name);
        (void)swap_in_place(&injection->scrubber, &fields->items[i].value);
    }
}

void scrub_head(struct injection *injection, struct http_response *response)
{
    if (response->reason)
        (void)swap_in_place(&injection->scrubber, &response->reason);
    if (response->upgrade)
        (void)swap_in_place(&injection->scrubber, &response->upgrade);
    scrub_fields(injection, &response->fields);
}

static enum framing framing_of(const struct http_response *response)
{
    if (response->upgrade)
        return strcasecmp(response->upgrade, "websocket") == 0 ? FRAMING_WEBSOCKET : FRAMING_NONE;
    const char *type = http_fields_get(&response->fields, "Content-Type");
    bool framed = type && response->status == 200 &&
                  (starts_with(type, "application/connect+") ||
                   (starts_with(type, "application/grpc") && !strstr(type, "-web-text")));
    return framed ? FRAMING_GRPC : FRAMING_NONE;
}

enum response_plan scrub_begin(struct injection *injection, struct http_response *response,
                               struct error *err)
{
    injection->frames.framing = framing_of(response);
    autostrv struct strv codings = {0};
    add_elements(&response->fields, "Content-Encoding", &codings);
    /* Stores give back whatever label an upload had. Only these hide the bytes from a search. */
    size_t compressions = 0;
    bool decodable = true;
    for_each_string (coding, &codings) {
        bool plain = is_coding(*coding, "aws-chunked") || is_coding(*coding, "utf-8") ||
                     is_coding(*coding, "none");
        compressions += !plain;
        decodable &= plain || is_decodable(*coding);
    }
    injection->gets_tokens = injection->holds_sign_in && response->status / 100 == 2;
    if (injection->gets_tokens) {
        http_fields_remove(&response->fields, "Content-Length");
        return compressions == 0 ? RESPONSE_RESIZED
                                 : fail(err, "the token server's reply is compressed, unasked");
    }
    if (compressions == 0 || response->upgrade)
        return RESPONSE_FILTERED;
    if (compressions > 1 || !decodable)
        return fail(err, "the response is encoded in a way that cannot be checked for secrets; "
                         "only gzip and deflate can");
    injection->is_compressed = true;
    /* A client that asked for no compression, or for a range, is fetching a stored object and wants
     * its very bytes. */
    injection->stays_compressed = !injection->accepts_compression || response->status == 206;
    if (injection->stays_compressed) {
        swapper_add_all(&injection->undecoded, &injection->scrubber);
        return RESPONSE_FILTERED;
    }
    for_each_in (name, encoded_fields)
        http_fields_remove(&response->fields, *name);
    return RESPONSE_RESIZED;
}

/* Passes compressed bytes on once they and all that they decode to are known to be clean: gzip's
 * header can hold any text. A secret cannot be replaced in them, so it ends the response. */
static int check_compressed(struct injection *injection, struct cursor used, struct cursor decoded,
                            bool more, bool end, struct buf *out, struct error *err)
{
    autowipe struct buf clean = {0};
    if (swapper_feed(&injection->scrubber, decoded, end, &clean) > 0 ||
        swapper_feed(&injection->undecoded, used, end, &clean) > 0)
        return fail(err, "the compressed response holds a secret");
    buf_add_bytes(&injection->unchecked, used);
    if (!more && injection->scrubber.held.len == 0 && injection->undecoded.held.len == 0) {
        buf_add_bytes(out, bytes_of_buf(&injection->unchecked));
        buf_truncate(&injection->unchecked, 0);
    }
    if (injection->unchecked.len > MOST_UNCHECKED)
        return fail(err, "the compressed response cannot be checked for secrets");
    return 0;
}

static int collect_tokens(struct injection *injection, struct cursor bytes, bool last,
                          struct buf *out, struct error *err)
{
    buf_add_bytes(&injection->token_reply, bytes);
    if (injection->token_reply.len > MOST_UNCHECKED)
        return fail(err, "the token server's reply is longer than 1 MiB");
    autobuf struct buf masked = {0};
    if (!last)
        return 0;
    if (sign_in_take_reply(injection->sign_in, bytes_of_buf(&injection->token_reply), &masked,
                           err) < 0)
        return -1;
    sign_in_end(injection->sign_in);
    injection->holds_sign_in = false;
    (void)swapper_whole(&injection->scrubber, bytes_of_buf(&masked), out);
    return 0;
}

/* Takes from `bytes` and appends to `out`. Returns 1 if there may be more to give, and 0 once all
 * of `bytes` is decoded. */
static int inflate_step(struct injection *injection, struct cursor *bytes, struct buf *out,
                        struct error *err)
{
    z_stream *stream = &injection->inflater;
    if (!injection->inflating) {
        if (bytes->left == 0)
            return 0;
        /* Servers send "deflate" both with zlib's header and bare. */
        uint8_t first = bytes->at[0];
        bool has_header = first == GZIP_FIRST_BYTE || (first & ZLIB_METHOD_BITS) == Z_DEFLATED;
        int window = has_header ? MAX_WBITS + DETECT_HEADER : -MAX_WBITS;
        if ((stream->state ? inflateReset(stream) : inflateInit2(stream, window)) != Z_OK)
            return fail(err, "cannot start decompressing the response");
        injection->inflating = true;
    }
    uInt offered = (uInt)bytes->left;
    stream->next_in = bytes->at;
    stream->avail_in = offered;
    stream->next_out = (Bytef *)buf_reserve(out, INFLATE_STEP);
    stream->avail_out = INFLATE_STEP;
    int status = inflate(stream, Z_SYNC_FLUSH);
    buf_commit(out, INFLATE_STEP - stream->avail_out);
    if ((status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) ||
        !cursor_take(bytes, offered - stream->avail_in, NULL))
        return fail(err, "the response's compressed data is damaged");
    injection->inflating = status != Z_STREAM_END;
    return bytes->left > 0 || (injection->inflating && stream->avail_out == 0);
}

int scrub_body(struct injection *injection, struct cursor *bytes, bool last, struct buf *out,
               struct error *err)
{
    struct cursor offered;
    if (injection->gets_tokens && cursor_take(bytes, bytes->left, &offered))
        return collect_tokens(injection, offered, last, out, err);
    if (!injection->is_compressed && cursor_take(bytes, bytes->left, &offered))
        return frames_feed(&injection->frames, &injection->scrubber, offered, last, out, err);
    /* A bounded piece at a time, so that there are regular points at which all is decoded. */
    struct cursor piece =
        cursor_over(bytes->at, bytes->left < INFLATE_STEP ? bytes->left : INFLATE_STEP);
    struct cursor used = piece;
    autowipe struct buf decoded = {0};
    int more = inflate_step(injection, &piece, &decoded, err);
    used.left -= piece.left;
    if (more < 0 || !cursor_take(bytes, used.left, NULL))
        return -1;
    bool again = more || bytes->left > 0;
    bool end = last && !again;
    if (end && injection->inflating)
        return fail(err, "the response's compressed data is cut short");
    int result =
        injection->stays_compressed
            ? check_compressed(injection, used, bytes_of_buf(&decoded), more, end, out, err)
            : frames_feed(&injection->frames, &injection->scrubber, bytes_of_buf(&decoded), end,
                          out, err);
    return result < 0 ? -1 : again;
}
