#include "gateway/core/bridge.h"

#include "gateway/core/sock.h"
#include "gateway/inspect/inspect.h"
#include "gateway/inspect/inspect_wire.h"
#include "lib/base/mem.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

struct bridge {
    struct gateway *gateway;
    struct wire outer, inner;
    bridge_done *done; /* NULL after the handshake */
    void *arg;
};

void bridge_cancel(struct bridge *bridge)
{
    if (!bridge)
        return;
    wire_close(&bridge->outer);
    wire_close(&bridge->inner);
    close_fd(&bridge->outer.fd);
    close_fd(&bridge->inner.fd);
    free(bridge);
}

/* Returns whether anything moved. */
static bool pass(struct wire *from, struct wire *to)
{
    if (wire_has_room(to) && !to->out_ended)
        wire_read(from);
    queue_move(&to->out, &from->in);
    to->out_ending = from->in_ended;
    wire_write(to);
    bool arrived = wire_take_moved(from);
    return wire_take_moved(to) || arrived;
}

/* The watches are edge-triggered, so it goes on until both directions must wait. The small buffer
 * of the pair, which nobody serves meanwhile, makes that soon. */
static void relay(struct bridge *bridge)
{
    while (pass(&bridge->outer, &bridge->inner) || pass(&bridge->inner, &bridge->outer))
        continue;
    struct pollfd inner = {.fd = bridge->inner.fd};
    /* A hang-up after the last byte means that nobody is left to read the other direction. */
    if (bridge->outer.out_ended && (bridge->inner.out_ended || poll(&inner, 1, 0) > 0))
        bridge_cancel(bridge);
}

static void give_up(struct bridge *bridge, const char *problem)
{
    bridge_done *done = bridge->done;
    void *arg = bridge->arg;
    bridge_cancel(bridge);
    done(arg, -1, problem ? problem : "the connection was closed");
}

static void on_ready(void *arg);

static void shake_hands(struct bridge *bridge)
{
    int result = SSL_connect(bridge->outer.ssl);
    long verified = SSL_get_verify_result(bridge->outer.ssl);
    int pair[2];
    if (result != 1) {
        int code = SSL_get_error(bridge->outer.ssl, result);
        if (code != SSL_ERROR_WANT_READ && code != SSL_ERROR_WANT_WRITE)
            give_up(bridge, verified != X509_V_OK ? X509_verify_cert_error_string(verified)
                                                  : ERR_reason_error_string(ERR_peek_error()));
    } else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
        give_up(bridge, "the gateway has run out of descriptors");
    } else {
        wire_open(&bridge->inner, bridge->gateway, pair[0], on_ready, bridge);
        steal(bridge->done)(bridge->arg, pair[1], NULL);
    }
}

static void on_ready(void *arg)
{
    struct bridge *bridge = arg;
    ERR_clear_error();
    if (!bridge->outer.ssl)
        give_up(bridge, "OpenSSL cannot be set up");
    else if (bridge->done)
        shake_hands(bridge);
    else
        relay(bridge);
}

struct bridge *bridge_start(struct gateway *gateway, int socket, const struct host *host,
                            bridge_done *done, void *arg)
{
    struct bridge *bridge = xmalloc(sizeof *bridge);
    *bridge = (struct bridge){.gateway = gateway, .inner.fd = -1, .done = done, .arg = arg};
    wire_open(&bridge->outer, gateway, socket, on_ready, bridge);
    bridge->outer.ssl = inspect_tls_client(gateway, host, socket);
    return bridge;
}
