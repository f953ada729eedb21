#include "inside/resolver/network.h"

#include "inside/resolver/name_server.h"
#include "inside/resolver/own_loopback.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/net/listen.h"
#include "lib/protocol/msg.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>

enum {
    PAUSE_WHEN_EXHAUSTED_US = 20000,
};

struct listener {
    int fd;
    void (*ready)(struct network *network, const struct listener *listener);
    struct stream_request request;
};

struct network {
    struct capture *capture;
    struct name_server names;
    int streams;
    int poller;
    pthread_mutex_t serving; /* held from accepting a client to handing it over */
    bool ipv6;
    struct own_loopback *loopback;
    struct listener *relays; /* of a shared network; `fd` is the port */
    size_t relay_count;
};

struct network *network_new(const struct policy *policy, int events, int streams, bool ipv6)
{
    struct network *network = xmalloc(sizeof *network);
    *network = (struct network){.capture = capture_new(policy, events, ipv6),
                                .streams = streams,
                                .poller = epoll_create1(EPOLL_CLOEXEC),
                                .serving = PTHREAD_MUTEX_INITIALIZER,
                                .ipv6 = ipv6};
    network->names.capture = network->capture;
    network->names.streams = streams;
    return network;
}

struct capture *network_capture(struct network *network)
{
    return network->capture;
}

void network_share(struct network *network)
{
    network->loopback = own_loopback_new();
}

struct own_loopback *network_own_loopback(struct network *network)
{
    return network->loopback;
}

/* With `serving` held. */
static const struct stream_request *relay_on(const struct network *network, uint16_t port)
{
    for (size_t i = 0; i < network->relay_count; i++) {
        if (network->relays[i].fd == port)
            return &network->relays[i].request;
    }
    return NULL;
}

bool network_relays(struct network *network, uint16_t port)
{
    (void)pthread_mutex_lock(&network->serving);
    bool found = relay_on(network, port) != NULL;
    (void)pthread_mutex_unlock(&network->serving);
    return found;
}

void network_adopt_queries(struct network *network, int socket)
{
    name_server_adopt_packets(&network->names, socket);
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

static void answer_query(struct network *network, const struct listener *listener)
{
    name_server_read(&network->names, listener->fd);
}

static int accept_client(const struct listener *listener)
{
    int client = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED)
        (void)usleep(PAUSE_WHEN_EXHAUSTED_US);
    return client;
}

static void accept_queries(struct network *network, const struct listener *listener)
{
    int client = accept_client(listener);
    if (client >= 0)
        name_server_adopt(&network->names, client);
}

/* So that the client does not take a refusal for an empty reply. */
static void reset(int client)
{
    struct linger at_once = {.l_onoff = 1};
    (void)setsockopt(client, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

static void hand_over(struct network *network, int client, const struct stream_request *request)
{
    if (msg_send_fds(network->streams, MSG_STREAM, request, sizeof *request, &client, 1) < 0)
        reset(client);
}

static void accept_steered(struct network *network, const struct listener *listener)
{
    autoclose int client = accept_client(listener);
    struct stream_request request;
    if (client < 0)
        return;
    bool known = (!network->loopback || own_loopback_expects(network->loopback, client)) &&
                 capture_destination(network->capture, client, &request);
    if (known && request.kind == STREAM_HOST)
        hand_over(network, client, &request);
    else if (known && relay_on(network, request.port))
        hand_over(network, client, relay_on(network, request.port));
    else if (known && request.port == DNS_PORT)
        name_server_adopt(&network->names, steal_fd(&client));
    else
        reset(client);
}

static void accept_relayed(struct network *network, const struct listener *listener)
{
    autoclose int client = accept_client(listener);
    if (client >= 0)
        hand_over(network, client, &listener->request);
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
    int failure = 0;
    socklen_t failure_len = sizeof failure;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &failure_len) < 0 || failure != 0)
        return -1;
    return steal_fd(&fd);
}

static int connect_inside(const struct own_loopback *own, uint16_t port)
{
    int server = connect_loopback(own, HOST_IPV4, port);
    return server >= 0 ? server : connect_loopback(own, HOST_IPV6, port);
}

int network_connect_inside(uint16_t port)
{
    return connect_inside(NULL, port);
}

static void accept_published(struct network *network, const struct listener *listener)
{
    autoclose int client = accept_client(listener);
    if (client < 0)
        return;
    autoclose int server = connect_inside(network->loopback, listener->request.port);
    if (server < 0 ||
        msg_send_fds(network->streams, MSG_SPLICE, NULL, 0, (int[]){client, server}, 2) < 0)
        reset(client);
}

