/* The socket calls that the landlock boundary traps. A client such as curl asks for the addresses
 * of each connection five times, and this spares it most of those traps. It enforces nothing.
 *
 * The C library's headers for these functions are left out, since they rename some. */
#include "inside/preload/retried.h"
#include "lib/confine/filter.h"

#include <asm/socket.h>
#include <linux/in.h>
#include <stdint.h>
#include <string.h>

int getsockname(int fd, void *address, unsigned *len);
int getpeername(int fd, void *address, unsigned *len);

enum {
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
    /* The kernel's TCP_INFO, whose first byte is the state, and two of those. */
    OPTION_TCP_INFO = 11,
    STATE_SYN_SENT = 2,
    STATE_CLOSED = 7,
};

/* The kernel's struct sockaddr_in6, whose start is that of struct sockaddr_in. */
struct address {
    unsigned short family;
    unsigned short port;
    unsigned char four[4];
    unsigned char six[16];
    unsigned scope;
};

/* The guard's last answer for a TCP socket, which can be connected only once. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    uint64_t cookie;
    struct address address;
    unsigned len;
} last_peer;

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-*) */
RETRIED(socket, (int family, int type, int protocol), SYS_socket, family, type, protocol)
RETRIED(listen, (int fd, int backlog), SYS_listen, fd, backlog)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-*) */

/* A client's socket is at 127.0.0.1, which the guard would leave as it is. */
int getsockname(int fd, void *address, unsigned *len)
{
    static const unsigned char usual[] = {[10] = 0xff, 0xff, 127, 0, 0, 1};
    struct address real = {0};
    unsigned real_len = sizeof real;
    int before = errno;
    (void)syscall(SYS_getsockname, KERNEL_ANSWERS + (unsigned)fd, &real, &real_len);
    errno = before;
    if (!address || !len || *len < real_len ||
        !((real.family == FAMILY_IPV4 && memcmp(real.four, usual + 12, sizeof real.four) == 0) ||
          (real.family == FAMILY_IPV6 && memcmp(real.six, usual, sizeof usual) == 0)))
        return retried(SYS_getsockname, fd, address, len);
    memcpy(address, &real, real_len);
    *len = real_len;
    return 0;
}

/* 0 if the socket has no such option. errno stays as it is. */
static uint64_t option_of(int fd, int level, int name)
{
    uint64_t value = 0;
    int before = errno;
    (void)syscall(SYS_getsockopt, fd, level, name, &value, &(unsigned){sizeof value});
    errno = before;
    return value;
}

int getpeername(int fd, void *address, unsigned *len)
{
    uint8_t state = (uint8_t)option_of(fd, IPPROTO_TCP, OPTION_TCP_INFO);
    /* The guard has given up its copy, and cannot tell. */
    if (state == STATE_SYN_SENT || state == STATE_CLOSED) {
        errno = ENOTCONN;
        return -1;
    }
    uint64_t cookie = state ? option_of(fd, SOL_SOCKET, SO_COOKIE) : 0;
    if (!cookie || !address || !len || *len < sizeof last_peer.address)
        return retried(SYS_getpeername, fd, address, len);
    if (cookie == last_peer.cookie) {
        memcpy(address, &last_peer.address, *len = last_peer.len);
        return 0;
    }
    int result = retried(SYS_getpeername, fd, address, len);
    if (result == 0 && *len <= sizeof last_peer.address) {
        memcpy(&last_peer.address, address, last_peer.len = *len);
        last_peer.cookie = cookie;
    }
    return result;
}
