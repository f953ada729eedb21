#include "gateway/core/proxy.h"

#include "gateway/core/admit.h"
#include "gateway/core/dial.h"
#include "gateway/core/limit.h"
#include "gateway/core/opening.h"
#include "gateway/core/route.h"
#include "gateway/core/service.h"
#include "gateway/core/sock.h"
#include "gateway/core/socks.h"
#include "gateway/http/h1_write.h"
#include "gateway/inspect/inspect.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum dialect {
    DIALECT_HTTP, /* a request to be forwarded */
    DIALECT_CONNECT,
    DIALECT_SOCKS,
};

enum step {
    STEP_MORE,  /* the message is not whole */
    STEP_AGAIN, /* it was answered, and another follows */
    STEP_GONE,  /* reading is over, and the client may be freed */
};

/* A connection from its first byte until its target is reached or refused. */
struct proxy_client {
    struct conn *conn;
    enum dialect dialect;
    enum proxy_access access;
    bool is_head; /* the method is HEAD */
    enum step (*read)(struct proxy_client *client, struct cursor *input);
};

/* Frees the client and returns its connection. */
static struct conn *leave(struct proxy_client *client)
{
    struct conn *conn = client->conn;
    conn_stop_waiting(conn);
    free(client);
    return conn;
}

static void consume(struct proxy_client *client, const struct cursor *rest)
{
    struct buf *early = &client->conn->early;
    if (rest->left == 0)
        buf_free(early);
    else
        buf_consume(early, early->len - rest->left);
}

/* The answers are a few bytes to a client that waits for them, so they are sent whole or not. */
static bool say(const struct conn *conn, const void *bytes, size_t len)
{
    return send(conn->client, bytes, len, MSG_NOSIGNAL) == (ssize_t)len;
}

static void add_socks_reply(struct buf *out, enum socks_reply reply)
{
    socks_add_message(out, (uint8_t)reply, &(struct host){.kind = HOST_IPV4}, 0);
}

static enum step end_socks(struct proxy_client *client, enum socks_reply reply)
{
    autobuf struct buf answer = {0};
    add_socks_reply(&answer, reply);
    conn_finish(leave(client), answer.data, answer.len);
    return STEP_GONE;
}

/* Frees the head, which has its Content-Length. */
static enum step end_http(struct proxy_client *client, struct http_response *head,
                          const struct buf *body)
{
    autobuf struct buf answer = {0};
    (void)h1_write_response(head, "GET", &(struct h1_facts){.minor = 1}, &answer);
    if (!client->is_head)
        buf_add(&answer, buf_text(body), body->len);
    http_response_free(head);
    conn_finish(leave(client), answer.data, answer.len);
    return STEP_GONE;
}

static enum step refuse(struct proxy_client *client, const struct refusal *refusal)
{
    if (client->dialect == DIALECT_SOCKS) {
        if (refusal->kind == REFUSAL_UPSTREAM || refusal->kind == REFUSAL_TIMEOUT)
            return end_socks(client, SOCKS_NO_HOST);
        return end_socks(client, refusal->kind == REFUSAL_BUSY ? SOCKS_FAILED : SOCKS_NOT_ALLOWED);
    }
    autobuf struct buf body = {0};
    struct http_response head = refusal_response(refusal, &body);
    /* Of the answer to a CONNECT, most clients show only the status line. */
    if (client->dialect == DIALECT_CONNECT && refusal->kind != REFUSAL_TOKEN)
        head.reason = xstrdup(refusal->reason);
    return end_http(client, &head, &body);
}

static struct refusal record_denial(const struct proxy_client *client, enum refusal_kind kind,
                                    const char *target, const char *reason)
{
    return refusal_deny(client->conn->gateway, kind, "connect", target,
                        &(struct verdict){.reason = reason});
}

static enum step refuse_malformed_host(struct proxy_client *client, const char *name)
{
    struct refusal refusal = record_denial(client, REFUSAL_HOST, name, "malformed host");
    return refuse(client, &refusal);
}

static void note_wrong_token(const struct proxy_client *client)
{
    (void)record_denial(client, REFUSAL_TOKEN, "the proxy", "a client showed the wrong token");
}

/* It is asked only of a client that says something, so a probe of the port is no refusal. */
static bool user_may_connect(struct proxy_client *client, struct refusal *refusal)
{
    if (client->access != PROXY_OWN_USER)
        return true;
    client->conn->authorised = service_is_own_user(client->conn, refusal);
    return client->conn->authorised;
}

