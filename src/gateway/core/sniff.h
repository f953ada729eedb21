/* Finds out what a client speaks, without I/O and without a clock: waiting or dribbling changes no
 * finding. Bytes are held back only while they may be part of a TLS hello. Those that may be the
 * start of an HTTP request go on at once, since no server acts on half a request line, so a
 * protocol that sends a few letters and waits does not stall. */
#pragma once

#include "gateway/core/hello.h"
#include "lib/base/buf.h"

enum sniff_finding {
    SNIFF_WAIT,  /* more bytes are needed */
    SNIFF_HELLO, /* `held` starts with the hello in sniffer->hello; the next call passes it on */
    SNIFF_HTTP,  /* `held` is all that the client sent; part of its first line may have passed */
    SNIFF_OTHER, /* the connection opens with neither; the next call goes on looking for STARTTLS */
    SNIFF_DONE,  /* everything has passed, and nothing more needs a look */
    SNIFF_BAD,   /* sniffer->problem says why it must be refused */
};

enum sniff_stage {
    STAGE_FIRST,
    STAGE_LINE,     /* within a first line that may be an HTTP request's */
    STAGE_POSTGRES, /* within what may be PostgreSQL's request for TLS */
    STAGE_HELLO,
    STAGE_RETRY,    /* after a hello, while the server may still ask for another */
    STAGE_STARTTLS, /* in another protocol's first exchanges */
    STAGE_DONE,
};

enum {
    SERVER_HELLO_START = 43, /* the headers, version and random of a ServerHello */
};

/* Zero-initialise it. */
struct sniffer {
    enum sniff_stage stage;
    struct hello hello;
    const char *problem;
    bool opened;     /* the first finding has been made */
    size_t approved; /* bytes at the start of `held` that the next call passes on */
    size_t passed;   /* bytes at the start of `held` that have passed and are only kept */
    size_t seen;     /* bytes of the first line or of PostgreSQL's request */
    unsigned hellos;
    unsigned flights;
    unsigned words; /* begun on the first line */
    char recent[6]; /* its last bytes, in lower case */
    bool is_get;
    uint8_t answer[SERVER_HELLO_START];
    size_t answer_len;
};

/* The caller adds the client's bytes to `held`, then calls this until SNIFF_WAIT or a finding that
 * ends the matter. Bytes that may go to the server are added to `pass`. */
enum sniff_finding sniff_client(struct sniffer *sniffer, struct buf *held, struct buf *pass);
/* Shows it what the server sent, before the client gets it. */
void sniff_server(struct sniffer *sniffer, const void *bytes, size_t len);
