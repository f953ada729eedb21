#include "gateway/core/service.h"

#include "gateway/core/client_user.h"
#include "gateway/core/decider.h"
#include "gateway/core/limit.h"
#include "gateway/core/proxy.h"
#include "gateway/core/route.h"
#include "gateway/core/sock.h"
#include "gateway/secrets/encode.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <strings.h>

enum {
    MOST_AT_ONCE = 32,
    PAUSE_MS = 50,
    STATUS_OK = 200,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
};

struct listener {
    SLIST_ENTRY(listener) link;
    struct gateway *gateway;
    int fd;
    uint16_t port; /* 0 for a Unix socket */
    enum proxy_access access;
    struct event_watch watch;
};

struct document {
    char *path;
    struct buf content;
};

struct service {
    char *token;
    int socket_owners; /* from client_user_open() */
    SLIST_HEAD(, listener) listeners;
    struct document *documents;
    size_t document_count;
};

/* Root passes, as it does at a Unix socket of mode 600: it can read the secrets anyway. */
bool service_is_own_user(const struct conn *conn, struct refusal *refusal)
{
    struct gateway *gateway = conn->gateway;
    uid_t user = 0;
    bool known = client_user_find(gateway->service->socket_owners, conn->client, &user) == 0;
    if (known && (user == geteuid() || user == 0))
        return true;
    autofree char *reason =
        known ? xasprintf("the client belongs to user %u, and the proxy serves only its own", user)
              : xasprintf("the kernel does not say which user the client belongs to (%s)",
                          strerror(errno));
    const struct verdict verdict = {
        .reason = reason, .hint = "to serve others, start the proxy with a token or --any-user"};
    *refusal = refusal_deny(gateway, REFUSAL_RULE, "connect", "the proxy", &verdict);
    return false;
}

static void accept_clients(void *arg);

static void await_clients(void *arg)
{
    struct listener *listener = arg;
    watch_start(&listener->watch, listener->gateway, listener->fd, EV_READ | EV_PERSIST,
                accept_clients, listener);
}

static void accept_clients(void *arg)
{
    struct listener *listener = arg;
    struct gateway *gateway = listener->gateway;
    size_t extra = listener->access == PROXY_STATUS_ONLY ? MOST_FOR_STATUS : MOST_TO_REFUSE;
    for (int i = 0; i < MOST_AT_ONCE; i++) {
        bool full = gateway->open_connections >= gateway->most_connections + extra;
        int client = full ? -1 : accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0) {
            /* Clients that cannot be taken on wait in the backlog, which stays readable. */
            if (full || (errno != EAGAIN && errno != ECONNABORTED))
                timer_start(&listener->watch, gateway, PAUSE_MS, await_clients, listener);
            return;
        }
        struct conn *conn = conn_new(gateway, client);
        conn->authorised = listener->access == PROXY_BY_TOKEN && !gateway->service->token;
        proxy_serve(conn, listener->access);
    }
}

static void add_listener(struct gateway *gateway, int fd, bool is_status, bool own_user_only)
{
    struct listener *listener = xmalloc(sizeof *listener);
    *listener = (struct listener){.gateway = gateway, .fd = fd};
    struct sockaddr_storage address = {0};
    struct host host;
    if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
        (address.ss_family == AF_INET || address.ss_family == AF_INET6))
        host_from_sockaddr((struct sockaddr *)&address, &host, &listener->port);
    if (is_status)
        listener->access = PROXY_STATUS_ONLY;
    else /* At a Unix socket, its mode decides which users connect. */
        listener->access = own_user_only && listener->port != 0 ? PROXY_OWN_USER : PROXY_BY_TOKEN;
    sock_adopt(fd);
    await_clients(listener);
    SLIST_INSERT_HEAD(&gateway->service->listeners, listener, link);
}

static int add_document(struct service *service, const char *path, int fd, struct error *err)
{
    struct document *document = array_add(service->documents, service->document_count,
                                          (struct document){.path = xstrdup(path)});
    if (read_all(fd, MSG_MOST_BYTES, &document->content) < 0)
        return fail_errno(err, "cannot read the document %s", path);
    return 0;
}

int service_check_routes(const struct gateway *gateway, const struct rules *rules,
                         struct error *err)
{
    struct listener *each = gateway->service ? SLIST_FIRST(&gateway->service->listeners) : NULL;
    for (; each; each = SLIST_NEXT(each, link)) {
        if (each->port != 0 && routes_use_local_port(rules->routes, each->port)) {
            error_set(err, 0, "the upstream proxy on port %u is this proxy itself", each->port);
            return fail_with_fix(err, "start it without HTTP_PROXY, HTTPS_PROXY and ALL_PROXY");
        }
    }
    return 0;
}

