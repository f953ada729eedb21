#include "inside/resolver/network.h"

#include "inside/inet.h"
#include "inside/resolver/name_server.h"
#include "lib/base/lock.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/confine/privilege.h"
#include "lib/net/listen.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/start.h"

#include <stdio.h>
#include <sys/epoll.h>

enum {
    PAUSE_WHEN_EXHAUSTED_US = 20000,
};

struct listener {
    int fd;
    enum {
        FOR_DNS_DATAGRAMS,
        FOR_DNS_STREAMS,
        FOR_STEERED,
        FOR_RELAYED,   /* each client is handed over as `request` */
        FOR_PUBLISHED, /* each is joined to the port of `request`, inside */
    } purpose;
    struct stream_request request;
};

struct network *network_new(const struct policy *policy, int events, int streams, bool ipv6)
{
    struct network *network = xmalloc(sizeof *network);
    *network = (struct network){.capture = capture_new(policy, events, ipv6),
                                .streams = streams,
                                .poller = epoll_create1(EPOLL_CLOEXEC),
                                .serving = PTHREAD_MUTEX_INITIALIZER,
                                .ipv6 = ipv6};
    return network;
}

struct capture *network_capture(struct network *network)
{
    return network->capture;
}

/* With `serving` held. */
static const struct stream_request *relay_on(const struct network *network, uint16_t port)
{
    for (size_t i = 0; i < network->relay_count; i++) {
        if (network->relays[i].port == port)
            return &network->relays[i].request;
    }
    return NULL;
}

bool network_relays(struct network *network, uint16_t port)
{
    hold_lock(&network->serving);
    return relay_on(network, port) != NULL;
}

static int watch(struct network *network, struct listener listener)
{
    if (listener.fd < 0)
        return -1;
    struct listener *kept = xmalloc(sizeof *kept);
    *kept = listener;
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = kept};
    if (epoll_ctl(network->poller, EPOLL_CTL_ADD, listener.fd, &interest) == 0)
        return 0;
    close_fd(&kept->fd);
    free(kept);
    return -1;
}

static bool hand_over(struct network *network, int client, const struct stream_request *request)
{
    return msg_send_fds(network->streams, MSG_STREAM, request, sizeof *request, &client, 1) == 0;
}

static bool take_steered(struct network *network, int *client)
{
    struct stream_request request;
    if ((network->loopback && !own_loopback_expects(network->loopback, *client)) ||
        !capture_destination(network->capture, *client, &request))
        return false;
    const struct stream_request *meant =
        request.kind == STREAM_HOST ? &request : relay_on(network, request.port);
    if (meant)
        return hand_over(network, *client, meant);
    if (request.port == DNS_PORT)
        name_server_adopt(network, steal_fd(client), SOCK_STREAM);
    return request.port == DNS_PORT;
}

/* Loopback answers within connect(), unless the server's queue is full; that is not waited for. */
static int connect_loopback(const struct own_loopback *own, enum host_kind kind, uint16_t port)
{
    struct host loopback = {.kind = kind};
    loopback.address[0] = kind == HOST_IPV4 ? IN_LOOPBACKNET : 0;
    loopback.address[kind == HOST_IPV4 ? 3 : 15] = 1;
    struct sockaddr_storage address;
    socklen_t len = host_to_sockaddr(&loopback, port, &address);
    autoclose int hold = own ? own_loopback_aim(own, &address, &len) : -1;
    if (own && hold < 0)
        return -1;
    autoclose int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, len) < 0 && errno != EINPROGRESS))
        return -1;
    return socket_option(fd, SO_ERROR) == 0 ? steal_fd(&fd) : -1;
}

int network_connect_inside(const struct own_loopback *own, uint16_t port)
{
    int server = connect_loopback(own, HOST_IPV4, port);
    return server >= 0 ? server : connect_loopback(own, HOST_IPV6, port);
}

/* Returns false to refuse the client. */
static bool take_client(struct network *network, const struct listener *listener, int *client)
{
    if (listener->purpose == FOR_STEERED)
        return take_steered(network, client);
    if (listener->purpose == FOR_RELAYED)
        return hand_over(network, *client, &listener->request);
    if (listener->purpose == FOR_DNS_STREAMS) {
        name_server_adopt(network, steal_fd(client), SOCK_STREAM);
        return true;
    }
    autoclose int server = network_connect_inside(network->loopback, listener->request.port);
    return server >= 0 &&
           msg_send_fds(network->streams, MSG_SPLICE, NULL, 0, (int[]){*client, server}, 2) == 0;
}

