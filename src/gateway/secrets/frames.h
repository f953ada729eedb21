/* Scrubbing of streams that carry messages. The end of a message releases what was held back,
 * since its reader may be waiting to answer it. The swapper must keep lengths. */
#pragma once

#include "gateway/secrets/swap.h"
#include "lib/base/error.h"

enum framing {
    FRAMING_NONE,
    FRAMING_GRPC,      /* a flag byte and a length before each message; Connect uses it too */
    FRAMING_WEBSOCKET, /* from server to client, without extensions */
};

enum {
    LONGEST_FRAME_HEAD = 10,
    LONGEST_CONTROL_FRAME = 125,
};

/* Zero all but the framing. */
struct frames {
    enum framing framing;
    uint8_t head[LONGEST_FRAME_HEAD];
    size_t head_len;
    uint64_t left; /* of the payload; 0 while a head is being read */
    uint8_t control[LONGEST_CONTROL_FRAME];
    size_t control_len;
    uint8_t opcode; /* for the next fragment that is sent on */
};

/* Takes all of `bytes` and appends to `out`. */
MUST_USE int frames_feed(struct frames *frames, struct swapper *swapper, struct cursor bytes,
                         bool last, struct buf *out, struct error *err);
