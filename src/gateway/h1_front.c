/* Serves an HTTP/1.x client, one request at a time. Pipelined requests wait unread. */
#include "gateway/h1.h"

#include "base/mem.h"
#include "gateway/proxy.h"
#include "gateway/sock.h"
#include "http/h1_write.h"

enum reply_stage {
    REPLY_HEAD,
    REPLY_BODY,
    REPLY_SENT,
};

struct h1_front {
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

static void *open_front(struct session *session)
{
    struct h1_front *front = xmalloc(sizeof *front);
    *front = (struct h1_front){.session = session, .wire = &session->client};
    return front;
}

static void start_exchange(struct h1_front *front, struct http_request *request)
{
    front->exchange = exchange_new(front->session, request);
    front->exchange->is_last = !front->facts.keep_alive;
    front->reply_stage = REPLY_HEAD;
    front->has_served = front->wire->moved = true;
    front->session->head_begun = false;
}

static void reject(struct h1_front *front, const struct h1_problem *problem)
{
    front->unreadable = true;
    front->facts.keep_alive = false;
    exchange_reject(front->exchange, problem->status, problem->reason);
}

/* Whether a proxy's client has turned to another target, which the proxy must admit first. */
static bool is_for_proxy(const struct h1_front *front, const struct http_request *request)
{
    const struct conn *conn = front->session->conn;
    if (!conn->forwarding || front->session->terminated || !front->has_served)
        return false;
    if (front->facts.form == H1_ORIGIN || front->facts.form == H1_AUTHORITY)
        return true;
    struct host host;
    uint16_t port = 0;
    return !proxy_find_target(request, front->facts.form, &host, &port) ||
           !host_equal(&host, &conn->host) || port != conn->port;
}

/* A proxy's client may leave TLS to the gateway. For any other it would be dropped unnoticed. */
static void take_https_url(struct h1_front *front)
{
    front->exchange->tls |= front->session->conn->forwarding;
    if (!front->exchange->tls)
        exchange_reject(front->exchange, 421,
                        "it is for an https URL, on a connection without TLS");
}

static void read_head(struct h1_front *front)
{
    struct session *session = front->session;
    struct cursor input = queue_view(&front->wire->in);
    struct http_request request = {0};
    struct h1_problem problem;
    enum h1_result result = h1_parse_request(&input, &request, &front->facts, &problem);
    if (result == H1_MORE) {
        session->head_begun = input.left > strlen("\r\n");
        if (front->wire->in_ended)
            session->stage = SESSION_DONE;
    } else if (result == H1_BAD) {
        front->facts = (struct h1_facts){.minor = 1};
        start_exchange(front, &(struct http_request){.method = xstrdup("GET")});
        reject(front, &problem);
    } else if (is_for_proxy(front, &request)) {
        http_request_free(&request);
        session->stage = SESSION_RETURNING;
    } else {
        queue_drop(&front->wire->in, front->wire->in.len - input.left);
        start_exchange(front, &request);
        if (front->facts.form == H1_HTTPS_URL)
            take_https_url(front);
    }
}

static void read_body(struct h1_front *front)
{
    struct exchange *exchange = front->exchange;
    struct wire *wire = front->wire;
    struct h1_problem problem;
    if (front->unreadable)
        return;
    if (exchange->switched)
        front->facts.body.framing = H1_UNTIL_CLOSE;
    enum h1_result result = h1_receive(&front->facts.body, wire, &exchange->from_client, &problem);
    if (result == H1_BAD && problem.status) {
        reject(front, &problem);
    } else if (result == H1_BAD) {
        /* A client that stops sending because of an early answer still gets all of that. */
        front->unreadable = true;
        exchange->from_client.state = FLOW_BROKEN;
        if (!exchange->answered)
            front->session->stage = SESSION_CUT;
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

static void write_heads(struct h1_front *front)
{
    struct exchange *exchange = front->exchange;
    struct http_response head;
    while (wire_has_room(front->wire) && exchange_take_head(exchange, &head)) {
        bool is_final = head.status >= 200 || head.status == 101;
        if (head.status >= 200 && (loses_its_place(exchange) || front->session->doom)) {
            front->unreadable = true;
            front->facts.keep_alive = false;
        }
        if (is_final || front->facts.minor > 0) {
            struct buf text = {0};
            front->reply = h1_write_response(&head, exchange->request.method, &front->facts, &text);
            queue_add_buf(&front->wire->out, &text);
        }
        if (is_final)
            front->reply_stage = REPLY_BODY;
        http_response_free(&head);
        front->wire->moved = true;
    }
    if (!exchange->answered && exchange->to_client.state == FLOW_BROKEN)
        front->session->stage = SESSION_CUT;
}

static void write_body(struct h1_front *front)
{
    enum h1_result result = h1_send(&front->reply, &front->exchange->to_client, front->wire);
    if (result == H1_BAD) {
        if (front->reply.framing == H1_UNTIL_CLOSE)
            sock_arm_reset(front->wire->fd);
        front->session->stage = SESSION_CUT;
    } else if (result == H1_DONE) {
        front->reply_stage = REPLY_SENT;
        front->wire->out_ending = front->reply.framing == H1_UNTIL_CLOSE;
    }
}

static void finish_exchange(struct h1_front *front)
{
    const struct exchange *exchange = front->exchange;
    if (!front->unreadable) {
        /* The end of a request, or of an upgraded stream, may still be on its way to the server. */
        if (exchange->from_client.state != FLOW_ENDED || exchange->linked)
            return;
    }
    if (front->unreadable || (!front->facts.keep_alive && front->wire->in.len > 0))
        front->session->stage = SESSION_LINGERING;
    else if (!front->facts.keep_alive || exchange->switched)
        front->session->stage = SESSION_DONE;
    exchange_release(steal(front->exchange));
    front->wire->moved = true;
}

static void step_front(void *arg)
{
    struct h1_front *front = arg;
    if (!front->exchange && wire_has_room(front->wire))
        read_head(front);
    if (!front->exchange)
        return;
    read_body(front);
    if (front->reply_stage == REPLY_HEAD)
        write_heads(front);
    if (front->reply_stage == REPLY_BODY)
        write_body(front);
    if (front->reply_stage == REPLY_SENT)
        finish_exchange(front);
}

const struct front_ops h1_front_ops = {.open = open_front, .step = step_front, .close = free};
