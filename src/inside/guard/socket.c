/* bind, connect and getpeername. The guard acts on its own descriptor for the caller's socket. */
#include "inside/guard/socket.h"

#include "inside/guard/place.h"
#include "inside/guard/wait.h"
#include "inside/resolver/network.h"
#include "inside/resolver/probe.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/unix_address.h"
#include "lib/protocol/service.h"

#include <netinet/tcp.h>
#include <poll.h>

enum {
    /* A connect() that must not block waits this long, so that a near server's refusal is prompt.
     */
    BRIEF_WAIT_MS = 20,
};

struct connection {
    int socket;
    const struct peer *peer;
};

/* A socket remembers the path as it was spelled, so the guard binds the caller's own spelling from
 * where it began to resolve. Through /proc that would lead elsewhere, so it binds the name alone.
 */
static long bind_in_place(struct call *call, int socket, struct peer *peer, int start,
                          const struct place *place)
{
    if (place->by_process) {
        memcpy(peer->address.local.sun_path, place->name, strlen(place->name) + 1);
        start = place->directory;
    }
    struct stat status;
    if (call->guard->config.view && fstat(socket, &status) == 0)
        (void)fchmod(socket, status.st_mode & ~call->worker->umask);
    (void)pthread_mutex_lock(&call->guard->directory_lock);
    long result = call_result(fchdir(start) < 0 ? -1 : bind(socket, &peer->address.any, peer->len));
    (void)pthread_mutex_unlock(&call->guard->directory_lock);
    if (result < 0)
        return result;
    bound_add(&call->guard->bound, place_open_plain(place->directory, place->name, O_NOFOLLOW));
    return 0;
}

/* The kernel would not find the spelling where the view has it. A name that is absolute, and fits,
 * is what servers tell their clients. */
static int place_in_view(struct call *call, struct peer *peer, struct place *place)
{
    call->exclusive = true;
    int result = place_of_name(
        call, &(struct call_path){.directory = AT_FDCWD, .text = peer_path(peer)}, place);
    autofree char *directory = NULL;
    if (result < 0 || (result = place_kernel_path(call, place->directory, &directory)) < 0)
        return result;
    autofree char *real = path_join(directory, place->name);
    place->by_process = strlen(real) >= sizeof peer->address.local.sun_path;
    if (!place->by_process)
        peer->len = unix_address(real, &peer->address.local);
    return 0;
}

long socket_bind_path(struct call *call, int socket, struct peer *peer)
{
    autoplace struct place place = PLACE_INIT;
    /* Taken once: another thread can change the caller's directory at any time. */
    const char *path = peer_path(peer);
    autoclose int start =
        path[0] == '/' ? place_open_plain(AT_FDCWD, "/", 0) : caller_directory(call, AT_FDCWD);
    long result = start < 0 ? start : caller_adopt_umask(call);
    if (result == 0)
        result = call->guard->config.view ? place_in_view(call, peer, &place)
                                          : place_of_spelling(call, start, path, &place);
    if (result < 0)
        return result;
    if (place.mount != MOUNT_TREE || place.slash || place_is_dots(&place))
        return CALL_CONTINUE;
    struct file_op op = {.kind = WRITE_MKNOD, .target = place_end(&place)};
    if (!call_admit(call, &op, &result))
        return result == -EEXIST ? -EADDRINUSE : result;
    return bind_in_place(call, socket, peer, start, &place);
}

long serve_bind(struct call *call)
{
    /* Only a path needs the guard, and Landlock refuses any that appears later. */
    autopeer struct peer peer = PEER_INIT;
    if (peer_read(call, call->values[0], (int)call->values[1], &peer) < 0 || !peer_path(&peer))
        return CALL_CONTINUE;
    autoclose int socket = caller_descriptor(call, call->fd);
    if (socket < 0 || socket_option(socket, SO_DOMAIN) != AF_UNIX)
        return CALL_CONTINUE;
    return socket_bind_path(call, socket, &peer);
}

static long try_connect(void *argument)
{
    const struct connection *how = argument;
    return call_result(connect(how->socket, &how->peer->address.any, how->peer->len));
}

long socket_connect(struct call *call, int socket, const struct peer *peer)
{
    return wait_for_socket(call, socket, try_connect, &(struct connection){socket, peer});
}

/* The listener lasts only for this connection, and has a name that the kernel chose. */
static long connect_through(const struct call *call, int client, uint8_t service)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t len = sizeof address;
    autoclose int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &len) < 0 ||
        connect(client, (struct sockaddr *)&address, len) < 0)
        return -errno;
    autoclose int stream = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer = {0};
    if (getsockopt(stream, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.pid != getpid())
        return -ECONNREFUSED;
    return call_result(
        msg_send_fds(call->guard->config.events, MSG_SERVICE, &service, 1, &stream, 1));
}

