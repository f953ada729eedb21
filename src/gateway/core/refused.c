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
};

static void on_readable(void *arg)
{
    struct refused *refused = arg;
    struct conn *conn = refused->conn;
    autobuf struct buf unsent = {0};
    ssize_t got = conn->ready.timed_out ? 0 : sock_fill(conn->client, &conn->early);
    enum sniff_finding finding = got > 0 ? sniff_client(&refused->sniffer, &conn->early, &unsent)
                                 : sock_must_wait(got) ? SNIFF_WAIT
                                                       : SNIFF_OTHER;
    if (finding == SNIFF_WAIT) {
        watch_add(&conn->ready, FIRST_WORDS_MS);
        return;
    }
    conn_stop_waiting(conn);
    if (finding == SNIFF_HTTP || (finding == SNIFF_HELLO && sandbox_needs_ca(&conn->rules->policy)))
        inspect_refuse(conn, finding == SNIFF_HELLO, &refused->refusal);
    else
        conn_reset(conn);
    free(refused);
}

void refused_explain(struct conn *conn, const struct refusal *refusal)
{
    struct refused *refused = xmalloc(sizeof *refused);
    *refused = (struct refused){conn, *refusal, .sniffer = {0}};
    conn->carries_nothing = true;
    watch_start(&conn->ready, conn->gateway, conn->client, EV_READ, on_readable, refused);
    watch_add(&conn->ready, FIRST_WORDS_MS);
}
