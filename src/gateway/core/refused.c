#include "gateway/core/refused.h"

#include "gateway/core/sniff.h"
#include "gateway/core/sock.h"
#include "gateway/inspect/inspect.h"
#include "lib/base/mem.h"
#include "lib/protocol/stream.h"

enum {
    /* A client that waits for the server to speak first learns of the refusal after this long. */
    FIRST_WORDS_MS = 1000,
};

struct refused {
    struct conn *conn;
    struct refusal refusal;
    struct sniffer sniffer;
    struct event *readable;
};

static void on_readable(int fd, short what, void *arg)
{
    struct refused *refused = arg;
    struct conn *conn = refused->conn;
    autobuf struct buf unsent = {0};
    ssize_t got = what & EV_TIMEOUT ? 0 : sock_fill(fd, &conn->early);
    enum sniff_finding finding = got > 0 ? sniff_client(&refused->sniffer, &conn->early, &unsent)
                                 : sock_must_wait(got) ? SNIFF_WAIT
                                                       : SNIFF_OTHER;
    if (finding == SNIFF_WAIT) {
        watch_add(refused->readable, FIRST_WORDS_MS);
        return;
    }
    watch_free(&refused->readable);
    if (finding == SNIFF_HTTP || (finding == SNIFF_HELLO && sandbox_needs_ca(&conn->rules->policy)))
        inspect_refuse(conn, finding == SNIFF_HELLO, &refused->refusal);
    else
        conn_reset(conn);
    free(refused);
}

void refused_explain(struct conn *conn, const struct refusal *refusal)
{
    struct refused *refused = xmalloc(sizeof *refused);
    *refused = (struct refused){conn, *refusal, .readable = NULL};
    conn->carries_nothing = true;
    refused->readable = watch_new(conn->gateway, conn->client, EV_READ, on_readable, refused);
    watch_add(refused->readable, FIRST_WORDS_MS);
}