bool socket_connect_service(struct call *call, int socket, const struct peer *peer, long *result)
{
    const char *path = peer_path(peer);
    if (!path || !streq_any(path, SSH_AGENT_PATH, REQUESTS_PATH))
        return false;
    uint8_t service = streq(path, REQUESTS_PATH) ? SERVICE_REQUEST : SERVICE_SSH_AGENT;
    *result = call_is_live(call) ? connect_through(call, socket, service) : -ESRCH;
    return true;
}

static long try_probe(void *argument)
{
    return probe_wait(*(const int *)argument, -1);
}

static bool is_unconnected(int socket)
{
    struct tcp_info info = {0};
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0 ||
           info.tcpi_state == TCP_CLOSE;
}

/* Returns 1 once the server has taken a connection, or what connect() must give instead. */
static long reach_server(struct call *call, int socket, const struct peer *peer,
                         const struct stream_request *meant)
{
    int streams = call->guard->config.network->streams;
    struct stream_request request = *meant;
    request.kind = STREAM_PROBE;
    call_unlock(call);
    autoclose int probe = is_unconnected(socket) ? probe_start(streams, &request) : -1;
    if (probe < 0)
        return 1;
    bool blocks = !(fcntl(socket, F_GETFL) & O_NONBLOCK);
    long result = blocks ? wait_for_socket(call, socket, try_probe, &probe)
                         : probe_wait(probe, BRIEF_WAIT_MS);
    if (result != -EAGAIN)
        return result < 0 ? result : 1;
    bool goes_on = blocks || probe_defer(streams, meant, &probe, socket, &peer->address.storage);
    return goes_on ? -EINPROGRESS : 1;
}

long socket_steer_outward(struct call *call, int socket, struct peer *peer)
{
    struct stream_request meant;
    int result = capture_connect(call->guard->config.network->capture, socket,
                                 &peer->address.storage, &peer->len, &meant);
    return result > 0 ? reach_server(call, socket, peer, &meant) : result;
}

/* Loopback answers at once. Polling leaves the error for the caller to collect. */
static bool was_refused(int socket, long result)
{
    struct pollfd entry = {.fd = socket};
    return result == -ECONNREFUSED ||
           (result == -EINPROGRESS && poll(&entry, 1, 0) > 0 && (entry.revents & POLLERR));
}

long serve_connect(struct call *call)
{
    autoclose int socket = caller_descriptor(call, call->fd);
    if (socket < 0)
        return socket;
    autopeer struct peer peer = PEER_INIT;
    long result = peer_read(call, call->values[0], (int)call->values[1], &peer);
    int domain = socket_option(socket, SO_DOMAIN);
    if (result < 0 || domain < 0)
        return result < 0 ? result : domain;
    if (socket_connect_service(call, socket, &peer, &result))
        return result;
    /* Each gives 1 if the guard must connect to the address, which may be a new one by then. */
    if (domain == AF_UNIX)
        result = peer_admit(call, &peer);
    else if (is_inet(domain))
        result = socket_steer_outward(call, socket, &peer);
    if (result < 0)
        return result;
    /* The guard makes connections to loopback itself, to see which are refused. */
    uint16_t port = result == 0 && is_inet(domain) ? peer_loopback_port(&peer) : 0;
    if (result == 0 && port == 0 && peer_kernel_guards(call))
        return CALL_CONTINUE;
    result = socket_connect(call, socket, &peer);
    if (port != 0 && was_refused(socket, result))
        peer_explain_port(call, port);
    /* What TCP says when the send timeout ends a connect. */
    return result == -EAGAIN && is_inet(domain) ? -EINPROGRESS : result;
}

long socket_store_address(const struct call *call, const struct sockaddr *address, socklen_t len)
{
    int room = 0;
    if (caller_fetch(call, call->values[1], &room, sizeof room) < 0 || room < 0)
        return CALL_CONTINUE;
    int result =
        caller_store(call, call->values[0], address, (socklen_t)room < len ? (size_t)room : len);
    return result < 0 ? result : caller_store(call, call->values[1], &len, sizeof len);
}

long serve_getpeername(struct call *call)
{
    autoclose int socket = caller_descriptor(call, call->fd);
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    if (socket < 0 || getpeername(socket, (struct sockaddr *)&address, &len) < 0 ||
        !capture_original_peer(call->guard->config.network->capture, &address))
        return CALL_CONTINUE;
    return socket_store_address(call, (struct sockaddr *)&address, len);
}
