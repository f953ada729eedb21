#include "inside/resolver/probe.h"

#include "lib/base/mem.h"
#include "lib/base/thread.h"
#include "lib/protocol/msg.h"

#include <netinet/in.h>
#include <poll.h>

struct deferred {
    int streams;
    struct stream_request request;
    int probe;
    int listener; /* drops the client's SYN; once it is closed, the next one is refused */
    struct sockaddr_storage own;
    struct sockaddr_storage client;
};

int probe_start(int streams, const struct stream_request *request)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return -1;
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];
    if (msg_send_fds(streams, MSG_STREAM, request, sizeof *request, &theirs, 1) < 0)
        return -1;
    return steal_fd(&ours);
}

int probe_wait(int probe, int timeout_ms)
{
    int ready = poll(&(struct pollfd){.fd = probe, .events = POLLIN}, 1, timeout_ms);
    if (ready <= 0)
        return ready == 0 ? -EAGAIN : -errno;
    int code = 0;
    /* Without an answer the connection is tried, and meets whatever is wrong with the gateway. */
    return recv(probe, &code, sizeof code, MSG_DONTWAIT) == sizeof code && code > 0 ? -code : 0;
}

static int bind_shared(const struct sockaddr_storage *address)
{
    autoclose int fd = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
                   sizeof(struct timeval)) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof *address) < 0)
        return -1;
    return steal_fd(&fd);
}

/* Two sockets that connect to each other are joined at once (RFC 9293, simultaneous open), where
 * accepting would have to wait a second for the client's next SYN. */
static void complete(struct deferred *deferred)
{
    autoclose int ours = bind_shared(&deferred->own);
    if (ours >= 0 &&
        connect(ours, (struct sockaddr *)&deferred->client, sizeof deferred->client) == 0)
        (void)!msg_send_fds(deferred->streams, MSG_STREAM, &deferred->request,
                            sizeof deferred->request, &ours,
                            1); /* or the client sees its connection end */
}

static void *await_answer(void *argument)
{
    autofree struct deferred *deferred = argument;
    if (probe_wait(deferred->probe, -1) == 0)
        complete(deferred);
    close_fd(&deferred->probe);
    close_fd(&deferred->listener);
    return NULL;
}

/* One connection fills a queue of length 0, and Linux then drops every SYN. */
static int listen_silently(struct sockaddr_storage *address)
{
    ((struct sockaddr_in *)address)->sin_port = 0; /* at the same place in either family */
    autoclose int fd = bind_shared(address);
    autoclose int filler = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || listen(fd, 0) < 0 ||
        getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}) < 0 ||
        connect(filler, (struct sockaddr *)address, sizeof *address) < 0)
        return -1;
    return steal_fd(&fd);
}

bool probe_defer(int streams, const struct stream_request *request, int *probe, int client,
                 const struct sockaddr_storage *steered)
{
    struct deferred *deferred = xmalloc(sizeof *deferred);
    *deferred = (struct deferred){streams, *request, *probe, .own = *steered};
    deferred->listener = listen_silently(&deferred->own);
    bool begun = deferred->listener >= 0 &&
                 connect(client, (struct sockaddr *)&deferred->own, sizeof deferred->own) < 0 &&
                 errno == EINPROGRESS;
    if (begun) {
        (void)getsockname(client, (struct sockaddr *)&deferred->client,
                          &(socklen_t){sizeof deferred->client});
        *probe = -1;
        if (thread_start(await_answer, deferred) < 0)
            (void)await_answer(deferred);
        return true;
    }
    close_fd(&deferred->listener);
    free(deferred);
    return false;
}
