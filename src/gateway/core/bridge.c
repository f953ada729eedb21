#include "gateway/core/bridge.h"

#include "gateway/inspect/inspect_wire.h"
#include "lib/base/mem.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

struct bridge {
    struct wire outer, inner;
};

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
static void relay(void *arg)
{
    struct bridge *bridge = arg;
    ERR_clear_error();
    while (pass(&bridge->outer, &bridge->inner) || pass(&bridge->inner, &bridge->outer))
        continue;
    struct pollfd inner = {.fd = bridge->inner.fd};
    /* A hang-up after the last byte means that nobody is left to read the other direction. */
    if (bridge->outer.out_ended && (bridge->inner.out_ended || poll(&inner, 1, 0) > 0)) {
        wire_close(&bridge->outer);
        wire_close(&bridge->inner);
        close_fd(&bridge->outer.fd);
        close_fd(&bridge->inner.fd);
        free(bridge);
    }
}

int bridge_connect(struct gateway *gateway, int *socket, SSL **ssl, const char **problem)
{
    ERR_clear_error();
    int state = SSL_get_error(*ssl, SSL_connect(*ssl));
    if (state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE)
        return -1;
    if (state != SSL_ERROR_NONE) {
        long verified = SSL_get_verify_result(*ssl);
        const char *text = verified != X509_V_OK ? X509_verify_cert_error_string(verified)
                                                 : ERR_reason_error_string(ERR_peek_error());
        *problem = text ? text : "the connection was closed";
        return -1;
    }
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
        *problem = "the gateway has run out of descriptors";
        return -1;
    }
    struct bridge *bridge = xmalloc(sizeof *bridge);
    wire_open(&bridge->outer, gateway, steal_fd(socket), relay, bridge);
    wire_open(&bridge->inner, gateway, pair[0], relay, bridge);
    bridge->outer.ssl = steal(*ssl);
    bridge->outer.may_read = true;
    return pair[1];
}
