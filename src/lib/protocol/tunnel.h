/* One end of the byte channel. It carries lanes, each of which joins a descriptor here to one at
 * the other end with flow control and half-close, and gives every other frame to its owner. The
 * other end is not trusted: whatever it sends, memory here is bounded. SIGPIPE must be blocked. */
#pragma once

#include "lib/base/loop.h"
#include "lib/protocol/frame.h"

enum lane_use {
    LANE_READS = 1,  /* what the descriptor gives is sent */
    LANE_WRITES = 2, /* what arrives is written to it */
    LANE_BOTH = LANE_READS | LANE_WRITES,
};

struct tunnel {
    /* The owner sets these in a zeroed struct. */
    struct loop *loop;
    size_t most_payload;
    /* Returns false for a frame that the other end had no right to send. */
    bool (*on_frame)(void *owner, const struct frame *frame);
    /* May be NULL. Returns true for a byte that is not to reach the terminal. */
    bool (*on_key)(void *owner, uint8_t key);
    void *owner;

    bool closed;    /* nothing more arrives */
    bool violated;  /* because the other end broke the protocol */
    bool drying_up; /* the owner sets it to end the standard lanes once they have no more to read */
    int64_t heard_at; /* when bytes last arrived */

    struct watch input;
    struct watch output;
    struct buf received;
    struct buf queued;
    struct lane **lanes;
    size_t lane_count;
};

/* The descriptors, which may be the same, become non-blocking and stay the caller's. The tunnel
 * must not move afterwards. */
void tunnel_open(struct tunnel *tunnel, int input, int output);
/* Closes every lane. */
void tunnel_close(struct tunnel *tunnel);

/* loop_turn(), with the tunnel's own work before and after it. */
void tunnel_turn(struct tunnel *tunnel);
void tunnel_send(struct tunnel *tunnel, enum frame_kind kind, uint32_t number, const void *payload,
                 size_t len);
/* Whether so much is queued that the owner should stop reading what it would send. */
bool tunnel_is_congested(const struct tunnel *tunnel);

/* Takes the descriptor, and leaves its flags alone. If it is -1, or there are too many lanes, the
 * other end's lane is reset instead and the result is false. */
bool tunnel_add_lane(struct tunnel *tunnel, uint32_t number, int fd, enum lane_use use);
/* The descriptor of a lane that is still open, or -1. */
int tunnel_lane_fd(const struct tunnel *tunnel, uint32_t number);
/* Whether a lane with a number in this range may still have something to write here. */
bool tunnel_is_delivering(const struct tunnel *tunnel, uint32_t first, uint32_t last);
