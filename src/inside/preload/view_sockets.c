/* The socket calls that only the landlock boundary traps. They are retried as in retry.c. */
#include "inside/preload/retried.h"
#include "lib/confine/filter.h"

#include <string.h>

enum {
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
};

/* The kernel's struct sockaddr_in6, whose start is that of struct sockaddr_in. */
struct address {
    unsigned short family;
    unsigned short port;
    unsigned char four[4];
    unsigned char six[16];
    unsigned scope;
};

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-*) */
RETRIED(socket, (int family, int type, int protocol), SYS_socket, family, type, protocol)
RETRIED(listen, (int fd, int backlog), SYS_listen, fd, backlog)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-*) */

/* A client's socket is at 127.0.0.1, which the guard would leave as it is. curl asks three times
 * for each connection. */
int getsockname(int fd, void *address, unsigned *len)
{
    static const unsigned char usual[] = {[10] = 0xff, 0xff, 127, 0, 0, 1};
    struct address real = {0};
    unsigned real_len = sizeof real;
    int before = errno;
    (void)syscall(SYS_getsockname, fd, &real, &real_len, KERNEL_ANSWERS);
    errno = before;
    if (!address || !len || *len < real_len ||
        !((real.family == FAMILY_IPV4 && memcmp(real.four, usual + 12, sizeof real.four) == 0) ||
          (real.family == FAMILY_IPV6 && memcmp(real.six, usual, sizeof usual) == 0)))
        return retried(SYS_getsockname, fd, address, len, 0L);
    memcpy(address, &real, real_len);
    *len = real_len;
    return 0;
}
