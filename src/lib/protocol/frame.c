#include "lib/protocol/frame.h"

#include <arpa/inet.h>

int frame_parse(struct cursor *input, size_t most, struct frame *frame)
{
    struct cursor rest = *input;
    uint32_t kind = 0;
    uint32_t len = 0;
    if (!cursor_number(&rest, 1, &kind) || !cursor_number(&rest, 4, &frame->number) ||
        !cursor_number(&rest, 4, &len))
        return 0;
    if (kind == 0 || kind >= FRAME_KIND_END || len > most)
        return -1;
    if (!cursor_take(&rest, len, &frame->payload))
        return 0;
    frame->kind = kind;
    *input = rest;
    return 1;
}

bool frame_read(const struct frame *frame, void *value, size_t size)
{
    if (frame->payload.left != size)
        return false;
    memcpy(value, frame->payload.at, size);
    return true;
}

void frame_write(struct buf *out, enum frame_kind kind, uint32_t number, const void *payload,
                 size_t len)
{
    uint32_t fields[] = {htonl(number), htonl((uint32_t)len)};
    buf_add_char(out, (char)kind);
    buf_add(out, fields, sizeof fields);
    if (len > 0)
        buf_add(out, payload, len);
}
