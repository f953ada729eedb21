#include "gateway/core/ask.h"

#include "gateway/core/limit.h"
#include "gateway/core/outbox.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <sys/queue.h>

struct ask {
    LIST_ENTRY(ask) link;
    struct asks *asks;
    json_int_t id;
    bool allowed;
    struct event *end;
    ask_done *done;
    void *arg;
};

struct asks {
    LIST_HEAD(, ask) waiting;
    size_t count;
    json_int_t last_id;
};

static void on_end(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct ask ended = *(struct ask *)arg;
    ask_cancel(arg);
    ended.done(ended.arg, ended.allowed);
}

struct ask *ask_start(const struct conn *conn, const struct asked_request *request, ask_done *done,
                      void *arg)
{
    struct gateway *gateway = conn->gateway;
    if (!gateway->asks)
        gateway->asks = xcalloc(1, sizeof *gateway->asks);
    struct asks *asks = gateway->asks;
    struct ask *ask = xmalloc(sizeof *ask);
    *ask = (struct ask){.asks = asks, .id = ++asks->last_id, .done = done, .arg = arg};
    ask->end = watch_new(gateway, -1, 0, on_end, ask);
    LIST_INSERT_HEAD(&asks->waiting, ask, link);
    if (++asks->count > MOST_ASKS) {
        event_active(ask->end, EV_TIMEOUT, 1);
        return ask;
    }
    watch_add(ask->end, ASK_TIMEOUT_MS);
    outbox_send(gateway, MSG_ASK,
                json_pack("{s:I, s:o, s:i, s:o*, s:o*}", "id", ask->id, "host",
                          json_from_text(conn->host.text), "port", conn->port, "request",
                          request ? json_from_text(request->text) : NULL, "once",
                          request && request->only_once ? json_true() : NULL));
    return ask;
}

void ask_cancel(struct ask *ask)
{
    if (!ask)
        return;
    LIST_REMOVE(ask, link);
    ask->asks->count--;
    watch_free(&ask->end);
    free(ask);
}

void ask_answer(struct gateway *gateway, const json_t *answer)
{
    json_int_t id = json_integer_value(json_object_get(answer, "id"));
    struct ask *ask = gateway->asks ? LIST_FIRST(&gateway->asks->waiting) : NULL;
    while (ask && ask->id != id)
        ask = LIST_NEXT(ask, link);
    if (!ask)
        return;
    ask->allowed = json_is_true(json_object_get(answer, "allow"));
    event_active(ask->end, EV_TIMEOUT, 1);
}
