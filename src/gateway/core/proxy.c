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
    STEP_GONE,  /* reading is over, and the visit may be freed */
};

/* A connection from its first byte until its target is reached or refused. */
struct visit {
    struct conn *conn;
    enum dialect dialect;
    bool status_only;
    bool is_head;       /* the method is HEAD */
    proxy_check *check; /* NULL once it has passed */
    enum step (*read)(struct visit *visit, struct cursor *input);
    struct event *readable;
    struct event *deadline;
};

static void stop_reading(struct visit *visit)
{
    watch_free(&visit->readable);
    watch_free(&visit->deadline);
}

/* Ends the visit and returns the connection. */
static struct conn *leave(struct visit *visit)
{
    struct conn *conn = visit->conn;
    stop_reading(visit);
    free(visit);
    return conn;
}

static void consume(struct visit *visit, const struct cursor *rest)
{
    struct buf *early = &visit->conn->early;
    if (rest->left == 0)
        buf_free(early);
    else
        buf_consume(early, early->len - rest->left);
}

/* The answers are a few bytes to a client that waits for them, so they are sent whole or not. */
static bool say(const struct visit *visit, const void *bytes, size_t len)
{
    return send(visit->conn->client, bytes, len, MSG_NOSIGNAL) == (ssize_t)len;
}

static void add_socks_reply(struct buf *out, enum socks_reply reply)
{
    socks_add_message(out, (uint8_t)reply, &(struct host){.kind = HOST_IPV4}, 0);
}

static enum step end_socks(struct visit *visit, enum socks_reply reply)
{
    autobuf struct buf answer = {0};
    add_socks_reply(&answer, reply);
    conn_finish(leave(visit), answer.data, answer.len);
    return STEP_GONE;
}

static enum step refuse(struct visit *visit, const struct refusal *refusal)
{
    if (visit->dialect == DIALECT_SOCKS) {
        bool unreached = refusal->kind == REFUSAL_UPSTREAM || refusal->kind == REFUSAL_TIMEOUT;
        if (unreached || refusal->kind == REFUSAL_BUSY)
            return end_socks(visit, unreached ? SOCKS_NO_HOST : SOCKS_FAILED);
        return end_socks(visit, SOCKS_NOT_ALLOWED);
    }
    autobuf struct buf body = {0};
    autobuf struct buf answer = {0};
    struct http_response head = refusal_response(refusal, &body);
    head.has_body = !visit->is_head;
    /* Of the answer to a CONNECT, most clients show only the status line. */
    if (visit->dialect == DIALECT_CONNECT && refusal->kind != REFUSAL_TOKEN)
        head.reason = xstrdup(refusal->reason);
    h1_write_last_response(&head, &body, &answer);
    http_response_free(&head);
    conn_finish(leave(visit), answer.data, answer.len);
    return STEP_GONE;
}

static enum step deny(struct visit *visit, enum refusal_kind kind, const char *target,
                      const char *reason)
{
    struct refusal refusal;
    refusal_deny(visit->conn->gateway, &refusal, kind, "connect", target,
                 &(struct verdict){.reason = reason});
    return refuse(visit, &refusal);
}

static void establish(struct visit *visit)
{
    autobuf struct buf answer = {0};
    if (visit->dialect == DIALECT_SOCKS)
        add_socks_reply(&answer, SOCKS_SUCCEEDED);
    else
        buf_add_text(&answer, "HTTP/1.1 200 Connection Established\r\n\r\n");
    if (say(visit, answer.data, answer.len))
        opening_start(leave(visit));
    else
        conn_reset(leave(visit));
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct visit *visit = arg;
    visit->conn->spare = result->fd;
    if (result->fd < 0)
        (void)refuse(visit, &result->refusal);
    else
        establish(visit);
}

/* A client is told that its tunnel stands only once the server has answered, except where the next
 * step depends on what the client goes on to say. */
static bool dials_later(const struct conn *conn)
{
    return opening_must_read(conn) ||
           (conn->port == HTTP_PORT &&
            route_for(conn->rules->routes, &conn->host, HTTP_PORT, true));
}

static bool is_refused_opaque(const struct visit *visit)
{
    const struct conn *conn = visit->conn;
    return policy_is_on(&conn->rules->policy, KEY_REFUSE_OPAQUE) &&
           (visit->dialect == DIALECT_SOCKS ||
            (conn->port != HTTP_PORT && inspect_need(conn) == INSPECT_NONE));
}

