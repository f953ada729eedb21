#include "inside/resolver/capture.h"

#include "inside/inet.h"
#include "lib/base/lock.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/net/redirect.h"
#include "lib/net/standin.h"
#include "lib/protocol/event.h"

/* A steered socket is connected to the loopback address FIRST_ROUTE + n, where routes[n] is what
 * it asked for. Both ends can look that up, so nothing is kept for each connection. When all routes
 * are in use the oldest is given away. */
static const uint32_t FIRST_ROUTE = 127U << 24 | 254U << 16;
enum {
    MOST_ROUTES = 4096,
    MOST_REFUSED_NAMES = 4096,
    SSH_PORT = 22,
};

struct route {
    enum host_kind kind;
    uint16_t port;
    uint8_t address[16];
};

struct alias {
    struct host address;
    struct host name;
};

struct capture {
    pthread_mutex_t lock;
    const struct policy *policy;
    int events;
    bool ipv6;
    uint16_t port;
    struct standins standins;
    struct host last_refused;
    json_t *reported; /* the refused names that have resolved; NULL if none may */
    size_t routes_made;
    struct route *routes;
    size_t alias_count;
    struct alias *aliases;
};

struct capture *capture_new(const struct policy *policy, int events, bool ipv6)
{
    struct capture *capture = xmalloc(sizeof *capture);
    *capture = (struct capture){
        .lock = PTHREAD_MUTEX_INITIALIZER, .policy = policy, .events = events, .ipv6 = ipv6};
    return capture;
}

void capture_free(struct capture *capture)
{
    standins_free(&capture->standins);
    json_decref(capture->reported);
    free(capture->routes);
    free(capture->aliases);
    free(capture);
}

void capture_explain_refusals(struct capture *capture)
{
    capture->reported = json_object();
}

void capture_set_policy(struct capture *capture, const struct policy *policy)
{
    hold_lock(&capture->lock);
    capture->policy = policy;
    capture->last_refused = (struct host){0};
    (void)json_object_clear(capture->reported);
}

void capture_set_port(struct capture *capture, uint16_t port)
{
    capture->port = port;
}

void capture_add_alias(struct capture *capture, const struct host *address, const struct host *name)
{
    hold_lock(&capture->lock);
    (void)array_add(capture->aliases, capture->alias_count, (struct alias){*address, *name});
}

void capture_expect(struct capture *capture, const struct host *name)
{
    struct host address;
    hold_lock(&capture->lock);
    /* If there are too many, a lookup of it reports that. */
    (void)!standin_for(&capture->standins, name, HOST_IPV4, &address);
}

static void restore_alias(const struct capture *capture, struct stream_request *request)
{
    for (size_t i = 0; i < capture->alias_count; i++) {
        const struct alias *alias = &capture->aliases[i];
        if (host_equal(&alias->address, &request->host) &&
            verdict_connect(capture->policy, &alias->address, request->port).outcome !=
                OUTCOME_ALLOW &&
            verdict_connect(capture->policy, &alias->name, request->port).outcome ==
                OUTCOME_ALLOW) {
            request->host = alias->name;
            request->by_alias = true;
        }
    }
}

/* The clients of databases and the like understand a refused connect() best. Any program may try an
 * address, to see if it is there. */
static bool may_be_http(const struct host *host, uint16_t port)
{
    static const uint16_t others[] = {1433, 1521, 1883, 2222, 3306,  5432,
                                      5672, 6379, 9092, 9418, 11211, 27017};
    for_each_in (other, others) {
        if (port == *other)
            return false;
    }
    return port == 80 || port == 443 || port == 8080 || port == 8443 ||
           (host->kind == HOST_NAME && port >= IPPORT_RESERVED);
}

/* A host that must be asked about passes here; the gateway holds the connection. */
static bool admit(struct capture *capture, const struct host *host, uint16_t port)
{
    struct verdict verdict = verdict_connect(capture->policy, host, port);
    if (verdict.outcome != OUTCOME_DENY || (capture->reported && may_be_http(host, port)))
        return true;
    autofree char *target = host_format(host, port);
    if (port == SSH_PORT && verdict.remedy == KEY_ALLOW_HOST && capture->reported)
        verdict.remedy = KEY_SSH;
    if (port == 0 || port == SSH_PORT || !set_has(capture->reported, host->text))
        event_send(capture->events, event_verdict("connect", target, &verdict));
    return false;
}

