/* What a supervisor and its guest say to each other over their one byte channel. A frame is a kind
 * (1 byte), a number (4) and the length of its payload (4), big-endian, then the payload. No I/O.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

enum frame_kind {
    /* Either way, about the lane with that number. */
    FRAME_DATA = 1,
    FRAME_CREDIT, /* 4 bytes: that much was passed on, so that much more may be sent */
    FRAME_SHUT,   /* no more data follows */
    FRAME_DEAF,   /* no more data can be passed on */
    FRAME_RESET,  /* both, because the connection broke */
    FRAME_OPEN,   /* a new lane: a struct stream_request, which from the host has only a port */
    /* Either way: a message of that socket of host/sandbox/launch.h. The number is its type. */
    FRAME_CONTROL,
    FRAME_CHANNEL,
    /* From the host. */
    FRAME_START,  /* see lib/protocol/start.h; the answer to the first FRAME_ALIVE */
    FRAME_RESIZE, /* a struct winsize */
    FRAME_BYE,    /* everything has arrived */
    /* From the guest. */
    FRAME_ALIVE, /* first, and then every ALIVE_EVERY_MS */
    FRAME_READY, /* its standard lanes and sockets exist */
    FRAME_END,   /* the command is gone, and its files are written */
    FRAME_KIND_END,
};

/* Lanes 0 to 2 are the standard descriptors. No number is used twice. */
enum {
    LANE_TERMINAL = 3,
    LANE_FIRST_OF_HOST = 4,  /* and every second one after it */
    LANE_FIRST_OF_GUEST = 5, /* likewise */
    LANE_WINDOW = 128 << 10, /* the credit that each direction starts with */
    FRAME_MOST_DATA = 64 << 10,
    ALIVE_EVERY_MS = 2000,
};

struct frame {
    enum frame_kind kind;
    uint32_t number;
    struct cursor payload;
};

/* Takes one frame off the input. Returns 1, 0 if it is incomplete, or -1 if it is malformed or its
 * payload is longer than `most`. */
MUST_USE int frame_parse(struct cursor *input, size_t most, struct frame *frame);
/* Copies a payload of exactly `size` bytes. */
MUST_USE bool frame_read(const struct frame *frame, void *value, size_t size);
void frame_write(struct buf *out, enum frame_kind kind, uint32_t number, const void *payload,
                 size_t len);