int network_add_resolver(struct network *network, const char *address, uint16_t port,
                         struct error *err)
{
    struct listener udp = {listen_inet(SOCK_DGRAM, address, port), .ready = answer_query};
    if (watch(network, udp) < 0 ||
        watch(network, (struct listener){listen_inet(SOCK_STREAM, address, port),
                                         .ready = accept_queries}) < 0)
        return fail_errno(err, "cannot start the resolver on %s port %u", address, port);
    return 0;
}

int network_add_steered(struct network *network, uint16_t *port, struct error *err)
{
    int fd = listen_inet(SOCK_STREAM, network->ipv6 ? "::" : "0.0.0.0", *port);
    if ((network->loopback && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0) ||
        watch(network, (struct listener){.fd = fd, .ready = accept_steered}) < 0)
        return fail_errno(err, "cannot listen for the sandbox's outward connections");
    *port = listen_port(fd);
    capture_set_port(network->capture, *port);
    return 0;
}

int network_adopt(struct network *network, int socket, struct error *err)
{
    int type = 0;
    socklen_t len = sizeof type;
    (void)getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &len);
    struct listener listener = {socket,
                                .ready = type == SOCK_DGRAM ? answer_query : accept_steered};
    return watch(network, listener) < 0 ? fail_errno(err, "cannot serve a listener") : 0;
}

int network_add_relay(struct network *network, uint16_t port, const struct stream_request *request,
                      struct error *err)
{
    static const char *const loopbacks[] = {"127.0.0.1", "::1"};
    if (network->loopback) {
        (void)pthread_mutex_lock(&network->serving);
        if (!relay_on(network, port)) {
            network->relays =
                array_grow(network->relays, network->relay_count, sizeof *network->relays);
            network->relays[network->relay_count++] = (struct listener){port, .request = *request};
        }
        (void)pthread_mutex_unlock(&network->serving);
        return 0;
    }
    for (size_t i = 0; i < (network->ipv6 ? 2 : 1); i++) {
        int fd = listen_inet(SOCK_STREAM, loopbacks[i], port);
        /* A port that is in use was listed before. */
        if (watch(network, (struct listener){fd, accept_relayed, *request}) < 0 &&
            errno != EADDRINUSE)
            return fail_errno(err, "cannot relay port %u of the host", port);
    }
    return 0;
}

/* `--allow-host localhost:5432` can only mean the host's port, as loopback needs no rule. */
static bool names_host_port(const struct host_pattern *pattern)
{
    const char *text = pattern->host.text;
    return pattern->port != 0 && pattern->kind != PATTERN_SUBDOMAINS &&
           (streq(text, "localhost") || streq(text, "127.0.0.1") || streq(text, "::1"));
}

int network_add_listed(struct network *network, const struct policy *policy, struct error *err)
{
    for_each_rule (rule, policy, KEY_ALLOW_HOST_PORT) {
        struct stream_request request = {.kind = STREAM_HOST_PORT, .port = (uint16_t)rule->number};
        if (network_add_relay(network, request.port, &request, err) < 0)
            return -1;
    }
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        struct stream_request request = {
            .kind = STREAM_HOST, .port = rule->host->port, .host = rule->host->host};
        if (names_host_port(rule->host) &&
            network_add_relay(network, request.port, &request, err) < 0)
            return -1;
    }
    for_each_rule (rule, policy, KEY_ALLOW_SOCKET) {
        if (rule->text[0] != '@' || network->loopback)
            continue;
        struct listener listener = {
            listen_abstract(rule->text), accept_relayed, {.kind = STREAM_ABSTRACT}};
        (void)snprintf(listener.request.host.text, sizeof listener.request.host.text, "%s",
                       rule->text);
        if (watch(network, listener) < 0 && errno != EADDRINUSE)
            return fail_errno(err, "cannot relay the socket %s", rule->text);
    }
    return 0;
}

int network_add_published(struct network *network, int listener, uint16_t port, struct error *err)
{
    if (watch(network, (struct listener){listener, accept_published, {.port = port}}) < 0)
        return fail_errno(err, "cannot publish port %u", port);
    return 0;
}

/* Returns how many listeners had a client. */
static int serve_ready(struct network *network, int timeout_ms)
{
    struct epoll_event ready[16];
    int count = epoll_wait(network->poller, ready, ARRAY_LEN(ready), timeout_ms);
    (void)pthread_mutex_lock(&network->serving);
    for (int i = 0; i < count; i++) {
        const struct listener *listener = ready[i].data.ptr;
        listener->ready(network, listener);
    }
    (void)pthread_mutex_unlock(&network->serving);
    return count;
}

void network_serve(struct network *network)
{
    while (serve_ready(network, -1) >= 0 || errno == EINTR) {
    }
}

void network_flush(struct network *network)
{
    for (int round = 0; round < SOMAXCONN && serve_ready(network, 0) > 0; round++) {
    }
}
