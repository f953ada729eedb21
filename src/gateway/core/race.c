#include "gateway/core/race.h"

#include "gateway/core/sock.h"
#include "lib/base/mem.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

struct attempt {
    struct race *race;
    struct sockaddr_storage address;
    socklen_t len;
    int fd;
    struct event *connected;
};

struct race {
    struct gateway *gateway;
    race_done *done;
    void *arg;
    struct event *next;
    int code;
    size_t count, started, running;
    struct attempt attempts[];
};

static void attempt_stop(struct attempt *attempt)
{
    watch_free(&attempt->connected);
    close_fd(&attempt->fd);
}

void race_cancel(struct race *race)
{
    if (!race)
        return;
    for (size_t i = 0; i < race->count; i++)
        attempt_stop(&race->attempts[i]);
    watch_free(&race->next);
    free(race);
}

static void race_end(struct race *race, int fd)
{
    race_done *done = race->done;
    void *arg = race->arg;
    int code = race->code;
    race_cancel(race);
    done(arg, fd, code);
}

/* That a machine has no route for one family says least about why a host cannot be reached. */
static void note_failure(struct race *race, int code)
{
    if (race->code == 0 || race->code == ENETUNREACH || race->code == EAFNOSUPPORT ||
        race->code == EADDRNOTAVAIL)
        race->code = code;
}

/* The client's own keep-alive probes end at the gateway, so it sends some in their place: they hold
 * a NAT's mapping through a long silence, and find a peer that has vanished. */
static void keep_alive(int fd)
{
    int on = 1;
    int seconds = KEEP_ALIVE_SECONDS;
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

static void on_connected(int fd, short what, void *arg)
{
    struct attempt *attempt = arg;
    struct race *race = attempt->race;
    int code = ENOMEM;
    socklen_t size = sizeof code;
    if (what & EV_WRITE)
        (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size);
    /* After a reset the peer did answer, and what it said first can still be read. */
    if (code == 0 || code == ECONNRESET || code == EPIPE) {
        watch_free(&attempt->connected);
        sock_adopt(fd);
        keep_alive(fd);
        race_end(race, steal_fd(&attempt->fd));
        return;
    }
    note_failure(race, code);
    attempt_stop(attempt);
    race->running--;
    event_active(race->next, EV_TIMEOUT, 1);
}

static bool attempt_start(struct attempt *attempt)
{
    struct race *race = attempt->race;
    attempt->fd = socket(attempt->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (attempt->fd < 0 ||
        (connect(attempt->fd, (struct sockaddr *)&attempt->address, attempt->len) < 0 &&
         errno != EINPROGRESS)) {
        note_failure(race, errno);
        attempt_stop(attempt);
        return false;
    }
    attempt->connected = watch_new(race->gateway, attempt->fd, EV_WRITE, on_connected, attempt);
    watch_add(attempt->connected, -1);
    race->running++;
    return true;
}

static void on_next(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct race *race = arg;
    while (race->started < race->count && !attempt_start(&race->attempts[race->started++]))
        continue;
    if (race->started < race->count)
        watch_add(race->next, NEXT_ADDRESS_MS);
    else if (race->running == 0)
        race_end(race, -1);
}

/* The first address not yet taken, of another family than `last` if there is one. */
static size_t pick(const struct addresses *addresses, const bool *taken, enum host_kind last)
{
    size_t first = addresses->count;
    for (size_t i = 0; i < addresses->count; i++) {
        if (taken[i])
            continue;
        if (addresses->items[i].host.kind != last)
            return i;
        if (first == addresses->count)
            first = i;
    }
    return first;
}

struct race *race_start(struct gateway *gateway, const struct addresses *addresses, uint16_t port,
                        race_done *done, void *arg)
{
    struct race *race = xcalloc(1, sizeof *race + addresses->count * sizeof race->attempts[0]);
    *race = (struct race){.gateway = gateway, .done = done, .arg = arg, .count = addresses->count};
    bool taken[MOST_ADDRESSES] = {false};
    enum host_kind last = HOST_NAME;
    for (size_t i = 0; i < race->count; i++) {
        size_t chosen = pick(addresses, taken, last);
        const struct host *host = &addresses->items[chosen].host;
        taken[chosen] = true;
        last = host->kind;
        struct attempt *attempt = &race->attempts[i];
        *attempt = (struct attempt){.race = race, .fd = -1};
        attempt->len = host_to_sockaddr(host, port, &attempt->address);
    }
    race->next = watch_new(gateway, -1, 0, on_next, race);
    event_active(race->next, EV_TIMEOUT, 1);
    return race;
}