/* Names with no dot, or in .invalid, are looked up to see that they do not exist. */
static bool resolves_though_refused(struct capture *capture, const struct host *name)
{
    return set_has(capture->reported, name->text) ||
           (strchr(name->text, '.') && !ends_with(name->text, ".invalid") &&
            json_object_size(capture->reported) < MOST_REFUSED_NAMES &&
            set_add(capture->reported, name->text));
}

static bool is_local_name(const struct host *name)
{
    return streq(name->text, "localhost") || ends_with(name->text, ".localhost");
}

static enum dns_code look_up(struct capture *capture, const struct dns_query *query,
                             struct host *address)
{
    struct host name;
    struct error err;
    if (host_parse(query->name, strlen(query->name), &name, &err) < 0 || name.kind != HOST_NAME)
        return DNS_NO_SUCH_NAME;
    bool six = query->type == DNS_AAAA;
    /* Other record types are no attempt to connect, so their refusal is not reported. */
    if (query->type != DNS_A && !six) {
        bool denied = verdict_connect(capture->policy, &name, 0).outcome == OUTCOME_DENY;
        return denied ? DNS_NO_SUCH_NAME : DNS_OK;
    }
    /* Clients ask for both families at once, which is one attempt. */
    if ((six && host_equal(&name, &capture->last_refused)) ||
        (!is_local_name(&name) && !admit(capture, &name, 0))) {
        capture->last_refused = name;
        if (!resolves_though_refused(capture, &name))
            return DNS_NO_SUCH_NAME;
    }
    if (six && !capture->ipv6)
        return DNS_OK;
    if (is_local_name(&name)) {
        const char *loopback = six ? "::1" : "127.0.0.1";
        return host_parse(loopback, strlen(loopback), address, &err) < 0 ? DNS_SERVER_FAILURE
                                                                         : DNS_OK;
    }
    if (standin_for(&capture->standins, &name, six ? HOST_IPV6 : HOST_IPV4, address))
        return DNS_OK;
    event_send(capture->events, event_failure("connect", name.text, SAY(TOO_MANY_NAMES)));
    return DNS_SERVER_FAILURE;
}

bool capture_resolve(struct capture *capture, const struct dns_query *query, struct buf *reply)
{
    struct host address = {.kind = HOST_NAME};
    enum dns_code code = query->fault;
    hold_lock(&capture->lock);
    if (code == DNS_OK && dns_may_forward(capture->policy, query->name, query->type))
        return false;
    if (code == DNS_OK)
        code = look_up(capture, query, &address);
    size_t len = address.kind == HOST_IPV4 ? 4 : address.kind == HOST_IPV6 ? 16 : 0;
    dns_write_reply(query, code, address.address, len, reply);
    return true;
}

static bool is_inside(const struct host *address)
{
    struct host own;
    standin_own(address->kind, &own);
    if (host_equal(address, &own))
        return true;
    if (address->kind == HOST_IPV4)
        return address->address[0] == IN_LOOPBACKNET || streq(address->text, "0.0.0.0");
    return streq_any(address->text, "::1", "::");
}

static size_t route_count(const struct capture *capture)
{
    return capture->routes_made < MOST_ROUTES ? capture->routes_made : MOST_ROUTES;
}

static uint32_t route_to(struct capture *capture, const struct host *address, uint16_t port)
{
    hold_lock(&capture->lock);
    struct route wanted = {.kind = address->kind, .port = port};
    memcpy(wanted.address, address->address, address->kind == HOST_IPV4 ? 4 : 16);
    for (size_t i = 0; i < route_count(capture); i++) {
        const struct route *route = &capture->routes[i];
        if (route->port == port && route->kind == wanted.kind &&
            memcmp(route->address, wanted.address, sizeof wanted.address) == 0)
            return (uint32_t)i;
    }
    if (capture->routes_made < MOST_ROUTES)
        capture->routes = array_grow(capture->routes, capture->routes_made, sizeof wanted);
    size_t index = capture->routes_made++ % MOST_ROUTES;
    capture->routes[index] = wanted;
    return (uint32_t)index;
}

