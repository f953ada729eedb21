#include "gateway/secrets/frames.h"

enum {
    GRPC_HEAD = 5,
    GRPC_COMPRESSED = 0x01,
    GRPC_TRAILERS = 0x82, /* gRPC-Web's flag and Connect's */

    WS_FINAL = 0x80,
    WS_EXTENSIONS = 0x70,
    WS_CONTROL = 0x08,
    WS_OPCODE = 0x0f,
    WS_MASKED = 0x80,
    WS_LENGTH = 0x7f,
    WS_TWO_BYTES = 126,
    WS_EIGHT_BYTES = 127,
};

static size_t head_size(const struct frames *frames)
{
    if (frames->framing == FRAMING_GRPC)
        return GRPC_HEAD;
    uint8_t length = frames->head_len < 2 ? 0 : frames->head[1] & WS_LENGTH;
    return length == WS_EIGHT_BYTES ? 10 : length == WS_TWO_BYTES ? 4 : 2;
}

static uint64_t number_from(const struct frames *frames, size_t start)
{
    uint64_t number = 0;
    for (size_t i = start; i < frames->head_len; i++)
        number = number << 8 | frames->head[i];
    return number;
}

static void add_websocket_head(struct buf *out, uint8_t first, uint64_t length)
{
    size_t width = length > UINT16_MAX ? 8 : length >= WS_TWO_BYTES ? 2 : 0;
    buf_add_char(out, (char)first);
    buf_add_char(out, (char)(width == 8 ? WS_EIGHT_BYTES : width == 2 ? WS_TWO_BYTES : length));
    while (width-- > 0)
        buf_add_char(out, (char)(length >> 8 * width & 0xff));
}

static int begin_grpc(struct frames *frames, struct buf *out, struct error *err)
{
    if (frames->head[0] & GRPC_COMPRESSED)
        return fail(err, "a compressed gRPC message cannot be checked for secrets");
    /* A message's head is not searched, so text under this content type must not pass for one. */
    if (frames->head[0] & ~GRPC_TRAILERS)
        return fail(err, "a malformed gRPC message cannot be checked for secrets");
    frames->left = number_from(frames, 1);
    buf_add(out, frames->head, frames->head_len);
    return 0;
}

/* Bytes that are held back move into a later frame of their message. So the final frame grows by
 * what is held, and the frames before it are cut anew as their bytes arrive. */
static int begin_websocket(struct frames *frames, const struct swapper *swapper, struct buf *out,
                           struct error *err)
{
    uint8_t first = frames->head[0];
    frames->left = number_from(frames, frames->head_len > 2 ? 2 : 1);
    if ((first & WS_EXTENSIONS) || (frames->head[1] & WS_MASKED) || frames->left > INT64_MAX / 2 ||
        ((first & WS_CONTROL) && frames->left > LONGEST_CONTROL_FRAME))
        return fail(err, "a compressed or malformed WebSocket frame cannot be checked for secrets");
    if (first & WS_CONTROL)
        return 0;
    if (first & WS_OPCODE)
        frames->opcode = first & WS_OPCODE;
    if (first & WS_FINAL) {
        add_websocket_head(out, WS_FINAL | frames->opcode, frames->left + swapper->held.len);
        frames->opcode = 0;
    }
    return 0;
}

static void take_payload(struct frames *frames, struct swapper *swapper, struct cursor piece,
                         struct buf *out)
{
    bool complete = frames->left == 0;
    bool websocket = frames->framing == FRAMING_WEBSOCKET;
    if (websocket && (frames->head[0] & WS_CONTROL)) {
        if (piece.left > 0)
            memcpy(frames->control + frames->control_len, piece.at, piece.left);
        frames->control_len += piece.left;
        if (complete) {
            add_websocket_head(out, frames->head[0], frames->control_len);
            (void)swapper_whole(swapper, cursor_over(frames->control, frames->control_len), out);
            explicit_bzero(frames->control, frames->control_len);
            frames->control_len = 0;
        }
    } else if (websocket && !(frames->head[0] & WS_FINAL)) {
        autobuf struct buf fragment = {0};
        (void)swapper_feed(swapper, piece, false, &fragment);
        if (fragment.len > 0) {
            add_websocket_head(out, frames->opcode, fragment.len);
            buf_add_bytes(out, bytes_of_buf(&fragment));
            frames->opcode = 0;
        }
    } else {
        (void)swapper_feed(swapper, piece, complete, out);
    }
}

int frames_feed(struct frames *frames, struct swapper *swapper, struct cursor bytes, bool last,
                struct buf *out, struct error *err)
{
    if (frames->framing == FRAMING_NONE) {
        (void)swapper_feed(swapper, bytes, last, out);
        return 0;
    }
    while (bytes.left > 0) {
        uint32_t byte = 0;
        if (frames->left == 0 && cursor_number(&bytes, 1, &byte)) {
            frames->head[frames->head_len++] = (uint8_t)byte;
            if (frames->head_len < head_size(frames))
                continue;
            if ((frames->framing == FRAMING_GRPC ? begin_grpc(frames, out, err)
                                                 : begin_websocket(frames, swapper, out, err)) < 0)
                return -1;
        }
        struct cursor piece = {0};
        if (cursor_take(&bytes, frames->left < bytes.left ? frames->left : bytes.left, &piece))
            frames->left -= piece.left;
        take_payload(frames, swapper, piece, out);
        frames->head_len = 0;
    }
    return 0;
}
