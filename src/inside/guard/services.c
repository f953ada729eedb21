#include "inside/guard/services.h"

#include "lib/protocol/service.h"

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

bool services_connect(struct call *call, int socket, const struct peer *peer, long *result)
{
    const char *path = peer_path(peer);
    if (!path || (!streq(path, SSH_AGENT_PATH) && !streq(path, REQUESTS_PATH)))
        return false;
    *result = call_is_live(call) ? connect_through(call, socket,
                                                   streq(path, REQUESTS_PATH) ? SERVICE_REQUEST
                                                                              : SERVICE_SSH_AGENT)
                                 : -ESRCH;
    return true;
}
