#include "gateway/inspect/inspect_wire.h"

#include "gateway/core/sock.h"
#include "gateway/http/message.h"
#include "gateway/inspect/inspect_limit.h"
#include "lib/base/mem.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
    /* A head may follow an empty line, and the parser must see that one is too large. */
    MOST_UNPARSED = HTTP_HEAD_MAX + 2,
    READ_BYTES = 64 << 10,
    LARGE_READ = 8 << 10,
};

enum io_result {
    IO_BROKEN = -2,
    IO_WAIT = -1,
    IO_END = 0,
};

/* The watch is edge-triggered, so it is registered once and each flag holds until a call blocks.
 * TLS may need either direction for either call, so any event sets both. */
static void on_ready(void *arg)
{
    struct wire *wire = arg;
    wire->may_read = wire->may_write = true;
    if (wire->watch.timed_out)
        wire->in_ended = wire->in_broken = wire->out_ended = true;
    wire->ready(wire->arg);
}

void wire_open(struct wire *wire, struct gateway *gateway, int fd, void (*ready)(void *arg),
               void *arg)
{
    *wire = (struct wire){.fd = fd, .ready = ready, .arg = arg, .may_write = true};
    watch_start(&wire->watch, gateway, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_ready, wire);
}

static ssize_t plain_result(ssize_t result)
{
    if (result >= 0)
        return result;
    return sock_must_wait(result) ? IO_WAIT : IO_BROKEN;
}

static ssize_t tls_result(struct wire *wire, int result)
{
    if (result > 0)
        return result;
    int error = SSL_get_error(wire->ssl, result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return IO_WAIT;
    if (error == SSL_ERROR_SSL && !wire->tls_problem)
        wire->tls_problem = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return error == SSL_ERROR_ZERO_RETURN ? IO_END : IO_BROKEN;
}

void wire_read(struct wire *wire)
{
    if (!wire->may_read || wire->in_ended || wire->in.len > MOST_UNPARSED)
        return;
    uint8_t *room = queue_reserve(&wire->in, READ_BYTES);
    size_t used = 0;
    ssize_t got = 0;
    /* TLS gives one record a call, and a large one suggests that more are waiting. */
    do {
        size_t size = READ_BYTES - used;
        got = wire->ssl ? tls_result(wire, SSL_read(wire->ssl, room + used, (int)size))
                        : plain_result(recv(wire->fd, room + used, size, 0));
        used += got > 0 ? (size_t)got : 0;
    } while (got >= LARGE_READ && used < READ_BYTES);
    queue_commit(&wire->in, used);
    wire->may_read = got != IO_WAIT;
    wire->in_ended = got == IO_END || got == IO_BROKEN;
    wire->in_broken = got == IO_BROKEN;
    wire->moved |= used > 0 || wire->in_ended;
}

static void half_close(struct wire *wire)
{
    if (wire->ssl) {
        int result = SSL_shutdown(wire->ssl);
        if (result < 0 && tls_result(wire, result) == IO_WAIT) {
            wire->may_write = false;
            return;
        }
    }
    (void)shutdown(wire->fd, SHUT_WR);
    wire->out_ended = wire->moved = true;
}

static void hold_packets(const struct wire *wire, int on)
{
    (void)setsockopt(wire->fd, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

void wire_write(struct wire *wire)
{
    /* TLS writes one record a call, and each would wake the peer. */
    bool holds = wire->ssl && wire->may_write && wire->out.len > SSL3_RT_MAX_PACKET_SIZE;
    if (holds)
        hold_packets(wire, true);
    while (wire->out.len > 0 && wire->may_write && !wire->out_ended) {
        struct cursor bytes = queue_view(&wire->out);
        ssize_t sent = wire->ssl ? tls_result(wire, SSL_write(wire->ssl, bytes.at, (int)bytes.left))
                                 : plain_result(send(wire->fd, bytes.at, bytes.left, MSG_NOSIGNAL));
        if (sent > 0)
            queue_drop(&wire->out, (size_t)sent);
        wire->may_write = sent != IO_WAIT;
        wire->out_ended = sent <= 0 && sent != IO_WAIT;
        wire->moved |= sent != IO_WAIT;
    }
    if (holds)
        hold_packets(wire, false);
    if (wire->out_ended)
        queue_free(&wire->out);
    else if (wire->out_ending && wire->out.len == 0 && wire->may_write)
        half_close(wire);
}

bool wire_has_room(const struct wire *wire)
{
    return wire->out.len < STAGE_BYTES;
}

bool wire_take_moved(struct wire *wire)
{
    bool moved = wire->moved;
    wire->moved = false;
    return moved;
}

void wire_announce_close(struct wire *wire)
{
    if (!wire->ssl || !SSL_is_init_finished(wire->ssl) || wire->out.len > 0 || wire->in_broken ||
        wire->out_ended)
        return;
    (void)SSL_shutdown(wire->ssl);
    ERR_clear_error();
}

void wire_close(struct wire *wire)
{
    watch_stop(&wire->watch);
    SSL_free(steal(wire->ssl));
    queue_free(&wire->in);
    queue_free(&wire->out);
}
