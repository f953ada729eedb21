#include "gateway/core/resolver.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"
#include "lib/net/dns.h"
#include "lib/policy/loopback.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <stdio.h>

enum name_state {
    NAME_QUEUED,
    NAME_RUNNING, /* `found` belongs to the thread */
    NAME_KNOWN,
};

/* One question, shared by all who ask it while it is open or cached. */
struct name {
    TAILQ_ENTRY(name) link;
    struct resolver *resolver;
    struct host host;
    enum name_state state;
    pthread_t thread;
    struct addresses found;
    int64_t expires;
    TAILQ_HEAD(, lookup) waiters;
};

struct resolver {
    TAILQ_HEAD(, name) names; /* oldest first */
    size_t count;
    size_t running;
    int finished[2]; /* a pipe, on which each thread writes its struct name * */
    struct event_watch watch;
};

static bool is_internet(const struct sockaddr *address)
{
    return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

/* Neither family may fill the list, or the other could not be fallen back on. */
static void add_address(struct addresses *found, const struct sockaddr *address)
{
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr(address, &host, &port);
    size_t of_family = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (host_equal(&found->items[i].host, &host))
            return;
        of_family += found->items[i].host.kind == host.kind;
    }
    if (of_family < MOST_ADDRESSES / 2)
        found->items[found->count++] = (struct address){.host = host};
}

static void set_problem(struct addresses *found, const char *problem)
{
    found->count = 0;
    (void)snprintf(found->problem, sizeof found->problem, "%s", problem);
}

static void mark_own(struct addresses *found)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0) {
        set_problem(found, "this machine's own addresses cannot be listed");
        return;
    }
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        if (!is_internet(each->ifa_addr))
            continue;
        struct host own;
        uint16_t port = 0;
        host_from_sockaddr(each->ifa_addr, &own, &port);
        for (size_t i = 0; i < found->count; i++)
            found->items[i].own |= host_equal(&found->items[i].host, &own);
    }
    freeifaddrs(interfaces);
}

static void add_results(const char *text, int flags, struct addresses *found)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
    struct addrinfo *results = NULL;
    int status = getaddrinfo(text, NULL, &hints, &results);
    if (status != 0) {
        set_problem(found, status == EAI_SYSTEM ? strerror(errno) : gai_strerror(status));
        return;
    }
    for (const struct addrinfo *each = results; each; each = each->ai_next)
        if (is_internet(each->ai_addr))
            add_address(found, each->ai_addr);
    freeaddrinfo(results);
}

static void *resolve(void *arg)
{
    struct name *name = arg;
    if (name->host.kind == HOST_NAME && host_is_loopback(&name->host)) {
        add_results("127.0.0.1", AI_NUMERICHOST, &name->found);
        add_results("::1", AI_NUMERICHOST, &name->found);
    } else {
        add_results(name->host.text, name->host.kind == HOST_NAME ? 0 : AI_NUMERICHOST,
                    &name->found);
    }
    if (name->found.count > 0)
        mark_own(&name->found);
    /* The pipe has room for far more pointers than there are threads. */
    if (write_all(name->resolver->finished[1], (const void *)&arg, sizeof arg) < 0)
        _exit(EXIT_BAWN);
    return NULL;
}

static void name_learnt(struct name *name)
{
    name->state = NAME_KNOWN;
    name->expires = name->found.count > 0 ? now_ms() + NAME_CACHE_MS : 0;
    for (struct lookup *each = TAILQ_FIRST(&name->waiters); each; each = TAILQ_NEXT(each, link))
        watch_add(each->done, AT_ONCE);
}