static void establish(struct proxy_client *client)
{
    autobuf struct buf answer = {0};
    if (client->dialect == DIALECT_SOCKS)
        add_socks_reply(&answer, SOCKS_SUCCEEDED);
    else
        buf_add_text(&answer, "HTTP/1.1 200 Connection Established\r\n\r\n");
    if (say(client->conn, answer.data, answer.len))
        opening_start(leave(client));
    else
        conn_reset(leave(client));
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct proxy_client *client = arg;
    client->conn->spare = result->fd;
    if (result->fd < 0)
        (void)refuse(client, &result->refusal);
    else
        establish(client);
}

/* A client is told that its tunnel stands only once the server has answered, except where the next
 * step depends on what the client goes on to say. */
static bool dials_later(const struct conn *conn)
{
    return opening_must_read(conn) ||
           (conn->port == HTTP_PORT &&
            route_for(conn->rules->routes, &conn->host, HTTP_PORT, true));
}

static bool is_refused_opaque(const struct proxy_client *client)
{
    const struct conn *conn = client->conn;
    return policy_is_on(&conn->rules->policy, KEY_REFUSE_OPAQUE) &&
           (client->dialect == DIALECT_SOCKS ||
            (conn->port != HTTP_PORT && inspect_need(conn) == INSPECT_NONE));
}

static void on_admitted(void *arg, const struct refusal *refusal)
{
    struct proxy_client *client = arg;
    struct conn *conn = client->conn;
    conn->forwarding = client->dialect == DIALECT_HTTP;
    if (refusal) {
        (void)refuse(client, refusal);
    } else if (conn->forwarding) {
        inspect_plain(leave(client));
    } else if (is_refused_opaque(client)) {
        struct refusal opaque =
            refusal_deny_conn(conn, REFUSAL_OPAQUE, &(struct verdict){.reason = OPAQUE_REFUSED});
        (void)refuse(client, &opaque);
    } else if (dials_later(conn)) {
        establish(client);
    } else {
        (void)dial_start(conn, DIAL_TUNNEL, on_dialled, client);
    }
}

static enum step seek_admission(struct proxy_client *client)
{
    conn_stop_waiting(client->conn);
    admit(client->conn, on_admitted, client);
    return STEP_GONE;
}

static enum step read_socks_request(struct proxy_client *client, struct cursor *input)
{
    struct socks_message request;
    enum socks_status status = socks_parse_message(input, &request);
    if (status == SOCKS_MORE)
        return STEP_MORE;
    if (status != SOCKS_DONE)
        return end_socks(client, status == SOCKS_BAD ? SOCKS_FAILED : SOCKS_BAD_ADDRESS_TYPE);
    if (request.code != SOCKS_CONNECT)
        return end_socks(client, SOCKS_BAD_COMMAND);
    if (!request.well_named || request.port == 0) {
        autobuf struct buf name = {0};
        text_escape(&name, (const char *)request.name.at, request.name.left);
        return refuse_malformed_host(client, name.len ? name.data : request.host.text);
    }
    client->conn->host = request.host;
    client->conn->port = request.port;
    consume(client, input);
    return seek_admission(client);
}

/* Sends a two-byte answer, and goes on with `next` unless that is NULL. */
static enum step answer_socks(struct proxy_client *client, const struct cursor *input,
                              uint8_t version, uint8_t code,
                              enum step (*next)(struct proxy_client *, struct cursor *))
{
    const uint8_t answer[] = {version, code};
    if (!next || !say(client->conn, answer, sizeof answer)) {
        conn_finish(leave(client), answer, sizeof answer);
        return STEP_GONE;
    }
    consume(client, input);
    client->read = next;
    return STEP_AGAIN;
}

static enum step read_socks_login(struct proxy_client *client, struct cursor *input)
{
    struct conn *conn = client->conn;
    struct cursor user;
    struct cursor password;
    enum socks_status status = socks_parse_login(input, &user, &password);
    if (status == SOCKS_MORE)
        return STEP_MORE;
    conn->authorised =
        status == SOCKS_DONE &&
        (conn->authorised || service_is_token(conn->gateway, password.left > 0 ? password : user));
    if (conn->authorised)
        return answer_socks(client, input, SOCKS_PASSWORD_VERSION, SOCKS_SUCCEEDED,
                            read_socks_request);
    note_wrong_token(client);
    return answer_socks(client, input, SOCKS_PASSWORD_VERSION, SOCKS_FAILED, NULL);
}

static enum step read_socks_greeting(struct proxy_client *client, struct cursor *input)
{
    struct cursor methods;
    if (socks_parse_greeting(input, &methods) != SOCKS_DONE)
        return STEP_MORE;
    client->dialect = DIALECT_SOCKS;
    struct refusal refusal;
    if (!user_may_connect(client, &refusal))
        return answer_socks(client, input, SOCKS_VERSION, SOCKS_NO_METHOD, NULL);
    if (client->conn->authorised && memchr(methods.at, SOCKS_OPEN, methods.left))
        return answer_socks(client, input, SOCKS_VERSION, SOCKS_OPEN, read_socks_request);
    if (memchr(methods.at, SOCKS_PASSWORD, methods.left))
        return answer_socks(client, input, SOCKS_VERSION, SOCKS_PASSWORD, read_socks_login);
    return answer_socks(client, input, SOCKS_VERSION, SOCKS_NO_METHOD, NULL);
}

