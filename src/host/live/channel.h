/* Lines to and from another program, on the launcher's loop. Nothing here blocks a run. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#include <jansson.h>
#include <stdbool.h>

struct channel {
    /* The caller sets these before channel_open(). Neither callback may close the channel. */
    /* `line` is NULL for one that is too long or holds a NUL. Blank lines are skipped. */
    void (*on_line)(struct channel *channel, const char *line);
    /* Nothing more will be read. `code` is an errno, or 0. May be NULL. */
    void (*on_end)(struct channel *channel, int code);
    void *owner;

    bool reading;
    bool writing;
    bool skipping; /* the rest of a line that is too long */
    size_t dropped;
    struct buf in;
    struct buf out;
    struct loop *loop; /* NULL while closed */
    struct watch watch;
};

/* Checks that an inherited descriptor can be read, and makes it close-on-exec. */
MUST_USE int channel_check(int fd, struct error *err);
/* Takes `fd`. Only a socket is written to, one line a packet. The channel must not move. */
void channel_open(struct channel *channel, struct loop *loop, int fd);
/* While the reader is too far behind, messages are dropped; it is told how many. */
void channel_send(struct channel *channel, const json_t *message);
/* Gives the reader up to `patience_ms` to take what is queued. A closed channel is left alone. */
void channel_close(struct channel *channel, int patience_ms);
