/* A socket, with or without TLS, and the bytes queued in each direction. It only notes that the
 * socket is ready and calls back; its user reads and writes when it has room. */
#pragma once

#include "gateway/core/state.h"
#include "gateway/inspect/inspect_queue.h"

#include <openssl/types.h>

struct wire {
    int fd;   /* borrowed */
    SSL *ssl; /* owned; or NULL */
    struct event_watch watch;
    void (*ready)(void *arg);
    void *arg;
    struct queue in;
    struct queue out;
    const char *tls_problem; /* static: the first error of TLS, such as a peer's alert; or NULL */
    bool may_read;
    bool may_write;
    bool in_ended;   /* nothing more will arrive */
    bool in_broken;  /* and that is because of an error */
    bool out_ending; /* set by the user: half-close once `out` is sent */
    bool out_ended;  /* nothing more can be sent; `out` is discarded */
    bool moved;      /* set on any progress; see wire_take_moved() */
};

/* The wire must stay at its address until it is closed. */
void wire_open(struct wire *wire, struct gateway *gateway, int fd, void (*ready)(void *arg),
               void *arg);
/* Reads at most 64 KiB, unless `in` already holds more than the largest head. */
void wire_read(struct wire *wire);
void wire_write(struct wire *wire);
/* Whether `out` should be given more. */
bool wire_has_room(const struct wire *wire);
/* Whether anything happened since the last call. */
bool wire_take_moved(struct wire *wire);
/* Sends TLS's closure alert, if all else is sent and that needs no waiting. */
void wire_announce_close(struct wire *wire);
/* Frees all but the descriptor. Takes a zeroed wire too. */
void wire_close(struct wire *wire);