/* Asking without a token is how many clients learn that one is needed, so that makes no event. */
static bool shows_token(struct proxy_client *client, const struct http_request *request,
                        bool to_own_page)
{
    struct conn *conn = client->conn;
    const char *value = http_fields_get(&request->fields, "Proxy-Authorization");
    if (!value && to_own_page)
        value = http_fields_get(&request->fields, "Authorization");
    if (!conn->authorised && value) {
        conn->authorised = service_is_authorization(conn->gateway, value);
        if (!conn->authorised)
            note_wrong_token(client);
    }
    return conn->authorised;
}

bool proxy_find_target(const struct http_request *request, enum h1_form form, struct host *host,
                       uint16_t *port)
{
    if (!parse_authority(request->authority, host, port))
        return false;
    if (*port == 0 && form != H1_AUTHORITY)
        *port = form == H1_HTTPS_URL ? HTTPS_PORT : HTTP_PORT;
    return *port != 0;
}

static enum step take_request(struct proxy_client *client, const struct http_request *request,
                              enum h1_form form, const struct cursor *rest)
{
    struct conn *conn = client->conn;
    client->dialect = form == H1_AUTHORITY ? DIALECT_CONNECT : DIALECT_HTTP;
    client->is_head = streq(request->method, "HEAD");
    struct refusal refusal;
    if (!user_may_connect(client, &refusal))
        return refuse(client, &refusal);
    if (client->access != PROXY_STATUS_ONLY && !shows_token(client, request, form == H1_ORIGIN))
        return refuse(client, &(struct refusal){.kind = REFUSAL_TOKEN,
                                                .reason = "this proxy needs its token"});
    if (client->access == PROXY_STATUS_ONLY || form == H1_ORIGIN) {
        autobuf struct buf body = {0};
        struct http_response head = service_response(
            conn, request->method, form == H1_ORIGIN ? request->target : "", &body);
        return end_http(client, &head, &body);
    }
    if (!proxy_find_target(request, form, &conn->host, &conn->port))
        return refuse_malformed_host(client, request->authority);
    if (form == H1_AUTHORITY)
        consume(client, rest);
    return seek_admission(client);
}

static enum step read_first(struct proxy_client *client, struct cursor *input)
{
    if (input->left == 0)
        return STEP_MORE;
    if (input->at[0] == SOCKS_VERSION && client->access != PROXY_STATUS_ONLY)
        return read_socks_greeting(client, input);
    struct http_request request = {0};
    struct h1_facts facts;
    struct h1_problem problem = {.reason = "the client speaks neither HTTP nor SOCKS5"};
    /* A TLS or SOCKS4 client would wait for ever for the end of its "request line". */
    bool text = input->at[0] >= ' ' || input->at[0] == '\r' || input->at[0] == '\n';
    enum h1_result result = text ? h1_parse_request(input, &request, &facts, &problem) : H1_BAD;
    if (result == H1_MORE)
        return STEP_MORE;
    if (result == H1_BAD) {
        struct refusal refusal =
            record_denial(client, REFUSAL_MALFORMED, "the proxy", problem.reason);
        refusal.status = problem.status;
        return refuse(client, &refusal);
    }
    enum step step = take_request(client, &request, facts.form, input);
    http_request_free(&request);
    return step;
}

static void on_deadline(void *arg)
{
    conn_close(leave(arg));
}

static void on_readable(void *arg)
{
    struct proxy_client *client = arg;
    struct buf *early = &client->conn->early;
    ssize_t got = sock_fill(client->conn->client, early);
    enum step step = STEP_AGAIN;
    while (step == STEP_AGAIN) {
        struct cursor input = cursor_over(early->data, early->len);
        step = client->read(client, &input);
    }
    if (step == STEP_MORE && sock_has_ended(got))
        conn_close(leave(client));
}

void proxy_serve(struct conn *conn, enum proxy_access access)
{
    struct proxy_client *client = xmalloc(sizeof *client);
    *client = (struct proxy_client){.conn = conn, .access = access, .read = read_first};
    close_fd(&conn->spare);
    timer_start(&conn->deadline, conn->gateway, OPENING_MS, on_deadline, client);
    watch_start(&conn->ready, conn->gateway, conn->client, EV_READ | EV_PERSIST, on_readable,
                client);
    if (conn->early.len > 0)
        watch_add(&conn->ready, AT_ONCE);
}
