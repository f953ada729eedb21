#include "lib/net/listen.h"

#include "lib/base/mem.h"
#include "lib/base/unix_address.h"
#include "lib/policy/host.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

static int open_at(int type, const struct sockaddr *address, socklen_t len)
{
    autoclose int fd = socket(address->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    if (type == SOCK_STREAM)
        (void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* Loopback has no congestion, and a host's default of BBR would pace it with a timer. */
    if (type == SOCK_STREAM && address->sa_family != AF_UNIX)
        (void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    if (address->sa_family == AF_INET6)
        (void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address, len) < 0 || (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return -1;
    return steal_fd(&fd);
}

int listen_inet(int type, const char *address, uint16_t port)
{
    struct host host;
    struct error err;
    if (host_parse(address, strlen(address), &host, &err) < 0 || host.kind == HOST_NAME) {
        errno = EINVAL;
        return -1;
    }
    struct sockaddr_storage storage;
    socklen_t len = host_to_sockaddr(&host, port, &storage);
    return open_at(type, (struct sockaddr *)&storage, len);
}

int listen_abstract(const char *name)
{
    struct sockaddr_un address;
    socklen_t len = unix_address(name, &address);
    return len == 0 ? -1 : open_at(SOCK_STREAM, (struct sockaddr *)&address, len);
}

uint16_t listen_port(int socket)
{
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    struct host host;
    uint16_t port = 0;
    if (getsockname(socket, (struct sockaddr *)&address, &len) == 0)
        host_from_sockaddr((struct sockaddr *)&address, &host, &port);
    return port;
}
