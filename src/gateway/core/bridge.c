#include "gateway/core/bridge.h"

#include "gateway/core/sock.h"
#include "gateway/inspect/inspect.h"
#include "lib/base/mem.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

enum {
    RECORD_BYTES = 16384,
};

struct bridge {
    struct gateway *gateway;
    SSL *tls;
    int outer, inner;
    struct event *outer_ready, *inner_ready;
    struct buf up, down; /* at most one record each */
    bool up_ended, down_ended;
    bridge_done *done; /* NULL after the handshake */
    void *arg;
};

void bridge_cancel(struct bridge *bridge)
{
    if (!bridge)
        return;
    watch_free(&bridge->outer_ready);
    watch_free(&bridge->inner_ready);
    SSL_free(bridge->tls);
    close_fd(&bridge->outer);
    close_fd(&bridge->inner);
    buf_free(&bridge->up);
    buf_free(&bridge->down);
    free(bridge);
}

static bool must_wait(const struct bridge *bridge, int result)
{
    int code = SSL_get_error(bridge->tls, result);
    return code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE;
}

/* The watches are edge-triggered, so each direction goes on until it must wait. The small buffer
 * of the pair, which nobody serves meanwhile, makes that soon. These return false on an error. */
static bool relay_up(struct bridge *bridge)
{
    while (!bridge->up_ended) {
        ssize_t got = bridge->up.len > 0 ? 1 : sock_fill(bridge->inner, &bridge->up);
        if (got < 0)
            return sock_must_wait(got);
        int result = got == 0 ? SSL_shutdown(bridge->tls)
                              : SSL_write(bridge->tls, bridge->up.data, (int)bridge->up.len);
        if (result < 0 || (result == 0 && got > 0))
            return must_wait(bridge, result);
        bridge->up_ended = got == 0;
        buf_free(&bridge->up);
    }
    return true;
}

static bool relay_down(struct bridge *bridge)
{
    while (!bridge->down_ended) {
        if (sock_flush(bridge->inner, &bridge->down) < 0)
            return false;
        if (bridge->down.len > 0)
            return true;
        char record[RECORD_BYTES];
        int got = SSL_read(bridge->tls, record, sizeof record);
        if (got <= 0 && SSL_get_error(bridge->tls, got) != SSL_ERROR_ZERO_RETURN)
            return must_wait(bridge, got);
        bridge->down_ended = got <= 0;
        if (got > 0)
            buf_add(&bridge->down, record, (size_t)got);
        else
            (void)shutdown(bridge->inner, SHUT_WR);
    }
    return true;
}

static void relay(struct bridge *bridge)
{
    bool sound = relay_down(bridge) && relay_up(bridge);
    struct pollfd inner = {.fd = bridge->inner};
    /* A hang-up after the last byte means that nobody is left to read the other direction. */
    if (!sound || (bridge->up_ended && poll(&inner, 1, 0) > 0))
        bridge_cancel(bridge);
}

static void give_up(struct bridge *bridge, const char *problem)
{
    bridge_done *done = bridge->done;
    void *arg = bridge->arg;
    bridge_cancel(bridge);
    done(arg, -1, problem ? problem : "the connection was closed");
}

static void on_ready(int fd, short what, void *arg);

static struct event *watch_edges(struct bridge *bridge, int fd)
{
    struct event *watch =
        watch_new(bridge->gateway, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_ready, bridge);
    watch_add(watch, -1);
    return watch;
}

static void shake_hands(struct bridge *bridge)
{
    int result = SSL_connect(bridge->tls);
    long verified = SSL_get_verify_result(bridge->tls);
    int pair[2];
    if (result != 1) {
        if (!must_wait(bridge, result))
            give_up(bridge, verified != X509_V_OK ? X509_verify_cert_error_string(verified)
                                                  : ERR_reason_error_string(ERR_peek_error()));
    } else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
        give_up(bridge, "the gateway has run out of descriptors");
    } else {
        bridge->inner = pair[0];
        bridge->inner_ready = watch_edges(bridge, pair[0]);
        steal(bridge->done)(bridge->arg, pair[1], NULL);
    }
}

static void on_ready(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct bridge *bridge = arg;
    ERR_clear_error();
    if (!bridge->tls)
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
    *bridge =
        (struct bridge){.gateway = gateway, .outer = socket, .inner = -1, .done = done, .arg = arg};
    bridge->tls = inspect_tls_client(gateway, host, socket);
    if (bridge->tls)
        (void)SSL_clear_mode(bridge->tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
    bridge->outer_ready = watch_edges(bridge, socket);
    return bridge;
}
