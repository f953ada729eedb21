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

/* Under the lock. Where the inode is, or would be. */
static size_t index_of(const struct own_sockets *sockets, ino_t inode)
{
    size_t first = 0;
    for (size_t end = sockets->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (sockets->list[middle].inode < inode)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static struct own_socket *record_of(const struct own_sockets *sockets, ino_t inode)
{
    size_t at = index_of(sockets, inode);
    return at < sockets->count && sockets->list[at].inode == inode ? &sockets->list[at] : NULL;
}

static void note_open_sockets(const char *process, json_t *open)
{
    autofree char *path = xasprintf("/proc/%s/fd", process);
    for_each_entry (entry, listing, path) {
        char text[64] = "";
        if (readlinkat(dirfd(listing), entry->d_name, text, sizeof text - 1) > 0 &&
            starts_with(text, "socket:"))
            (void)json_object_set_new_nocheck(open, text, json_true());
    }
}

void sockets_sweep(struct own_sockets *sockets)
{
    (void)pthread_mutex_lock(&sockets->lock);
    unsigned sweep = sockets->sweeps++;
    (void)pthread_mutex_unlock(&sockets->lock);
    autojson json_t *open = json_object();
    autostrv struct strv processes = {0};
    descendants_list(&processes);
    for_each_string (process, &processes)
        note_open_sockets(*process, open);

    (void)pthread_mutex_lock(&sockets->lock);
    size_t kept = 0;
    for (size_t i = 0; i < sockets->count; i++) {
        struct own_socket *socket = &sockets->list[i];
        autofree char *name = xasprintf("socket:[%ju]", (uintmax_t)socket->inode);
        if (socket->made_in > sweep || json_object_get(open, name))
            sockets->list[kept++] = *socket;
        else
            close_fd(&socket->copy);
    }
    sockets->count = kept;
    sockets->sweep_at = 2 * kept;
    (void)pthread_mutex_unlock(&sockets->lock);
}

/* Takes the record's copy. No sweep forgets it until mark_given(). */
static void remember(struct own_sockets *sockets, struct own_socket socket)
{
    (void)pthread_mutex_lock(&sockets->lock);
    socket.made_in = UINT_MAX;
    size_t at = index_of(sockets, socket.inode);
    sockets->list = array_grow(sockets->list, sockets->count, sizeof socket);
    memmove(&sockets->list[at + 1], &sockets->list[at], (sockets->count++ - at) * sizeof socket);
    sockets->list[at] = socket;
    (void)pthread_mutex_unlock(&sockets->lock);
}

static void mark_given(struct own_sockets *sockets, ino_t inode)
{
    (void)pthread_mutex_lock(&sockets->lock);
    record_of(sockets, inode)->made_in = sockets->sweeps;
    bool due = sockets->count >= sockets->sweep_at + LEAST_SWEEP_AT;
    (void)pthread_mutex_unlock(&sockets->lock);
    if (due)
        sockets_sweep(sockets);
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
    (void)pthread_mutex_lock(&sockets->lock);
    const struct own_socket *record = record_of(sockets, status.st_ino);
    if (record) {
        *socket = *record;
        socket->copy = record->copy < 0 ? -1 : fcntl(record->copy, F_DUPFD_CLOEXEC, 0);
    }
    int result = record && record->copy >= 0 && socket->copy < 0 ? -errno : 0;
    (void)pthread_mutex_unlock(&sockets->lock);
    return result;
}

void sockets_update(const struct call *call, const struct own_socket *socket, bool keep)
{
    struct own_sockets *sockets = &call->guard->sockets;
    (void)pthread_mutex_lock(&sockets->lock);
    struct own_socket *record = record_of(sockets, socket->inode);
    if (record) {
        record->local = socket->local;
        record->peer = socket->peer;
        record->resolves = socket->resolves;
    }
    if (record && !keep)
        close_fd(&record->copy);
    (void)pthread_mutex_unlock(&sockets->lock);
}

static int make_stream(int family, int type, int protocol)
{
    bool is_inet = family == AF_INET || family == AF_INET6;
    if ((is_inet &&
         ((type & ~TYPE_FLAGS) != SOCK_STREAM || (protocol && protocol != IPPROTO_TCP))) ||
        (family == AF_NETLINK && protocol != NETLINK_ROUTE) ||
        (family == AF_UNIX && (type & ~TYPE_FLAGS) == SOCK_RAW))
        return -EPROTONOSUPPORT;
    if (!is_inet && family != AF_UNIX && family != AF_NETLINK)
        return -EAFNOSUPPORT;
    autoclose int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    /* Without a capability this cannot be undone. */
    if (fd < 0 || (is_inet && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0))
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

long serve_socket(struct call *call)
{
    int type = (int)call->values[1];
    int protocol = (int)call->values[2];
    struct own_socket record = {.copy = -1, .family = (int)call->values[0]};
    record.is_datagram =
        (type & ~TYPE_FLAGS) == SOCK_DGRAM &&
        (record.family == AF_UNIX || ((record.family == AF_INET || record.family == AF_INET6) &&
                                      (protocol == 0 || protocol == IPPROTO_UDP)));
    autoclose int fd = -EMFILE;
    for (int round = 0; round < 2 && fd == -EMFILE; round++) {
        if (round > 0)
            sockets_sweep(&call->guard->sockets);
        fd = record.is_datagram ? make_datagram(type, &record.copy)
                                : make_stream(record.family, type, protocol);
    }
    struct stat status;
    call->flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0;
    if (fd < 0 || fstat(fd, &status) < 0) {
        close_fd(&record.copy);
        return fd < 0 ? fd : -errno;
    }
    int given = fd;
    record.inode = status.st_ino;
    record.copy = record.is_datagram ? record.copy : steal_fd(&fd);
    /* First, so that the reply can go with the descriptor. */
    remember(&call->guard->sockets, record);
    call->only_reads = true;
    long result = open_hand_over(call, given);
    mark_given(&call->guard->sockets, record.inode);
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