/* Starts the threads that there is room for, and forgets what is stale or unwanted. */
static void tend(struct resolver *resolver)
{
    int64_t now = now_ms();
    for (struct name *name = TAILQ_FIRST(&resolver->names), *next; name; name = next) {
        next = TAILQ_NEXT(name, link);
        bool stale = name->expires <= now || resolver->count > MOST_CACHED_NAMES;
        if (name->state != NAME_RUNNING && TAILQ_EMPTY(&name->waiters) && stale) {
            TAILQ_REMOVE(&resolver->names, name, link);
            resolver->count--;
            free(name);
        } else if (name->state == NAME_QUEUED && resolver->running < MOST_RESOLVER_THREADS) {
            name->state = NAME_RUNNING;
            if (thread_start_small(&name->thread, resolve, name) == 0) {
                resolver->running++;
            } else {
                set_problem(&name->found, "no thread can be started for the resolver");
                name_learnt(name);
            }
        }
    }
}

static void on_finished(void *arg)
{
    struct resolver *resolver = arg;
    void *finished = NULL;
    if (read(resolver->finished[0], (void *)&finished, sizeof finished) != sizeof finished)
        return;
    struct name *name = finished;
    (void)pthread_join(name->thread, NULL);
    resolver->running--;
    name_learnt(name);
    tend(resolver);
}

int resolver_open(struct gateway *gateway, struct error *err)
{
    struct resolver *resolver = gateway->resolver = xcalloc(1, sizeof *resolver);
    TAILQ_INIT(&resolver->names);
    if (pipe2(resolver->finished, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "cannot make the resolver's pipe");
    watch_start(&resolver->watch, gateway, resolver->finished[0], EV_READ | EV_PERSIST, on_finished,
                resolver);
    return 0;
}

static struct name *name_for(struct resolver *resolver, const struct host *host)
{
    int64_t now = now_ms();
    struct name *name = TAILQ_FIRST(&resolver->names);
    for (; name; name = TAILQ_NEXT(name, link))
        if (host_equal(&name->host, host) && (name->state != NAME_KNOWN || name->expires > now))
            return name;
    name = xcalloc(1, sizeof *name);
    name->resolver = resolver;
    name->host = *host;
    TAILQ_INIT(&name->waiters);
    TAILQ_INSERT_TAIL(&resolver->names, name, link);
    resolver->count++;
    return name;
}

void lookup_start(struct lookup *lookup, struct gateway *gateway, const struct host *host,
                  struct event_watch *done)
{
    *lookup = (struct lookup){.name = name_for(gateway->resolver, host), .done = done};
    TAILQ_INSERT_TAIL(&lookup->name->waiters, lookup, link);
    if (lookup->name->state == NAME_KNOWN)
        watch_add(done, AT_ONCE);
    else
        tend(gateway->resolver);
}

const struct addresses *lookup_result(const struct lookup *lookup)
{
    return &lookup->name->found;
}

void lookup_end(struct lookup *lookup)
{
    if (lookup->name)
        TAILQ_REMOVE(&lookup->name->waiters, lookup, link);
    lookup->name = NULL;
}

struct record_query {
    struct gateway *gateway;
    int client;
    char *name;
    uint16_t type;
};

static void query_free(struct record_query *query)
{
    query->gateway->record_lookups--;
    close_fd(&query->client);
    free(query->name);
    free(query);
}

static void *look_up_records(void *arg)
{
    struct record_query *query = arg;
    autofree uint8_t *reply = xmalloc(UINT16_MAX);
    int len = res_query(query->name, ns_c_in, query->type, reply, UINT16_MAX);
    if (len < 0 && h_errno == HOST_NOT_FOUND)
        reply[0] = DNS_NO_SUCH_NAME;
    else if (len < 0)
        reply[0] = h_errno == NO_DATA ? DNS_OK : DNS_SERVER_FAILURE;
    (void)send(query->client, reply, len < 0 ? 1 : (size_t)len, MSG_NOSIGNAL);
    query_free(query);
    return NULL;
}

void resolver_serve_records(struct conn *conn, const char *name, uint16_t type)
{
    struct record_query *query = xmalloc(sizeof *query);
    *query = (struct record_query){conn->gateway, steal_fd(&conn->client), xstrdup(name), type};
    if (conn->gateway->record_lookups++ >= MOST_RECORD_LOOKUPS ||
        !dns_may_forward(&conn->rules->policy, name, type) ||
        thread_start(look_up_records, query) < 0)
        query_free(query);
    conn_close(conn);
}
