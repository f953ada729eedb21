/* bind, listen and connect in the host's network namespace. The guard performs each on its own copy
 * of the socket (sockets.h), at an address that is the sandbox's (resolver/own_loopback.h). */
#include "inside/guard/socket.h"
#include "inside/resolver/name_server.h"
#include "inside/resolver/network.h"
#include "lib/base/hash.h"

#include <inttypes.h>
#include <stdio.h>

static struct own_loopback *loopback_of(const struct call *call)
{
    return call->guard->config.network->loopback;
}

static socklen_t length_of(const union inet_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->four : sizeof address->six;
}

/* Reads the call's address, which must be of the socket's family. */
static int begin(struct call *call, uint64_t address, int len, struct own_socket *socket,
                 struct peer *peer)
{
    int result = sockets_find(call, socket);
    if (result == 0)
        result = peer_read(call, address, len, peer);
    if (result == 0 && socket->inode && peer->address.any.sa_family != socket->family)
        return -EAFNOSUPPORT;
    if (result == 0 && is_inet(socket->family) &&
        peer->len < (socket->family == AF_INET ? sizeof(struct sockaddr_in)
                                               : offsetof(struct sockaddr_in6, sin6_scope_id)))
        return -EINVAL;
    return result < 0 || call_is_live(call) ? result : -ESRCH;
}

static uint16_t port_of(const struct peer *peer)
{
    return ntohs(peer->address.inet.four.sin_port);
}

/* Abstract names belong to the network namespace, so the sandbox's get a prefix. One that would
 * then be too long is known by its hash. */
static void make_name_own(const struct call *call, struct peer *peer)
{
    char *name = peer->address.local.sun_path;
    char own[sizeof peer->address.local.sun_path];
    size_t len = peer->len - PATH_AT;
    size_t used = 1 + (size_t)snprintf(own + 1, sizeof own - 1, "bawn-%016" PRIx64 "/",
                                       loopback_of(call)->id);
    own[0] = '\0';
    if (len >= used && memcmp(name, own, used) == 0)
        return;
    if (used + len <= sizeof own)
        memcpy(own + used, name, len);
    else
        len = (size_t)snprintf(own + used, sizeof own - used, "%" PRIx64,
                               hash_bytes(HASH_START, name, len));
    memcpy(name, own, used + len);
    peer->len = (socklen_t)(PATH_AT + used + len);
}

static long bind_inet(struct call *call, struct own_socket *socket, const struct peer *peer)
{
    socket->local = peer->address.inet;
    if (network_relays(call->guard->config.network, port_of(peer)))
        return -EADDRINUSE;
    int bound = own_loopback_bind(loopback_of(call), socket->copy, &peer->address.any);
    /* The guard may hold the last copy of a socket that was only bound to find a free port. */
    if (bound == -EADDRINUSE) {
        sockets_sweep(&call->guard->sockets);
        bound = own_loopback_bind(loopback_of(call), socket->copy, &peer->address.any);
    }
    if (bound < 0)
        return bound;
    socket->local.four.sin_port = htons((uint16_t)bound);
    sockets_update(call, socket, true);
    return 0;
}

static long refuse_datagrams(struct call *call, const struct peer *peer)
{
    static const struct verdict verdict = {.reason = SAY(NO_DATAGRAMS)};
    autofree char *target = xasprintf("UDP port %u", port_of(peer));
    guard_report(call->guard, "socket", peer_path(peer) ? peer_path(peer) : target, &verdict);
    return -EACCES;
}

