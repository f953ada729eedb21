/* Serves an HTTP/1.x client, one request at a time. Pipelined requests wait unread. */
#include "gateway/inspect/h1.h"

#include "gateway/core/proxy.h"
#include "gateway/core/sock.h"
#include "gateway/http/h1_write.h"
#include "gateway/inspect/inspect_session.h"
#include "lib/base/mem.h"

static void start_exchange(struct session *session, struct http_request *request)
{
    session->h1.exchange = exchange_new(session, request);
    session->h1.exchange->is_last = !session->h1.facts.keep_alive;
    session->h1.reply_stage = REPLY_HEAD;
    session->h1.has_served = session->client.moved = true;
    session->head_begun = false;
}

static void reject(struct session *session, const struct h1_problem *problem)
{
    session->h1.unreadable = true;
    session->h1.facts.keep_alive = false;
    exchange_reject(session->h1.exchange, problem->status, problem->reason);
}

/* Whether a proxy's client has turned to another target, which the proxy must admit first. */
static bool is_for_proxy(const struct session *session, const struct http_request *request)
{
    const struct conn *conn = session->conn;
    if (!conn->forwarding || session->terminated || !session->h1.has_served)
        return false;
    if (session->h1.facts.form == H1_ORIGIN || session->h1.facts.form == H1_AUTHORITY)
        return true;
    struct host host;
    uint16_t port = 0;
    return !proxy_find_target(request, session->h1.facts.form, &host, &port) ||
           !host_equal(&host, &conn->host) || port != conn->port;
}

/* A proxy's client may leave TLS to the gateway. For any other it would be dropped unnoticed. */
static void take_https_url(struct session *session)
{
    session->h1.exchange->tls |= session->conn->forwarding;
    if (!session->h1.exchange->tls)
        exchange_reject(session->h1.exchange, 421,
                        "it is for an https URL, on a connection without TLS");
}

static void read_head(struct session *session)
{
    struct cursor input = queue_view(&session->client.in);
    struct http_request request = {0};
    struct h1_problem problem;
    enum h1_result result = h1_parse_request(&input, &request, &session->h1.facts, &problem);
    if (result == H1_MORE) {
        session->head_begun = input.left > strlen("\r\n");
        if (session->client.in_ended)
            session->stage = SESSION_DONE;
    } else if (result == H1_BAD) {
        session->h1.facts = (struct h1_facts){.minor = 1};
        start_exchange(session, &(struct http_request){.method = xstrdup("GET")});
        reject(session, &problem);
    } else if (is_for_proxy(session, &request)) {
        http_request_free(&request);
        session->stage = SESSION_RETURNING;
    } else {
        queue_drop(&session->client.in, session->client.in.len - input.left);
        start_exchange(session, &request);
        if (session->h1.facts.form == H1_HTTPS_URL)
            take_https_url(session);
    }
}

static void read_body(struct session *session)
{
    struct exchange *exchange = session->h1.exchange;
    struct wire *wire = &session->client;
    struct h1_problem problem;
    if (session->h1.unreadable)
        return;
    if (exchange->switched)
        session->h1.facts.body.framing = H1_UNTIL_CLOSE;
    enum h1_result result =
        h1_receive(&session->h1.facts.body, wire, &exchange->from_client, &problem);
    if (result == H1_BAD && problem.status) {
        reject(session, &problem);
    } else if (result == H1_BAD) {
        /* A client that stops sending because of an early answer still gets all of that. */
        session->h1.unreadable = true;
        exchange->from_client.state = FLOW_BROKEN;
        if (!exchange->answered)
            session->stage = SESSION_CUT;
    } else if (result == H1_DONE && wire->in_ended && wire->in.len == 0 && !exchange->client_shut) {
        exchange->client_shut = wire->moved = true;
    }
}

/* After an early answer, is the next byte more of the body or a new request? A client that was
 * waiting for a 100 may send either, and one that was refused should stop sending. */
static bool loses_its_place(const struct exchange *exchange)
{
    bool awaits_100 = http_fields_get(&exchange->request.fields, "Expect") && !exchange->continued;
    return exchange->from_client.state != FLOW_ENDED && (exchange->refused || awaits_100);
}

static void write_heads(struct session *session)
{
    struct exchange *exchange = session->h1.exchange;
    struct http_response head;
    while (wire_has_room(&session->client) && exchange_take_head(exchange, &head)) {
        bool is_final = head.status >= 200 || head.status == 101;
        if (head.status >= 200 && (loses_its_place(exchange) || session->standing_refusal)) {
            session->h1.unreadable = true;
            session->h1.facts.keep_alive = false;
        }
        if (is_final || session->h1.facts.minor > 0) {
            struct buf text = {0};
            session->h1.reply =
                h1_write_response(&head, exchange->request.method, &session->h1.facts, &text);
            queue_add_buf(&session->client.out, &text);
        }
        if (is_final)
            session->h1.reply_stage = REPLY_BODY;
        http_response_free(&head);
        session->client.moved = true;
    }
    if (!exchange->answered && exchange->to_client.state == FLOW_BROKEN)
        session->stage = SESSION_CUT;
}

static void write_body(struct session *session)
{
    enum h1_result result =
        h1_send(&session->h1.reply, &session->h1.exchange->to_client, &session->client);
    if (result == H1_BAD) {
        if (session->h1.reply.framing == H1_UNTIL_CLOSE)
            sock_arm_reset(session->client.fd);
        session->stage = SESSION_CUT;
    } else if (result == H1_DONE) {
        session->h1.reply_stage = REPLY_SENT;
        session->client.out_ending = session->h1.reply.framing == H1_UNTIL_CLOSE;
    }
}

static void finish_exchange(struct session *session)
{
    const struct exchange *exchange = session->h1.exchange;
    if (!session->h1.unreadable) {
        /* The end of a request, or of an upgraded stream, may still be on its way to the server. */
        if (exchange->from_client.state != FLOW_ENDED || exchange->linked)
            return;
    }
    if (session->h1.unreadable || (!session->h1.facts.keep_alive && session->client.in.len > 0))
        session->stage = SESSION_LINGERING;
    else if (!session->h1.facts.keep_alive || exchange->switched)
        session->stage = SESSION_DONE;
    exchange_release(steal(session->h1.exchange));
    session->client.moved = true;
}

void h1_downstream_step(struct session *session)
{
    if (!session->h1.exchange && wire_has_room(&session->client))
        read_head(session);
    if (!session->h1.exchange)
        return;
    read_body(session);
    if (session->h1.reply_stage == REPLY_HEAD)
        write_heads(session);
    if (session->h1.reply_stage == REPLY_BODY)
        write_body(session);
    if (session->h1.reply_stage == REPLY_SENT)
        finish_exchange(session);
}
