#include "inside/landlock/sockets.h"

#include "inside/guard/open.h"
#include "inside/monitor/descendants.h"
#include "lib/base/directory.h"

#include <linux/netlink.h>
#include <stdio.h>

enum {
    LEAST_SWEEP_AT = 4096,
    TYPE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
};

/* Under the lock. */
static struct own_socket *record_of(const struct own_sockets *sockets, ino_t inode)
{
    struct own_socket *record = sockets->buckets[inode % SOCKET_BUCKETS];
    while (record && record->inode != inode)
        record = record->next;
    return record;
}

static void note_open_sockets(const char *process, json_t *open)
{
    autofree char *path = xasprintf("/proc/%s/fd", process);
    for_each_entry (entry, listing, path) {
        char text[64] = "";
        if (readlinkat(dirfd(listing), entry->d_name, text, sizeof text - 1) > 0 &&
            starts_with(text, "socket:"))
            (void)set_add(open, text);
    }
}

void sockets_sweep(struct own_sockets *sockets)
{
    unsigned sweep = sockets->sweeps++;
    autojson json_t *open = json_object();
    autostrv struct strv processes = {0};
    descendants_list(&processes);
    for_each_string (process, &processes)
        note_open_sockets(*process, open);

    hold_lock(&sockets->lock);
    for_each_in (bucket, sockets->buckets) {
        for (struct own_socket **link = bucket, *record; (record = *link);) {
            autofree char *name = xasprintf("socket:[%ju]", (uintmax_t)record->inode);
            if (record->made_in > sweep || set_has(open, name)) {
                link = &record->next;
                continue;
            }
            *link = record->next;
            sockets->count--;
            close_fd(&record->copy);
            free(record);
        }
    }
    sockets->sweep_at = 2 * sockets->count;
}

int sockets_find(const struct call *call, struct own_socket *socket)
{
    struct own_sockets *sockets = &call->guard->sockets;
    *socket = (struct own_socket){.copy = -1};
    char link[64];
    struct stat status;
    (void)snprintf(link, sizeof link, "%d/fd/%d", call->thread, call->fd);
    if (fstatat(call->guard->proc, link, &status, 0) < 0)
        return -EBADF;
    if (!S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    hold_lock(&sockets->lock);
    const struct own_socket *record = record_of(sockets, status.st_ino);
    if (!record)
        return 0;
    *socket = *record;
    socket->copy = record->copy < 0 ? -1 : fcntl(record->copy, F_DUPFD_CLOEXEC, 0);
    return record->copy >= 0 && socket->copy < 0 ? -errno : 0;
}

void sockets_update(const struct call *call, const struct own_socket *socket, bool keep)
{
    hold_lock(&call->guard->sockets.lock);
    struct own_socket *record = record_of(&call->guard->sockets, socket->inode);
    if (!record)
        return;
    record->local = socket->local;
    record->peer = socket->peer;
    record->resolves = socket->resolves;
    if (!keep)
        close_fd(&record->copy);
}

static int make_stream(int family, int type, int protocol)
{
    int kind = type & ~TYPE_FLAGS;
    if ((is_inet(family) && (kind != SOCK_STREAM || (protocol && protocol != IPPROTO_TCP))) ||
        (family == AF_NETLINK && protocol != NETLINK_ROUTE) ||
        (family == AF_UNIX && kind == SOCK_RAW))
        return -EPROTONOSUPPORT;
    if (!is_inet(family) && family != AF_UNIX && family != AF_NETLINK)
        return -EAFNOSUPPORT;
    autoclose int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    /* Without a capability this cannot be undone. */
    if (fd < 0 ||
        (is_inet(family) && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0))
        return -errno;
    return steal_fd(&fd);
}

static int make_datagram(int type, int *other_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    (void)fcntl(ends[0], F_SETFL, type & SOCK_NONBLOCK ? O_NONBLOCK : 0);
    *other_end = ends[1];
    return ends[0];
}

/* Takes the record. Returns whether a sweep is due. */
static bool remember(struct own_sockets *sockets, struct own_socket *record)
{
    hold_lock(&sockets->lock);
    record->next = sockets->buckets[record->inode % SOCKET_BUCKETS];
    sockets->buckets[record->inode % SOCKET_BUCKETS] = record;
    return ++sockets->count >= sockets->sweep_at + LEAST_SWEEP_AT;
}

long serve_socket(struct call *call)
{
    struct own_sockets *sockets = &call->guard->sockets;
    int family = (int)call->values[0];
    int type = (int)call->values[1];
    int protocol = (int)call->values[2];
    bool is_udp = is_inet(family) && (protocol == 0 || protocol == IPPROTO_UDP);
    bool is_datagram = (type & ~TYPE_FLAGS) == SOCK_DGRAM && (family == AF_UNIX || is_udp);
    autoclose int other_end = -1;
    autoclose int fd = -EMFILE;
    for (int round = 0; round < 2 && fd == -EMFILE; round++) {
        if (round > 0)
            sockets_sweep(sockets);
        fd = is_datagram ? make_datagram(type, &other_end) : make_stream(family, type, protocol);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    int given = fd;
    struct own_socket *record = xmalloc(sizeof *record);
    *record = (struct own_socket){.inode = status.st_ino,
                                  .copy = steal_fd(is_datagram ? &other_end : &fd),
                                  .family = family,
                                  .is_datagram = is_datagram,
                                  .made_in = UINT_MAX};
    /* First, or the caller's next call could miss it. The hand-over waits until the caller runs. */
    bool sweep_is_due = remember(sockets, record);
    call->only_reads = true; /* so that the reply goes with the descriptor */
    call->flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0;
    long result = open_hand_over(call, given);
    record->made_in = sockets->sweeps;
    if (sweep_is_due)
        sockets_sweep(sockets);
    return result;
}

/* One end of a pair of datagram sockets could send to any path. */
long serve_socketpair(struct call *call)
{
    int type = (int)call->values[1];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (type & SOCK_NONBLOCK), 0, ends) < 0)
        return -errno;
    call->flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0;
    for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
        autoclose int end = ends[i];
        ends[i] = (int)open_hand_over(call, end);
    }
    if (ends[0] < 0 || ends[1] < 0)
        return ends[0] < 0 ? ends[0] : ends[1];
    return caller_store(call, call->values[3], ends, sizeof ends);
}
