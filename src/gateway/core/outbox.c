#include "gateway/core/outbox.h"

#include "gateway/core/limit.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

#include <poll.h>
#include <string.h>
#include <sys/queue.h>

struct letter {
    STAILQ_ENTRY(letter) link;
    enum msg_type type;
    size_t len;
    char body[];
};

struct outbox {
    int control;
    struct event *room;
    STAILQ_HEAD(, letter) queue;
    size_t queued_bytes;
    uint64_t unreported; /* events dropped since the launcher was last told so */
};

static void enqueue(struct outbox *outbox, enum msg_type type, const void *body, size_t len)
{
    struct letter *letter = xmalloc(sizeof *letter + len);
    *letter = (struct letter){.type = type, .len = len};
    if (len > 0)
        memcpy(letter->body, body, len);
    outbox->queued_bytes += len;
    STAILQ_INSERT_TAIL(&outbox->queue, letter, link);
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
    for (struct letter *letter; (letter = STAILQ_FIRST(&outbox->queue));) {
        if (msg_send(outbox->control, letter->type, letter->body, letter->len) < 0 &&
            errno == EAGAIN)
            return false;
        STAILQ_REMOVE_HEAD(&outbox->queue, link);
        outbox->queued_bytes -= letter->len;
        free(letter);
        if (STAILQ_EMPTY(&outbox->queue) && outbox->unreported > 0)
            report_loss(outbox);
    }
    return true;
}

static void on_room(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct outbox *outbox = arg;
    if (!flush(outbox))
        watch_add(outbox->room, -1);
}

void outbox_open(struct gateway *gateway, int control)
{
    struct outbox *outbox = xcalloc(1, sizeof *outbox);
    outbox->control = control;
    outbox->room = watch_new(gateway, control, EV_WRITE, on_room, outbox);
    STAILQ_INIT(&outbox->queue);
    gateway->outbox = outbox;
}

void outbox_send_bytes(struct gateway *gateway, enum msg_type type, const void *body, size_t len)
{
    enqueue(gateway->outbox, type, body, len);
    on_room(-1, EV_WRITE, gateway->outbox);
}

void outbox_send(struct gateway *gateway, enum msg_type type, json_t *value)
{
    struct outbox *outbox = gateway->outbox;
    bool full = type == MSG_EVENT && outbox->queued_bytes > MOST_QUEUED_BYTES;
    autofree char *text = full ? NULL : json_dumps(value, JSON_COMPACT);
    json_decref(value);
    if (!text) {
        gateway->counters.events_lost++;
        outbox->unreported++;
        return;
    }
    outbox_send_bytes(gateway, type, text, strlen(text));
}

void outbox_event(struct gateway *gateway, json_t *event)
{
    outbox_send(gateway, MSG_EVENT, event);
}

bool outbox_wants_allowed(const struct gateway *gateway)
{
    return policy_get(&gateway->rules->policy, KEY_EVENTS) != NULL;
}

void outbox_close(struct gateway *gateway)
{
    struct outbox *outbox = steal(gateway->outbox);
    struct pollfd room = {.fd = outbox->control, .events = POLLOUT};
    while (!flush(outbox) && poll(&room, 1, LINGER_MS) > 0)
        continue;
    /* With no socket, every letter that is left fails and is freed. */
    outbox->control = -1;
    (void)flush(outbox);
    watch_free(&outbox->room);
    free(outbox);
}
