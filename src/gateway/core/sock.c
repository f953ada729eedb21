#include "gateway/core/sock.h"

#include "lib/base/mem.h"
#include "lib/base/unix_address.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    FILL_BYTES = 16384,
};

int sock_flush(int fd, struct buf *bytes)
{
    if (bytes->len == 0)
        return 0;
    ssize_t sent = send(fd, bytes->data, bytes->len, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0)
        return sock_must_wait(sent) ? 0 : -1;
    buf_consume(bytes, (size_t)sent);
    if (bytes->len == 0)
        buf_free(bytes);
    return 0;
}

ssize_t sock_fill(int fd, struct buf *bytes)
{
    /* By way of the stack, so that the buffer grows only by what came. */
    char chunk[FILL_BYTES];
    ssize_t got = recv(fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (got > 0)
        buf_add(bytes, chunk, (size_t)got);
    return got;
}

bool sock_must_wait(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

bool sock_has_ended(ssize_t result)
{
    return result <= 0 && !sock_must_wait(result);
}

void sock_adopt(int fd)
{
    int on = 1;
    (void)ioctl(fd, FIONBIO, &on);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void sock_arm_reset(int fd)
{
    struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

int sock_connect_unix(const char *address)
{
    struct sockaddr_un name;
    socklen_t size = unix_address(address, &name);
    if (size == 0)
        return -1;
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&name, size) < 0)
        return -1;
    return steal_fd(&fd);
}