/* Keeps the family of *out, with a mapped address if need be. */
static socklen_t store_address(const struct route *route, struct sockaddr_storage *out)
{
    struct host host = {.kind = out->ss_family == AF_INET6 ? HOST_IPV6 : HOST_IPV4};
    if (host.kind == HOST_IPV6 && route->kind == HOST_IPV4) {
        host.address[10] = host.address[11] = 0xff;
        memcpy(host.address + 12, route->address, 4);
    } else {
        memcpy(host.address, route->address, sizeof host.address);
    }
    return host_to_sockaddr(&host, route->port, out);
}

static void steer(struct capture *capture, int socket, const struct host *asked, uint16_t port,
                  struct sockaddr_storage *address, socklen_t *len)
{
    uint32_t number = htonl(FIRST_ROUTE + route_to(capture, asked, port));
    if (address->ss_family == AF_INET6)
        (void)setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    struct route steered = {.kind = HOST_IPV4, .port = capture->port};
    memcpy(steered.address, &number, sizeof number);
    *len = store_address(&steered, address);
}

bool capture_is_inside(const struct sockaddr *address)
{
    struct host host;
    host_from_sockaddr(address, &host, &(uint16_t){0});
    return is_inside(&host);
}

void capture_steer_inside(struct capture *capture, int socket, struct sockaddr_storage *address,
                          socklen_t *len)
{
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr((struct sockaddr *)address, &host, &port);
    host_from_bytes((const uint8_t[]){IN_LOOPBACKNET, 0, 0, 1}, 4, &host);
    steer(capture, socket, &host, port, address, len);
}

int capture_connect(struct capture *capture, int socket, struct sockaddr_storage *address,
                    socklen_t *len, struct stream_request *meant)
{
    bool six = address->ss_family == AF_INET6;
    size_t shortest =
        six ? offsetof(struct sockaddr_in6, sin6_scope_id) : sizeof(struct sockaddr_in);
    if (!is_inet(address->ss_family) || *len < shortest)
        return 0;
    struct host asked;
    uint16_t port = 0;
    host_from_sockaddr((struct sockaddr *)address, &asked, &port);
    if (port == 0 || is_inside(&asked) || socket_option(socket, SO_TYPE) != SOCK_STREAM ||
        socket_option(socket, SO_DOMAIN) != address->ss_family)
        return 0;

    memset(meant, 0, sizeof *meant);
    meant->kind = STREAM_HOST;
    meant->host = asked;
    meant->port = port;
    (void)pthread_mutex_lock(&capture->lock);
    standin_restore(&capture->standins, &meant->host);
    bool admitted = admit(capture, &meant->host, port);
    (void)pthread_mutex_unlock(&capture->lock);
    if (!admitted)
        return -EACCES;
    steer(capture, socket, &asked, port, address, len);
    return 1;
}

static bool find_route(struct capture *capture, const struct sockaddr_storage *address,
                       struct route *route)
{
    if (!is_inet(address->ss_family))
        return false;
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr((const struct sockaddr *)address, &host, &port);
    uint32_t number = 0;
    memcpy(&number, host.address, sizeof number);
    uint32_t index = ntohl(number) - FIRST_ROUTE;
    hold_lock(&capture->lock);
    if (host.kind != HOST_IPV4 || index >= route_count(capture))
        return false;
    *route = capture->routes[index];
    return true;
}

bool capture_original_peer(struct capture *capture, struct sockaddr_storage *address)
{
    struct route route;
    if (!find_route(capture, address, &route) ||
        (route.kind == HOST_IPV6 && address->ss_family != AF_INET6))
        return false;
    (void)store_address(&route, address);
    return true;
}

bool capture_destination(struct capture *capture, int socket, struct stream_request *request)
{
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    struct route route;
    if (getsockname(socket, (struct sockaddr *)&address, &len) < 0)
        return false;
    if (find_route(capture, &address, &route)) {
        address.ss_family = AF_INET6;
        (void)store_address(&route, &address);
    } else if (!redirect_destination(socket, &address)) {
        return false;
    }
    memset(request, 0, sizeof *request);
    request->kind = STREAM_HOST;
    host_from_sockaddr((struct sockaddr *)&address, &request->host, &request->port);
    if (is_inside(&request->host)) {
        request->kind = STREAM_HOST_PORT;
        return true;
    }
    hold_lock(&capture->lock);
    standin_restore(&capture->standins, &request->host);
    restore_alias(capture, request);
    request->is_reported = set_has(capture->reported, request->host.text);
    return true;
}
