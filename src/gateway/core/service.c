#include "gateway/core/service.h"

#include "gateway/core/client_user.h"
#include "gateway/core/decider.h"
#include "gateway/core/limit.h"
#include "gateway/core/metrics.h"
#include "gateway/core/proxy.h"
#include "gateway/core/refusal.h"
#include "gateway/core/route.h"
#include "gateway/core/sock.h"
#include "gateway/http/h1_write.h"
#include "gateway/secrets/encode.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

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
    uint16_t port;
    bool is_status;
    bool own_user_only;
    struct event *ready;
    struct event *pause;
};

struct document {
    SLIST_ENTRY(document) link;
    char *path;
    struct buf content;
};

struct service {
    char *token;
    int socket_owners; /* from client_user_open() */
    SLIST_HEAD(, listener) listeners;
    SLIST_HEAD(, document) documents;
};

static void on_resume(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct listener *listener = arg;
    watch_add(listener->ready, -1);
}

/* Root passes, as it does at a Unix socket of mode 600: it can read the secrets anyway. */
static bool admit_user(struct conn *conn, struct refusal *refusal)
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
    refusal_deny(gateway, refusal, REFUSAL_RULE, "connect", "the proxy", &verdict);
    return false;
}

static void on_client(int fd, short what, void *arg)
{
    (void)what;
    struct listener *listener = arg;
    struct gateway *gateway = listener->gateway;
    size_t most =
        gateway->most_connections + (listener->is_status ? MOST_FOR_STATUS : MOST_TO_REFUSE);
    for (int i = 0; i < MOST_AT_ONCE; i++) {
        bool full = gateway->open_connections >= most;
        int client = full ? -1 : accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0) {
            /* Clients that cannot be taken on wait in the backlog, which stays readable. */
            if (full || (errno != EAGAIN && errno != ECONNABORTED)) {
                (void)event_del(listener->ready);
                watch_add(listener->pause, PAUSE_MS);
            }
            return;
        }
        struct conn *conn = conn_new(gateway, client);
        if (listener->is_status) {
            proxy_serve_status(conn);
        } else if (listener->own_user_only) {
            proxy_serve_if(conn, admit_user);
        } else {
            conn->authorised = !gateway->service->token;
            proxy_serve(conn);
        }
    }
}

static void add_listener(struct gateway *gateway, int fd, bool is_status, bool own_user_only)
{
    struct listener *listener = xmalloc(sizeof *listener);
    *listener = (struct listener){.gateway = gateway, .is_status = is_status};
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    struct host host;
    if (getsockname(fd, (struct sockaddr *)&address, &len) == 0 &&
        (address.ss_family == AF_INET || address.ss_family == AF_INET6))
        host_from_sockaddr((struct sockaddr *)&address, &host, &listener->port);
    /* At a Unix socket, its mode decides. */
    listener->own_user_only = own_user_only && listener->port != 0;
    sock_adopt(fd);
    listener->ready = watch_new(gateway, fd, EV_READ | EV_PERSIST, on_client, listener);
    listener->pause = watch_new(gateway, -1, 0, on_resume, listener);
    watch_add(listener->ready, -1);
    SLIST_INSERT_HEAD(&gateway->service->listeners, listener, link);
}

static int add_document(struct service *service, const char *path, int fd, struct error *err)
{
    struct document *document = xcalloc(1, sizeof *document);
    document->path = xstrdup(path);
    SLIST_INSERT_HEAD(&service->documents, document, link);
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
    if (started && (streq(serve, "proxy") || streq(serve, "status")) && msg->fd_count == 1) {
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

static int find_page(const struct conn *conn, const char *path, struct buf *body)
{
    const struct service *service = conn->gateway->service;
    if (streq(path, "/healthz")) {
        buf_add_text(body, "ok\n");
        return STATUS_OK;
    }
    if (service && !conn->gateway->decider && streq(path, "/metrics")) {
        metrics_write(conn->gateway, body);
        return STATUS_OK;
    }
    struct document *each = service && conn->authorised ? SLIST_FIRST(&service->documents) : NULL;
    for (; each; each = SLIST_NEXT(each, link)) {
        if (streq(each->path, path)) {
            buf_add(body, buf_text(&each->content), each->content.len);
            return STATUS_OK;
        }
    }
    buf_add_text(body, "bawn: this is a proxy, and it has no such page of its own\n");
    return STATUS_NOT_FOUND;
}

void service_answer(struct conn *conn, const char *method, const char *target)
{
    autofree char *path = xstrndup(target, strcspn(target, "?"));
    autobuf struct buf body = {0};
    autobuf struct buf answer = {0};
    bool reads = streq(method, "GET") || streq(method, "HEAD");
    struct http_response head = {.status = reads ? find_page(conn, path, &body) : STATUS_BAD_METHOD,
                                 .has_body = !streq(method, "HEAD")};
    http_fields_add(&head.fields, "Allow", "GET, HEAD");
    http_fields_add(&head.fields, "Content-Type",
                    streq(path, "/metrics") ? "text/plain; version=0.0.4" : "text/plain");
    http_set_content_length(&head.fields, (int64_t)body.len);
    h1_write_last_response(&head, &body, &answer);
    http_response_free(&head);
    conn_finish(conn, answer.data, answer.len);
}
