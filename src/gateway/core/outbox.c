#include "gateway/core/outbox.h"

#include "gateway/core/limit.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

#include <poll.h>
#include <string.h>

struct message {
    STAILQ_ENTRY(message) link;
    enum msg_type type;
    size_t len;
    char body[];
};

struct outbox {
    int control;
    struct event_watch room;
    STAILQ_HEAD(, message) queue;
    size_t queued_bytes;
    uint64_t unreported; /* events dropped since the launcher was last told so */
};

static void enqueue(struct outbox *outbox, enum msg_type type, const void *body, size_t len)
{
    struct message *message = xmalloc(sizeof *message + len);
    *message = (struct message){.type = type, .len = len};
    if (len > 0)
        memcpy(message->body, body, len);
    outbox->queued_bytes += len;
    STAILQ_INSERT_TAIL(&outbox->queue, message, link);
}

static void report_loss(struct outbox *outbox)
{
    autofree char *reason = xasprintf("%llu events came faster than they could be recorded",
                                      (unsigned long long)outbox->unreported);
    autojson json_t *event = event_failure("connect", "the gateway", reason);
    autofree char *text = json_dumps(event, JSON_COMPACT);
    if (text)
        enqueue(outbox, MSG_EVENT, text, strlen(text));
    outbox->unreported = 0;
}

/* Returns whether the queue is empty. */
static bool flush(struct outbox *outbox)
{
    for (struct message *message; (message = STAILQ_FIRST(&outbox->queue));) {
        if (msg_send(outbox->control, message->type, message->body, message->len) < 0 &&
            errno == EAGAIN)
            return false;
        STAILQ_REMOVE_HEAD(&outbox->queue, link);
        outbox->queued_bytes -= message->len;
        free(message);
        if (STAILQ_EMPTY(&outbox->queue) && outbox->unreported > 0)
            report_loss(outbox);
    }
    return true;
}

static void on_room(void *arg)
{
    struct outbox *outbox = arg;
    if (!flush(outbox))
        watch_add(&outbox->room, NO_TIMEOUT);
}

void outbox_open(struct gateway *gateway, int control)
{
    struct outbox *outbox = xcalloc(1, sizeof *outbox);
    outbox->control = control;
    watch_start(&outbox->room, gateway, control, EV_WRITE, on_room, outbox);
    STAILQ_INIT(&outbox->queue);
    gateway->outbox = outbox;
}

void outbox_send_bytes(struct gateway *gateway, enum msg_type type, const void *body, size_t len)
{
    enqueue(gateway->outbox, type, body, len);
    on_room(gateway->outbox);
}

void outbox_send(struct gateway *gateway, enum msg_type type, json_t *value)
{
    struct outbox *outbox = gateway->outbox;
    bool full = type == MSG_EVENT && outbox->queued_bytes > MOST_QUEUED_BYTES;
    autofree char *text = full ? NULL : json_dumps(value, JSON_COMPACT);
    json_decref(value);
    if (text) {
        outbox_send_bytes(gateway, type, text, strlen(text));
    } else {
        gateway->counters.events_lost++;
        outbox->unreported++;
    }
}

void outbox_event(struct gateway *gateway, json_t *event)
{
    outbox_send(gateway, MSG_EVENT, event);
}

void outbox_allowed(struct gateway *gateway, const char *kind, const char *target,
                    const struct verdict *verdict)
{
    if (policy_get(&gateway->rules->policy, KEY_EVENTS))
        outbox_event(gateway, event_verdict(kind, target, verdict));
}

void outbox_close(struct gateway *gateway)
{
    struct outbox *outbox = steal(gateway->outbox);
    struct pollfd room = {.fd = outbox->control, .events = POLLOUT};
    while (!flush(outbox) && poll(&room, 1, LINGER_MS) > 0)
        continue;
    /* With no socket, every message that is left fails and is freed. */
    outbox->control = -1;
    (void)flush(outbox);
    watch_stop(&outbox->room);
    free(outbox);
}