int service_add(struct gateway *gateway, struct msg *msg, struct error *err)
{
    autojson json_t *order = msg_json(msg);
    const char *serve = "";
    const char *token = NULL;
    const char *path = NULL;
    (void)json_unpack(order, "{s:s, s?s, s?s}", "serve", &serve, "token", &token, "path", &path);
    bool started = gateway->service && gateway->rules;
    if (streq(serve, "alone") && !gateway->service && !gateway->rules) {
        gateway->service = xcalloc(1, sizeof *gateway->service);
        gateway->service->token = token ? xstrdup(token) : NULL;
        gateway->service->socket_owners = client_user_open();
        return 0;
    }
    if (started && streq(serve, "document") && path && msg->fd_count == 1)
        return add_document(gateway->service, path, msg->fds[0], err);
    if (started && streq_any(serve, "proxy", "status") && msg->fd_count == 1) {
        add_listener(gateway, steal_fd(&msg->fds[0]), streq(serve, "status"),
                     json_is_true(json_object_get(order, "ownUserOnly")));
        return service_check_routes(gateway, gateway->rules, err);
    }
    if (started && streq(serve, "decider") && !gateway->decider && msg->fd_count == 2) {
        decider_open(gateway, steal_fd(&msg->fds[0]), steal_fd(&msg->fds[1]),
                     json_is_true(json_object_get(order, "plaintext")));
        return 0;
    }
    return fail(err, "the gateway was asked to serve something it does not know");
}

bool service_is_token(const struct gateway *gateway, struct cursor shown)
{
    const char *token = gateway->service ? gateway->service->token : NULL;
    return token && shown.left == strlen(token) && CRYPTO_memcmp(shown.at, token, shown.left) == 0;
}

bool service_is_authorization(const struct gateway *gateway, const char *value)
{
    size_t scheme_len = strcspn(value, " ");
    const char *rest = value + scheme_len + strspn(value + scheme_len, " ");
    size_t len = strlen(rest);
    if (strncasecmp(value, "Bearer ", scheme_len + 1) == 0)
        return service_is_token(gateway, cursor_over(rest, len));
    autowipe struct buf decoded = {0};
    if (strncasecmp(value, "Basic ", scheme_len + 1) != 0 ||
        !decode_base64(&decoded, cursor_over(rest, len)))
        return false;
    struct cursor password = bytes_of_buf(&decoded);
    struct cursor user;
    return cursor_until(&password, ':', &user) &&
           service_is_token(gateway, password.left > 0 ? password : user);
}

/* In Prometheus's text format. They name no host and no client. */
static void write_metrics(const struct gateway *gateway, struct buf *out)
{
    const struct counters *counters = &gateway->counters;
    const struct {
        const char *name;
        uint64_t value;
        const char *help;
    } metrics[] = {
        {"open_connections", gateway->open_connections, "Client connections that are open."},
        {"max_connections", gateway->most_connections, "The limit on open connections."},
        {"connections_total", counters->connections, "Client connections that were accepted."},
        {"requests_total", counters->requests, "HTTP requests that were read."},
        {"refusals_total", counters->refusals, "Connections and requests that were refused."},
        {"failures_total", counters->failures, "Allowed ones that failed or hit a limit."},
        {"tunnel_sent_bytes_total", counters->bytes_up, "Bytes from clients, in tunnels."},
        {"tunnel_received_bytes_total", counters->bytes_down, "Bytes to clients, in tunnels."},
        {"reloads_total", counters->reloads, "Policies that replaced an earlier one."},
        {"events_lost_total", counters->events_lost, "Events that could not be recorded."},
    };
    for_each_in (metric, metrics) {
        const char *name = metric->name;
        buf_printf(out, "# HELP bawn_proxy_%s %s\n", name, metric->help);
        buf_printf(out, "# TYPE bawn_proxy_%s %s\n", name,
                   ends_with(name, "_total") ? "counter" : "gauge");
        buf_printf(out, "bawn_proxy_%s %" PRIu64 "\n", name, metric->value);
    }
}

static int find_page(const struct conn *conn, const char *path, struct buf *body)
{
    const struct service *service = conn->gateway->service;
    if (streq(path, "/healthz")) {
        buf_add_text(body, "ok\n");
        return STATUS_OK;
    }
    if (service && !conn->gateway->decider && streq(path, "/metrics")) {
        write_metrics(conn->gateway, body);
        return STATUS_OK;
    }
    for (size_t i = service && conn->authorised ? service->document_count : 0; i > 0; i--) {
        const struct document *each = &service->documents[i - 1];
        if (streq(each->path, path)) {
            buf_add(body, buf_text(&each->content), each->content.len);
            return STATUS_OK;
        }
    }
    buf_add_text(body, "bawn: this is a proxy, and it has no such page of its own\n");
    return STATUS_NOT_FOUND;
}

struct http_response service_response(const struct conn *conn, const char *method,
                                      const char *target, struct buf *body)
{
    autofree char *path = xstrndup(target, strcspn(target, "?"));
    bool reads = streq_any(method, "GET", "HEAD");
    struct http_response head = {.status = reads ? find_page(conn, path, body) : STATUS_BAD_METHOD};
    http_fields_add(&head.fields, "Allow", "GET, HEAD");
    http_fields_add(&head.fields, "Content-Type",
                    streq(path, "/metrics") ? "text/plain; version=0.0.4" : "text/plain");
    http_set_content_length(&head.fields, (int64_t)body->len);
    return head;
}