long serve_view_bind(struct call *call)
{
    autosocket struct own_socket socket;
    autopeer struct peer peer = PEER_INIT;
    long result = begin(call, call->values[0], (int)call->values[1], &socket, &peer);
    if (result < 0 || socket.copy < 0)
        return result < 0 ? result : -EINVAL;
    if (socket.is_datagram)
        return is_inet(socket.family) && port_of(&peer) == 0 ? 0 : refuse_datagrams(call, &peer);
    if (is_inet(socket.family))
        return bind_inet(call, &socket, &peer);
    if (peer_path(&peer)) {
        result = socket_bind_path(call, socket.copy, &peer);
        return result == CALL_CONTINUE ? -EACCES : result;
    }
    if (peer_is_abstract(&peer))
        make_name_own(call, &peer);
    result = call_result(bind(socket.copy, &peer.address.any, peer.len));
    if (result == -EADDRINUSE) {
        sockets_sweep(&call->guard->sockets);
        result = call_result(bind(socket.copy, &peer.address.any, peer.len));
    }
    if (result == 0 && socket.family == AF_NETLINK)
        sockets_update(call, &socket, false);
    return result;
}

long serve_listen(struct call *call)
{
    autosocket struct own_socket socket;
    long result = sockets_find(call, &socket);
    if (result < 0 || socket.is_datagram)
        return result < 0 ? result : -EOPNOTSUPP;
    /* A second call would only change the backlog. */
    if (socket.copy < 0)
        return socket.inode && !socket.peer.any.sa_family ? 0 : -EINVAL;
    /* The kernel would bind it to every address. */
    struct peer anywhere = {.address.any.sa_family = (sa_family_t)socket.family};
    if (is_inet(socket.family) && !socket.local.any.sa_family &&
        (result = bind_inet(call, &socket, &anywhere)) < 0)
        return result;
    if (listen(socket.copy, (int)call->values[0]) < 0)
        return -errno;
    sockets_update(call, &socket, false);
    return 0;
}

/* A datagram socket serves for lookups and nothing else. Every server is the sandbox's resolver. */
static long aim_datagrams(struct call *call, struct own_socket *socket, const struct peer *peer)
{
    if (!is_inet(socket->family))
        return -ECONNREFUSED;
    if (port_of(peer) != DNS_PORT)
        return -ENETUNREACH;
    if (!socket->resolves)
        name_server_adopt(call->guard->config.network, steal_fd(&socket->copy), SOCK_SEQPACKET);
    call->guard->sockets.any_resolves = socket->resolves = true;
    socket->peer = peer->address.inet;
    sockets_update(call, socket, false);
    return 0;
}

/* For a Unix socket, or one of netlink, whose address passes as it is. */
static long connect_local(struct call *call, int socket, struct peer *peer)
{
    long result = 0;
    if (socket_connect_service(call, socket, peer, &result) ||
        (result = peer_admit(call, peer)) < 0)
        return result;
    /* bawn's own abstract sockets are no streams, so no rule can open them. */
    if (peer_is_abstract(peer) &&
        !(socket_option(socket, SO_TYPE) == SOCK_STREAM && peer_is_listed(call, peer)))
        make_name_own(call, peer);
    return socket_connect(call, socket, peer);
}

