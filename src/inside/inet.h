/* What the guard and the resolver both ask of sockets and their addresses. */
#pragma once

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>

/* The port is at the same place in either family. */
union inet_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static inline bool is_inet(int family)
{
    return family == AF_INET || family == AF_INET6;
}

/* An option of SOL_SOCKET that is an int, or a negative errno. */
static inline int socket_option(int socket, int name)
{
    int value = 0;
    socklen_t len = sizeof value;
    return getsockopt(socket, SOL_SOCKET, name, &value, &len) < 0 ? -errno : value;
}
