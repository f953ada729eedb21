#include "gateway/core/ask.h"

#include "gateway/core/limit.h"
#include "gateway/core/outbox.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

struct ask {
    LIST_ENTRY(ask) link;
    struct gateway *gateway;
    json_int_t id;
    bool allowed;
    struct event_watch end;
    ask_done *done;
    void *arg;
};

static void on_end(void *arg)
{
    struct ask ended = *(struct ask *)arg;
    ask_cancel(arg);
    ended.done(ended.arg, ended.allowed);
}

struct ask *ask_start(const struct conn *conn, const char *request, bool only_once, ask_done *done,
                      void *arg)
{
    struct gateway *gateway = conn->gateway;
    struct ask *ask = xmalloc(sizeof *ask);
    *ask = (struct ask){.gateway = gateway, .id = ++gateway->last_ask_id, .done = done, .arg = arg};
    LIST_INSERT_HEAD(&gateway->asks, ask, link);
    bool too_many = ++gateway->ask_count > MOST_ASKS;
    timer_start(&ask->end, gateway, too_many ? AT_ONCE : ASK_TIMEOUT_MS, on_end, ask);
    if (!too_many)
        outbox_send(gateway, MSG_ASK,
                    json_pack("{s:I, s:o, s:i, s:o*, s:o*}", "id", ask->id, "host",
                              json_from_text(conn->host.text), "port", conn->port, "request",
                              request ? json_from_text(request) : NULL, "once",
                              only_once ? json_true() : NULL));
    return ask;
}

void ask_cancel(struct ask *ask)
{
    if (!ask)
        return;
    LIST_REMOVE(ask, link);
    ask->gateway->ask_count--;
    watch_stop(&ask->end);
    free(ask);
}

void ask_answer(struct gateway *gateway, const json_t *answer)
{
    json_int_t id = json_integer_value(json_object_get(answer, "id"));
    for (struct ask *ask = LIST_FIRST(&gateway->asks); ask; ask = LIST_NEXT(ask, link)) {
        if (ask->id == id) {
            ask->allowed = json_is_true(json_object_get(answer, "allow"));
            watch_add(&ask->end, AT_ONCE);
        }
    }
}