static long connect_inside(struct call *call, int socket, struct peer *peer)
{
    uint16_t port = peer_loopback_port(peer);
    autoclose int hold = own_loopback_aim(loopback_of(call), &peer->address.storage, &peer->len);
    (void)setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    long result = hold < 0 ? -ECONNREFUSED : socket_connect(call, socket, peer);
    int failure = result == -EINPROGRESS ? socket_option(socket, SO_ERROR) : 0;
    if (failure != 0) {
        /* This lets the socket connect again, as it could after a refusal. */
        (void)connect(socket, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
        result = -abs(failure);
    }
    if (result == -ECONNREFUSED && port != 0)
        peer_explain_port(call, port);
    return result;
}

static long connect_inet(struct call *call, int socket, struct peer *peer)
{
    struct network *network = call->guard->config.network;
    uint16_t port = port_of(peer);
    if (capture_is_inside(&peer->address.any) && !network_relays(network, port) && port != DNS_PORT)
        return connect_inside(call, socket, peer);
    long result = 1;
    if (port == DNS_PORT || capture_is_inside(&peer->address.any))
        capture_steer_inside(network->capture, socket, &peer->address.storage, &peer->len);
    else
        result = socket_steer_outward(call, socket, peer);
    if (result <= 0)
        return result < 0 ? result : -ENETUNREACH;
    own_loopback_begin_connecting(loopback_of(call));
    result = socket_connect(call, socket, peer);
    own_loopback_end_connecting(loopback_of(call), socket);
    return result;
}

long serve_view_connect(struct call *call)
{
    autosocket struct own_socket socket;
    autopeer struct peer peer = PEER_INIT;
    long result = begin(call, call->values[0], (int)call->values[1], &socket, &peer);
    if (result < 0)
        return result;
    if (socket.is_datagram)
        return aim_datagrams(call, &socket, &peer);
    if (socket.copy < 0)
        return socket.family == AF_NETLINK ? 0 : -EISCONN;
    socket.peer.any.sa_family = (sa_family_t)socket.family;
    if (is_inet(socket.family))
        socket.peer = peer.address.inet;
    result = is_inet(socket.family) ? connect_inet(call, socket.copy, &peer)
                                    : connect_local(call, socket.copy, &peer);
    result = result == -EAGAIN && is_inet(socket.family) ? -EINPROGRESS : result;
    if (result == 0 || result == -EINPROGRESS)
        sockets_update(call, &socket, false);
    return result;
}

/* The kernel ignores the address, or refuses it. */
long serve_view_sendto(struct call *call)
{
    autosocket struct own_socket socket;
    autopeer struct peer peer = PEER_INIT;
    if (begin(call, call->values[2], (int)call->values[3], &socket, &peer) < 0 ||
        !socket.is_datagram)
        return CALL_CONTINUE;
    long result = aim_datagrams(call, &socket, &peer);
    return result < 0 ? result : CALL_CONTINUE;
}

/* Programs insist on options that the stand-in for a UDP socket lacks. */
long serve_ip_option(struct call *call)
{
    autosocket struct own_socket socket;
    return sockets_find(call, &socket) == 0 && socket.is_datagram ? 0 : CALL_CONTINUE;
}

long serve_view_address(struct call *call)
{
    bool of_peer = call->number == SYS_getpeername;
    autosocket struct own_socket socket;
    if (sockets_find(call, &socket) < 0 || !is_inet(socket.family))
        return CALL_CONTINUE;
    union inet_address *address = of_peer ? &socket.peer : &socket.local;
    if (socket.is_datagram && !of_peer)
        address->four = (struct sockaddr_in){.sin_family = (sa_family_t)socket.family,
                                             .sin_port = htons(UINT16_MAX)};
    if (!address->any.sa_family)
        return socket.is_datagram ? -ENOTCONN : CALL_CONTINUE;
    return socket_store_address(call, &address->any, length_of(address));
}

/* Resolvers check who sent an answer. The kernel has no address for the other end of a pair, and so
 * leaves this one in place. */
static long name_sender(struct call *call, uint64_t address, socklen_t room)
{
    autosocket struct own_socket socket;
    if (sockets_find(call, &socket) == 0 && socket.resolves && address &&
        room >= length_of(&socket.peer))
        (void)!caller_store(call, address, &socket.peer, length_of(&socket.peer));
    return CALL_CONTINUE;
}

long serve_recvfrom(struct call *call)
{
    socklen_t room = 0;
    if (!call->guard->sockets.any_resolves ||
        caller_fetch(call, call->values[3], &room, sizeof room) < 0)
        return CALL_CONTINUE;
    return name_sender(call, call->values[2], room);
}

long serve_recvmsg(struct call *call)
{
    struct msghdr header;
    if (!call->guard->sockets.any_resolves ||
        caller_fetch(call, call->values[0], &header, sizeof header) < 0 || !header.msg_name)
        return CALL_CONTINUE;
    return name_sender(call, (uintptr_t)header.msg_name, header.msg_namelen);
}