static void accept_client(struct network *network, const struct listener *listener)
{
    autoclose int client = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED)
        (void)usleep(PAUSE_WHEN_EXHAUSTED_US);
    /* A reset, so that the client does not take a refusal for an empty reply. */
    const struct linger at_once = {.l_onoff = 1};
    if (client >= 0 && !take_client(network, listener, &client))
        (void)setsockopt(client, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

static int add_resolver(struct network *network, struct error *err)
{
    int udp = listen_inet(SOCK_DGRAM, RESOLVER_ADDRESS, DNS_PORT);
    if (watch(network, (struct listener){udp, .purpose = FOR_DNS_DATAGRAMS}) < 0 ||
        watch(network, (struct listener){listen_inet(SOCK_STREAM, RESOLVER_ADDRESS, DNS_PORT),
                                         .purpose = FOR_DNS_STREAMS}) < 0)
        return fail_errno(err, "cannot start the resolver on %s port %u", RESOLVER_ADDRESS,
                          DNS_PORT);
    return 0;
}

/* `port` is 0 to have one chosen. */
static int add_steered(struct network *network, uint16_t port, struct error *err)
{
    int fd = listen_inet(SOCK_STREAM, network->ipv6 ? "::" : "0.0.0.0", port);
    if ((network->loopback && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0) ||
        watch(network, (struct listener){fd, .purpose = FOR_STEERED}) < 0)
        return fail_errno(err, "cannot listen for the sandbox's outward connections");
    capture_set_port(network->capture, listen_port(fd));
    return 0;
}

int network_adopt(struct network *network, int socket, struct error *err)
{
    bool is_datagram = socket_option(socket, SO_TYPE) == SOCK_DGRAM;
    struct listener listener = {socket, .purpose = is_datagram ? FOR_DNS_DATAGRAMS : FOR_STEERED};
    return watch(network, listener) < 0 ? fail_errno(err, "cannot serve a listener") : 0;
}

/* Listens on `port` of loopback and hands each connection over as `request`. */
static int add_relay(struct network *network, uint16_t port, const struct stream_request *request,
                     struct error *err)
{
    static const char *const loopbacks[] = {"127.0.0.1", "::1"};
    if (network->loopback) {
        hold_lock(&network->serving);
        if (!relay_on(network, port))
            (void)array_add(network->relays, network->relay_count,
                            (struct relayed_port){port, *request});
        return 0;
    }
    for (size_t i = 0; i < (network->ipv6 ? 2 : 1); i++) {
        int fd = listen_inet(SOCK_STREAM, loopbacks[i], port);
        /* A port that is in use was listed before. */
        if (watch(network, (struct listener){fd, FOR_RELAYED, *request}) < 0 && errno != EADDRINUSE)
            return fail_errno(err, "cannot relay port %u of the host", port);
    }
    return 0;
}

/* `--allow-host localhost:5432` can only mean the host's port, as loopback needs no rule. */
static bool names_host_port(const struct host_pattern *pattern)
{
    return pattern->port != 0 && pattern->kind != PATTERN_SUBDOMAINS &&
           streq_any(pattern->host.text, "localhost", "127.0.0.1", "::1");
}

int network_add_listed(struct network *network, const struct policy *policy, struct error *err)
{
    for_each_rule (rule, policy, KEY_ALLOW_HOST_PORT) {
        struct stream_request request = {.kind = STREAM_HOST_PORT, .port = (uint16_t)rule->number};
        if (add_relay(network, request.port, &request, err) < 0)
            return -1;
    }
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        struct stream_request request = {
            .kind = STREAM_HOST, .port = rule->host->port, .host = rule->host->host};
        if (names_host_port(rule->host) && add_relay(network, request.port, &request, err) < 0)
            return -1;
    }
    for_each_rule (rule, policy, KEY_ALLOW_SOCKET) {
        if (rule->text[0] != '@' || network->loopback)
            continue;
        struct listener listener = {
            listen_abstract(rule->text), FOR_RELAYED, {.kind = STREAM_ABSTRACT}};
        (void)snprintf(listener.request.host.text, sizeof listener.request.host.text, "%s",
                       rule->text);
        if (watch(network, listener) < 0 && errno != EADDRINUSE)
            return fail_errno(err, "cannot relay the socket %s", rule->text);
    }
    return 0;
}

int network_add_published(struct network *network, int listener, uint16_t port, struct error *err)
{
    if (watch(network, (struct listener){listener, FOR_PUBLISHED, {.port = port}}) < 0)
        return fail_errno(err, "cannot publish port %u", port);
    return 0;
}

struct network *network_open(const struct start *start, bool ipv6, struct error *err)
{
    const struct start_head *head = &start->head;
    struct network *network =
        network_new(&start->policy, head->descriptors.events, head->descriptors.streams, ipv6);
    const struct stream_request proxy = {.kind = STREAM_PROXY};
    if (start->plan.scratch)
        network->loopback = own_loopback_new();
    if (!start->policy.as_srt && (policy_is_guarded(&start->policy) || head->redirected))
        capture_explain_refusals(network->capture);
    if (network_add_listed(network, &start->policy, err) < 0 ||
        (!network->loopback && add_resolver(network, err) < 0) ||
        add_steered(network, head->redirected ? REDIRECT_PORT : 0, err) < 0 ||
        (head->proxy_ports && (add_relay(network, PROXY_HTTP_PORT, &proxy, err) < 0 ||
                               add_relay(network, PROXY_SOCKS_PORT, &proxy, err) < 0)))
        return NULL;
    for (size_t i = 0; i < start->published_count; i++) {
        const struct published *published = &start->published[i];
        if (network_add_published(network, published->listener, published->port, err) < 0)
            return NULL;
    }
    return network;
}

/* Returns how many listeners had a client. */
static int serve_ready(struct network *network, int timeout_ms)
{
    struct epoll_event ready[16];
    int count = epoll_wait(network->poller, ready, ARRAY_LEN(ready), timeout_ms);
    hold_lock(&network->serving);
    for (int i = 0; i < count; i++) {
        const struct listener *listener = ready[i].data.ptr;
        if (listener->purpose == FOR_DNS_DATAGRAMS)
            name_server_read(network, listener->fd);
        else
            accept_client(network, listener);
    }
    return count;
}

void network_serve(struct network *network)
{
    while (serve_ready(network, -1) >= 0 || errno == EINTR) {
    }
}

static void *serve_without_privilege(void *network)
{
    if (privilege_drop_held(&(struct error){0}) < 0)
        _exit(EXIT_BAWN);
    network_serve(network);
    return NULL;
}

int network_start_thread(struct network *network, struct error *err)
{
    pthread_t thread;
    if (thread_start_small(&thread, serve_without_privilege, network) < 0)
        return fail_errno(err, "cannot start the sandbox's network thread");
    return 0;
}

void network_flush(struct network *network)
{
    for (int round = 0; round < SOMAXCONN && serve_ready(network, 0) > 0; round++) {
    }
}
