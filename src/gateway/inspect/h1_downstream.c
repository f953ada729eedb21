/* Serves an HTTP/1.x client, one request at a time. Pipelined requests wait unread. */
#include "gateway/inspect/h1.h"

#include "gateway/core/proxy.h"
#include "gateway/core/sock.h"
#include "gateway/http/h1_write.h"
#include "lib/base/mem.h"

enum reply_stage {
    REPLY_HEAD,
    REPLY_BODY,
    REPLY_SENT,
};

struct h1_downstream {
    struct session *session;
    struct wire *wire;
    bool has_served;
    /* The request in hand. */
    struct exchange *exchange;
    struct h1_facts facts;
    bool unreadable; /* the rest of it will not be read */
    enum reply_stage reply_stage;
    struct h1_body reply;
};

static void *open_downstream(struct session *session)
{
    struct h1_downstream *downstream = xmalloc(sizeof *downstream);
    *downstream = (struct h1_downstream){.session = session, .wire = &session->client};
    return downstream;
}

static void start_exchange(struct h1_downstream *downstream, struct http_request *request)
{
    downstream->exchange = exchange_new(downstream->session, request);
    downstream->exchange->is_last = !downstream->facts.keep_alive;
    downstream->reply_stage = REPLY_HEAD;
    downstream->has_served = downstream->wire->moved = true;
    downstream->session->head_begun = false;
}

static void reject(struct h1_downstream *downstream, const struct h1_problem *problem)
{
    downstream->unreadable = true;
    downstream->facts.keep_alive = false;
    exchange_reject(downstream->exchange, problem->status, problem->reason);
}

/* Whether a proxy's client has turned to another target, which the proxy must admit first. */
static bool is_for_proxy(const struct h1_downstream *downstream, const struct http_request *request)
{
    const struct conn *conn = downstream->session->conn;
    if (!conn->forwarding || downstream->session->terminated || !downstream->has_served)
        return false;
    if (downstream->facts.form == H1_ORIGIN || downstream->facts.form == H1_AUTHORITY)
        return true;
    struct host host;
    uint16_t port = 0;
    return !proxy_find_target(request, downstream->facts.form, &host, &port) ||
           !host_equal(&host, &conn->host) || port != conn->port;
}

/* A proxy's client may leave TLS to the gateway. For any other it would be dropped unnoticed. */
static void take_https_url(struct h1_downstream *downstream)
{
    downstream->exchange->tls |= downstream->session->conn->forwarding;
    if (!downstream->exchange->tls)
        exchange_reject(downstream->exchange, 421,
                        "it is for an https URL, on a connection without TLS");
}

static void read_head(struct h1_downstream *downstream)
{
    struct session *session = downstream->session;
    struct cursor input = queue_view(&downstream->wire->in);
    struct http_request request = {0};
    struct h1_problem problem;
    enum h1_result result = h1_parse_request(&input, &request, &downstream->facts, &problem);
    if (result == H1_MORE) {
        session->head_begun = input.left > strlen("\r\n");
        if (downstream->wire->in_ended)
            session->stage = SESSION_DONE;
    } else if (result == H1_BAD) {
        downstream->facts = (struct h1_facts){.minor = 1};
        start_exchange(downstream, &(struct http_request){.method = xstrdup("GET")});
        reject(downstream, &problem);
    } else if (is_for_proxy(downstream, &request)) {
        http_request_free(&request);
        session->stage = SESSION_RETURNING;
    } else {
        queue_drop(&downstream->wire->in, downstream->wire->in.len - input.left);
        start_exchange(downstream, &request);
        if (downstream->facts.form == H1_HTTPS_URL)
            take_https_url(downstream);
    }
}

static void read_body(struct h1_downstream *downstream)
{
    struct exchange *exchange = downstream->exchange;
    struct wire *wire = downstream->wire;
    struct h1_problem problem;
    if (downstream->unreadable)
        return;
    if (exchange->switched)
        downstream->facts.body.framing = H1_UNTIL_CLOSE;
    enum h1_result result =
        h1_receive(&downstream->facts.body, wire, &exchange->from_client, &problem);
    if (result == H1_BAD && problem.status) {
        reject(downstream, &problem);
    } else if (result == H1_BAD) {
        /* A client that stops sending because of an early answer still gets all of that. */
        downstream->unreadable = true;
        exchange->from_client.state = FLOW_BROKEN;
        if (!exchange->answered)
            downstream->session->stage = SESSION_CUT;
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

static void write_heads(struct h1_downstream *downstream)
{
    struct exchange *exchange = downstream->exchange;
    struct http_response head;
    while (wire_has_room(downstream->wire) && exchange_take_head(exchange, &head)) {
        bool is_final = head.status >= 200 || head.status == 101;
        if (head.status >= 200 &&
            (loses_its_place(exchange) || downstream->session->standing_refusal)) {
            downstream->unreadable = true;
            downstream->facts.keep_alive = false;
        }
        if (is_final || downstream->facts.minor > 0) {
            struct buf text = {0};
            downstream->reply =
                h1_write_response(&head, exchange->request.method, &downstream->facts, &text);
            queue_add_buf(&downstream->wire->out, &text);
        }
        if (is_final)
            downstream->reply_stage = REPLY_BODY;
        http_response_free(&head);
        downstream->wire->moved = true;
    }
    if (!exchange->answered && exchange->to_client.state == FLOW_BROKEN)
        downstream->session->stage = SESSION_CUT;
}

static void write_body(struct h1_downstream *downstream)
{
    enum h1_result result =
        h1_send(&downstream->reply, &downstream->exchange->to_client, downstream->wire);
    if (result == H1_BAD) {
        if (downstream->reply.framing == H1_UNTIL_CLOSE)
            sock_arm_reset(downstream->wire->fd);
        downstream->session->stage = SESSION_CUT;
    } else if (result == H1_DONE) {
        downstream->reply_stage = REPLY_SENT;
        downstream->wire->out_ending = downstream->reply.framing == H1_UNTIL_CLOSE;
    }
}

static void finish_exchange(struct h1_downstream *downstream)
{
    const struct exchange *exchange = downstream->exchange;
    if (!downstream->unreadable) {
        /* The end of a request, or of an upgraded stream, may still be on its way to the server. */
        if (exchange->from_client.state != FLOW_ENDED || exchange->linked)
            return;
    }
    if (downstream->unreadable || (!downstream->facts.keep_alive && downstream->wire->in.len > 0))
        downstream->session->stage = SESSION_LINGERING;
    else if (!downstream->facts.keep_alive || exchange->switched)
        downstream->session->stage = SESSION_DONE;
    exchange_release(steal(downstream->exchange));
    downstream->wire->moved = true;
}

static void step_downstream(void *arg)
{
    struct h1_downstream *downstream = arg;
    if (!downstream->exchange && wire_has_room(downstream->wire))
        read_head(downstream);
    if (!downstream->exchange)
        return;
    read_body(downstream);
    if (downstream->reply_stage == REPLY_HEAD)
        write_heads(downstream);
    if (downstream->reply_stage == REPLY_BODY)
        write_body(downstream);
    if (downstream->reply_stage == REPLY_SENT)
        finish_exchange(downstream);
}

const struct downstream_ops h1_downstream_ops = {
    .open = open_downstream, .step = step_downstream, .close = free};
