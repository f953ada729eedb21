#include "gateway/inspect/exchange.h"

#include "gateway/core/ask.h"
#include "gateway/core/decider.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

struct exchange *exchange_new(struct session *session, struct http_request *request)
{
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange =
        (struct exchange){.session = session, .request = *request, .tls = session->terminated};
    *request = (struct http_request){0};
    struct exchange **slot = &session->exchanges;
    while (*slot)
        slot = &(*slot)->next;
    *slot = exchange;
    session->conn->gateway->inspector->exchanges++;
    session->conn->gateway->counters.requests++;
    return exchange;
}

static void flow_free(struct flow *flow)
{
    queue_free(&flow->bytes);
    http_fields_free(&flow->trailers);
}

void flow_pass_end(struct flow *to, struct flow *from)
{
    http_fields_free(&to->trailers);
    to->trailers = http_fields_take(&from->trailers);
    to->state = from->state;
}

static void end_server_side(struct exchange *exchange)
{
    ask_cancel(steal(exchange->ask));
    decider_forget(exchange);
    exchange->stage = EXCHANGE_OVER;
}

void exchange_free(struct exchange *exchange)
{
    struct inspector *inspector = exchange->session->conn->gateway->inspector;
    struct exchange **slot = &exchange->session->exchanges;
    while (*slot != exchange)
        slot = &(*slot)->next;
    *slot = exchange->next;
    inspector->exchanges--;
    inspector->held_bytes -= exchange->held_counted;

    end_server_side(exchange);
    injection_free(exchange->injection);
    http_request_free(&exchange->request);
    for (size_t i = 0; i < exchange->head_count; i++)
        http_response_free(&exchange->heads[i]);
    free(exchange->heads);
    flow_free(&exchange->from_client);
    flow_free(&exchange->to_server);
    flow_free(&exchange->from_server);
    flow_free(&exchange->to_client);
    queue_free(&exchange->held);
    free(exchange->label);
    free(exchange);
}

bool exchanges_step(struct session *session)
{
    bool moved = false;
    struct exchange *next = NULL;
    for (struct exchange *exchange = session->exchanges; exchange; exchange = next) {
        next = exchange->next;
        if (exchange->released && !exchange->linked) {
            exchange_free(exchange);
            moved = true;
            continue;
        }
        moved |= exchange_step_request(exchange);
        moved |= exchange_step_response(exchange);
    }
    return moved;
}

void exchange_add_head(struct exchange *exchange, struct http_response *head)
{
    exchange->continued |= head->status == 100;
    exchange->answered |= head->status >= 200 || head->status == 101;
    (void)array_add(exchange->heads, exchange->head_count, *head);
    *head = (struct http_response){0};
}

bool exchange_take_head(struct exchange *exchange, struct http_response *head)
{
    if (exchange->head_count == 0)
        return false;
    *head = exchange->heads[0];
    exchange->head_count--;
    memmove(exchange->heads, exchange->heads + 1, exchange->head_count * sizeof *head);
    return true;
}

void exchange_release(struct exchange *exchange)
{
    exchange->released = true;
    if (exchange->from_client.state != FLOW_ENDED || exchange->from_server.state != FLOW_ENDED)
        end_server_side(exchange);
}

void exchange_unlink(struct exchange *exchange)
{
    exchange->linked = false;
    exchange->stage = EXCHANGE_OVER;
}

void exchange_lose(struct exchange *exchange, enum exchange_loss loss, const char *reason)
{
    bool was_wanted = exchange->stage == EXCHANGE_SENT;
    exchange_unlink(exchange);
    if (!was_wanted || exchange->from_server.state == FLOW_ENDED)
        return;
    bool is_idempotent =
        streq_any(exchange->request.method, "GET", "HEAD", "OPTIONS", "PUT", "DELETE", "TRACE");
    bool is_safe = loss == LOST_UNPROCESSED || (loss == LOST_WHEN_IDLE && is_idempotent);
    if (exchange->answered) {
        exchange->from_server.state = FLOW_BROKEN;
    } else if (is_safe && !exchange->body_begun && exchange->retries++ < MOST_RETRIES) {
        exchange->reset_code = 0;
        exchange->stage = EXCHANGE_READY;
    } else if (loss == LOST_WHEN_IDLE || exchange->client_shut ||
               (exchange->reset_code && exchange->session->h2)) {
        /* The client sees what it would without a gateway, and knows whether to try again. */
        exchange->to_client.state = FLOW_BROKEN;
    } else {
        exchange_fail(exchange, REFUSAL_UPSTREAM, reason);
    }
}

void exchange_refuse(struct exchange *exchange, const struct refusal *refusal)
{
    end_server_side(exchange);
    if (exchange->to_client.state != FLOW_OPEN)
        return;
    if (exchange->answered) {
        exchange->to_client.state = FLOW_BROKEN;
        return;
    }
    autobuf struct buf body = {0};
    struct http_response head = refusal_response(refusal, &body);
    head.has_body = !streq(exchange->request.method, "HEAD");
    if (head.has_body)
        queue_add_buf(&exchange->to_client.bytes, &body);
    exchange->to_client.state = FLOW_ENDED;
    exchange->refused = true;
    exchange_add_head(exchange, &head);
}

static struct refusal record_failure(struct exchange *exchange, enum refusal_kind kind,
                                     const char *reason)
{
    struct conn *conn = exchange->session->conn;
    return exchange->label ? refusal_fail(conn->gateway, kind, "request", exchange->label, reason)
                           : refusal_fail_conn(conn, kind, reason);
}

void exchange_fail(struct exchange *exchange, enum refusal_kind kind, const char *reason)
{
    struct refusal refusal = record_failure(exchange, kind, reason);
    exchange_refuse(exchange, &refusal);
}

void exchange_reject(struct exchange *exchange, int status, const char *reason)
{
    autofree char *text = xasprintf("the request is refused: %s", reason);
    struct refusal refusal = record_failure(exchange, REFUSAL_MALFORMED, text);
    refusal.status = status;
    exchange_refuse(exchange, &refusal);
}