static void on_admitted(void *arg, const struct refusal *refusal)
{
    struct visit *visit = arg;
    struct conn *conn = visit->conn;
    conn->forwarding = visit->dialect == DIALECT_HTTP;
    if (refusal) {
        (void)refuse(visit, refusal);
    } else if (conn->forwarding) {
        inspect_plain(leave(visit));
    } else if (is_refused_opaque(visit)) {
        autofree char *target = conn_target(conn);
        (void)deny(visit, REFUSAL_OPAQUE, target, OPAQUE_REFUSED);
    } else if (dials_later(conn)) {
        establish(visit);
    } else {
        (void)dial_start(conn, DIAL_TUNNEL, on_dialled, visit);
    }
}

static enum step seek_admission(struct visit *visit)
{
    stop_reading(visit);
    admit(visit->conn, on_admitted, visit);
    return STEP_GONE;
}

static void note_wrong_token(const struct visit *visit)
{
    struct refusal unused;
    refusal_deny(visit->conn->gateway, &unused, REFUSAL_TOKEN, "connect", "the proxy",
                 &(struct verdict){.reason = "a client showed the wrong token"});
}

static enum step read_socks_request(struct visit *visit, struct cursor *input)
{
    struct socks_message request;
    enum socks_status status = socks_parse_message(input, &request);
    if (status == SOCKS_MORE)
        return STEP_MORE;
    if (status != SOCKS_DONE)
        return end_socks(visit, status == SOCKS_BAD ? SOCKS_FAILED : SOCKS_BAD_ADDRESS_TYPE);
    if (request.code != SOCKS_CONNECT)
        return end_socks(visit, SOCKS_BAD_COMMAND);
    if (!request.well_named || request.port == 0) {
        autobuf struct buf name = {0};
        text_escape(&name, (const char *)request.name.at, request.name.left);
        return deny(visit, REFUSAL_HOST, name.len ? name.data : request.host.text,
                    "malformed host");
    }
    visit->conn->host = request.host;
    visit->conn->port = request.port;
    consume(visit, input);
    return seek_admission(visit);
}

/* Sends a two-byte answer, and goes on with `next` unless that is NULL. */
static enum step answer_socks(struct visit *visit, const struct cursor *input, uint8_t version,
                              uint8_t code, enum step (*next)(struct visit *, struct cursor *))
{
    const uint8_t answer[] = {version, code};
    if (!next || !say(visit, answer, sizeof answer)) {
        conn_finish(leave(visit), answer, sizeof answer);
        return STEP_GONE;
    }
    consume(visit, input);
    visit->read = next;
    return STEP_AGAIN;
}

static enum step read_socks_login(struct visit *visit, struct cursor *input)
{
    struct conn *conn = visit->conn;
    struct cursor user;
    struct cursor password;
    enum socks_status status = socks_parse_login(input, &user, &password);
    if (status == SOCKS_MORE)
        return STEP_MORE;
    conn->authorised =
        status == SOCKS_DONE &&
        (conn->authorised || service_is_token(conn->gateway, password.left > 0 ? password : user));
    if (conn->authorised)
        return answer_socks(visit, input, SOCKS_PASSWORD_VERSION, SOCKS_SUCCEEDED,
                            read_socks_request);
    note_wrong_token(visit);
    return answer_socks(visit, input, SOCKS_PASSWORD_VERSION, SOCKS_FAILED, NULL);
}

/* It is asked only of a client that says something, so a probe of the port is no refusal. */
static bool passes_check(struct visit *visit, struct refusal *refusal)
{
    proxy_check *check = steal(visit->check);
    if (check)
        visit->conn->authorised = check(visit->conn, refusal);
    return !check || visit->conn->authorised;
}

static enum step read_socks_greeting(struct visit *visit, struct cursor *input)
{
    struct cursor methods;
    if (socks_parse_greeting(input, &methods) != SOCKS_DONE)
        return STEP_MORE;
    visit->dialect = DIALECT_SOCKS;
    struct refusal refusal;
    if (!passes_check(visit, &refusal))
        return answer_socks(visit, input, SOCKS_VERSION, SOCKS_NO_METHOD, NULL);
    if (visit->conn->authorised && memchr(methods.at, SOCKS_OPEN, methods.left))
        return answer_socks(visit, input, SOCKS_VERSION, SOCKS_OPEN, read_socks_request);
    if (memchr(methods.at, SOCKS_PASSWORD, methods.left))
        return answer_socks(visit, input, SOCKS_VERSION, SOCKS_PASSWORD, read_socks_login);
    return answer_socks(visit, input, SOCKS_VERSION, SOCKS_NO_METHOD, NULL);
}

/* Asking without a token is how many clients learn that one is needed, so that makes no event. */
static bool shows_token(struct visit *visit, const struct http_request *request, bool to_own_page)
{
    struct conn *conn = visit->conn;
    const char *value = http_fields_get(&request->fields, "Proxy-Authorization");
    if (!value && to_own_page)
        value = http_fields_get(&request->fields, "Authorization");
    if (!conn->authorised && value) {
        conn->authorised = service_is_authorization(conn->gateway, value);
        if (!conn->authorised)
            note_wrong_token(visit);
    }
    return conn->authorised;
}

bool proxy_find_target(const struct http_request *request, enum h1_form form, struct host *host,
                       uint16_t *port)
{
    struct error ignored;
    if (host_parse_with_port(request->authority, strlen(request->authority), host, port, &ignored) <
        0)
        return false;
    if (*port == 0 && form != H1_AUTHORITY)
        *port = form == H1_HTTPS_URL ? HTTPS_PORT : HTTP_PORT;
    return *port != 0;
}

static enum step take_request(struct visit *visit, const struct http_request *request,
                              enum h1_form form, const struct cursor *rest)
{
    struct conn *conn = visit->conn;
    visit->dialect = form == H1_AUTHORITY ? DIALECT_CONNECT : DIALECT_HTTP;
    visit->is_head = streq(request->method, "HEAD");
    struct refusal refusal;
    if (!passes_check(visit, &refusal))
        return refuse(visit, &refusal);
    if (!visit->status_only && !shows_token(visit, request, form == H1_ORIGIN))
        return refuse(visit, &(struct refusal){.kind = REFUSAL_TOKEN,
                                               .reason = "this proxy needs its token"});
    if (visit->status_only || form == H1_ORIGIN) {
        service_answer(leave(visit), request->method, form == H1_ORIGIN ? request->target : "");
        return STEP_GONE;
    }
    if (!proxy_find_target(request, form, &conn->host, &conn->port))
        return deny(visit, REFUSAL_HOST, request->authority, "malformed host");
    if (form == H1_AUTHORITY)
        consume(visit, rest);
    return seek_admission(visit);
}

static enum step reject(struct visit *visit, const struct h1_problem *problem)
{
    struct refusal refusal;
    refusal_deny(visit->conn->gateway, &refusal, REFUSAL_MALFORMED, "connect", "the proxy",
                 &(struct verdict){.reason = problem->reason});
    refusal.status = problem->status;
    return refuse(visit, &refusal);
}

static enum step read_first(struct visit *visit, struct cursor *input)
{
    if (input->left == 0)
        return STEP_MORE;
    if (input->at[0] == SOCKS_VERSION && !visit->status_only)
        return read_socks_greeting(visit, input);
    struct http_request request = {0};
    struct h1_facts facts;
    struct h1_problem problem = {.reason = "the client speaks neither HTTP nor SOCKS5"};
    /* A TLS or SOCKS4 client would wait for ever for the end of its "request line". */
    bool text = input->at[0] >= ' ' || input->at[0] == '\r' || input->at[0] == '\n';
    enum h1_result result = text ? h1_parse_request(input, &request, &facts, &problem) : H1_BAD;
    if (result == H1_MORE)
        return STEP_MORE;
    if (result == H1_BAD)
        return reject(visit, &problem);
    enum step step = take_request(visit, &request, facts.form, input);
    http_request_free(&request);
    return step;
}

static void on_deadline(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    conn_close(leave(arg));
}

static void on_readable(int fd, short what, void *arg)
{
    struct visit *visit = arg;
    struct buf *early = &visit->conn->early;
    ssize_t got = sock_fill(fd, early);
    enum step step = STEP_AGAIN;
    while (step == STEP_AGAIN) {
        struct cursor input = cursor_over(early->data, early->len);
        step = visit->read(visit, &input);
    }
    if (step == STEP_MORE && got <= 0 && !sock_must_wait(got))
        on_deadline(fd, what, visit);
}

static void begin(struct conn *conn, bool status_only, proxy_check *check)
{
    struct visit *visit = xmalloc(sizeof *visit);
    *visit = (struct visit){
        .conn = conn, .status_only = status_only, .check = check, .read = read_first};
    close_fd(&conn->spare);
    visit->deadline = watch_new(conn->gateway, -1, 0, on_deadline, visit);
    watch_add(visit->deadline, OPENING_MS);
    visit->readable =
        watch_new(conn->gateway, conn->client, EV_READ | EV_PERSIST, on_readable, visit);
    watch_add(visit->readable, -1);
    if (conn->early.len > 0)
        event_active(visit->readable, EV_READ, 1);
}

void proxy_serve(struct conn *conn)
{
    begin(conn, false, NULL);
}

void proxy_serve_if(struct conn *conn, proxy_check *check)
{
    begin(conn, false, check);
}

void proxy_serve_status(struct conn *conn)
{
    begin(conn, true, NULL);
}
