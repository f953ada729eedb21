/* sendto, sendmsg and sendmmsg, by which a datagram socket reaches a path without connect. Where
 * Landlock guards sockets, the guard sends only to the host's; elsewhere it sends everything. */
#include "inside/guard/control.h"
#include "inside/guard/peer.h"
#include "inside/guard/wait.h"
#include "lib/base/mem.h"

#include <signal.h>

enum {
    /* A stream is sent in pieces of this size, and a longer datagram is refused. */
    MOST_PIECE_BYTES = 4 << 20,
    MOST_CONTROL_BYTES = 128 << 10,
    MOST_PASSED_FDS = 253, /* as in the kernel */
};

struct message {
    int socket;
    int flags;
    struct peer peer;
    struct iovec *parts; /* in the caller's memory */
    size_t part_count;
    struct iovec piece;
    char *control;
    size_t control_len;
    int passed[MOST_PASSED_FDS];
    size_t passed_count;
};

static void drop_control(struct message *message)
{
    while (message->passed_count > 0)
        close_fd(&message->passed[--message->passed_count]);
    free(steal(message->control));
    message->control_len = 0;
}

static void message_free(struct message *message)
{
    drop_control(message);
    peer_free(&message->peer);
    free(message->parts);
}

#define automessage __attribute__((cleanup(message_free)))

static int translate_rights(const struct call *call, struct message *message, char *data,
                            size_t len)
{
    for (size_t at = 0; at + sizeof(int) <= len; at += sizeof(int)) {
        if (message->passed_count == MOST_PASSED_FDS)
            return -EINVAL;
        int fd = -1;
        memcpy(&fd, data + at, sizeof fd);
        fd = caller_descriptor(call, fd);
        if (fd < 0)
            return fd;
        message->passed[message->passed_count++] = fd;
        memcpy(data + at, &fd, sizeof fd);
    }
    return 0;
}

/* The kernel accepts no process id but the sender's, and that is now the guard's. */
static int translate_credentials(const struct call *call, char *data, size_t len)
{
    struct ucred claimed;
    struct caller_status status;
    if (len != sizeof claimed)
        return -EINVAL;
    memcpy(&claimed, data, len);
    if (caller_status(call, &status) < 0 || claimed.pid != status.process)
        return -EPERM;
    claimed.pid = getpid();
    memcpy(data, &claimed, len);
    return 0;
}

static int translate_control(const struct call *call, struct message *message)
{
    struct cursor rest = cursor_over(message->control, message->control_len);
    for (;;) {
        struct cmsghdr header;
        struct cursor data;
        int result = control_next(&rest, &header, &data);
        if (result <= 0)
            return result < 0 ? -EINVAL : 0;
        if (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS)
            result = translate_rights(call, message, (char *)data.at, data.left);
        else if (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_CREDENTIALS)
            result = translate_credentials(call, (char *)data.at, data.left);
        if (result < 0)
            return result;
    }
}

static int read_body(const struct call *call, const struct msghdr *header, struct message *message)
{
    if (header->msg_iovlen > UIO_MAXIOV)
        return -EMSGSIZE;
    if (header->msg_controllen > MOST_CONTROL_BYTES)
        return -ENOBUFS;
    message->part_count = header->msg_iovlen;
    message->parts = xcalloc(message->part_count + 1, sizeof *message->parts);
    message->control_len = header->msg_controllen;
    message->control = xmalloc(message->control_len + 1);
    int result = caller_fetch(call, (uintptr_t)header->msg_iov, message->parts,
                              message->part_count * sizeof *message->parts);
    if (result == 0)
        result = caller_fetch(call, (uintptr_t)header->msg_control, message->control,
                              message->control_len);
    return result < 0 ? result : translate_control(call, message);
}

/* Reads the bytes after the first `sent`, as many as fit a piece. Returns 1 if more follow. */
static int read_piece(const struct call *call, const struct message *message, size_t sent,
                      struct buf *piece)
{
    for (size_t i = 0; i < message->part_count; i++) {
        const struct iovec *part = &message->parts[i];
        if (part->iov_len > SSIZE_MAX)
            return -EINVAL;
        size_t skipped = sent < part->iov_len ? sent : part->iov_len;
        sent -= skipped;
        size_t left = part->iov_len - skipped;
        size_t len = left < MOST_PIECE_BYTES - piece->len ? left : MOST_PIECE_BYTES - piece->len;
        int result =
            caller_fetch(call, (uintptr_t)part->iov_base + skipped, buf_reserve(piece, len), len);
        if (result < 0)
            return result;
        buf_commit(piece, len);
        if (len < left)
            return 1;
    }
    return 0;
}

static long try_send(void *argument)
{
    struct message *message = argument;
    struct msghdr header = {
        .msg_name = message->peer.len ? &message->peer.address : NULL,
        .msg_namelen = message->peer.len,
        .msg_iov = &message->piece,
        .msg_iovlen = 1,
        .msg_control = message->control,
        .msg_controllen = message->control_len,
    };
    return call_result(sendmsg(message->socket, &header, message->flags | MSG_NOSIGNAL));
}

static long send_whole(struct call *call, struct message *message)
{
    /* The kernel would go on reading from a buffer that the guard has freed. */
    if (message->flags & MSG_ZEROCOPY)
        return -ENOBUFS;
    bool stream = socket_option(message->socket, SO_TYPE) == SOCK_STREAM;
    for (size_t sent = 0;;) {
        autobuf struct buf piece = {0};
        int more = read_piece(call, message, sent, &piece);
        message->piece = (struct iovec){piece.data, piece.len};
        long result = more < 0          ? more
                      : more && !stream ? -EMSGSIZE
                                        : wait_for_socket(call, message->socket, try_send, message);
        if (result == -EPIPE && stream && sent == 0 && !(message->flags & MSG_NOSIGNAL))
            call->signal = SIGPIPE;
        if (result < 0)
            return sent > 0 ? (long)sent : result;
        sent += (size_t)result;
        /* On a blocking stream, a short send is the guard's own timer at work. */
        if (!stream || (!more && (size_t)result == piece.len))
            return (long)sent;
        drop_control(message);
    }
}

/* Reads the destination and takes the socket. Returns 0 if the guard must send. */
static long prepare(struct call *call, uint64_t name, int name_len, int socket,
                    struct message *message)
{
    message->socket = socket;
    message->flags = call->flags;
    int result = name ? peer_read(call, name, name_len, &message->peer) : 0;
    if (result < 0)
        return result;
    /* Other types refuse a destination or ignore it. */
    if (message->peer.address.any.sa_family == AF_UNIX &&
        socket_option(socket, SO_DOMAIN) == AF_UNIX && socket_option(socket, SO_TYPE) == SOCK_DGRAM)
        result = peer_admit(call, &message->peer);
    if (result == 0 && peer_kernel_guards(call))
        return CALL_CONTINUE;
    return result < 0 ? result : 0;
}

long serve_sendto(struct call *call)
{
    autoclose int socket = caller_descriptor(call, call->fd);
    if (socket < 0)
        return socket;
    automessage struct message message = {.peer = PEER_INIT};
    long result = prepare(call, call->values[2], (int)call->values[3], socket, &message);
    if (result < 0)
        return result;
    message.parts = xmalloc(sizeof *message.parts);
    message.parts[0] = caller_range(call->values[0], call->values[1]);
    message.part_count = 1;
    return send_whole(call, &message);
}

static bool is_packet_connection(int socket)
{
    return socket_option(socket, SO_TYPE) == SOCK_SEQPACKET &&
           socket_option(socket, SO_DOMAIN) == AF_UNIX;
}

/* Chromium learns the id of each new process from the credentials of its first packet, and hangs
 * if they are init's. Such a socket ignores a destination, so the kernel may send, provided that
 * nothing can put a datagram socket under the caller's descriptor meanwhile. */
static bool caller_may_send_itself(const struct call *call)
{
    struct caller_status status;
    if (caller_status(call, &status) < 0 || status.threads != 1 || call->guard->descriptors_shared)
        return false;
    /* Only from here on is the descriptor fixed: a thread may have replaced it and ended. */
    autoclose int socket = caller_descriptor(call, call->fd);
    return socket >= 0 && is_packet_connection(socket);
}

static long send_header(struct call *call, const struct msghdr *header)
{
    if (!header->msg_name && peer_kernel_guards(call))
        return CALL_CONTINUE;
    autoclose int socket = caller_descriptor(call, call->fd);
    if (socket < 0)
        return socket;
    if (is_packet_connection(socket) && caller_may_send_itself(call))
        return CALL_CONTINUE;
    int name_len = (int)header->msg_namelen;
    if (name_len > (int)sizeof(struct sockaddr_storage))
        name_len = sizeof(struct sockaddr_storage);
    automessage struct message message = {.peer = PEER_INIT};
    long result = prepare(call, (uintptr_t)header->msg_name, name_len, socket, &message);
    if (result == 0)
        result = read_body(call, header, &message);
    return result < 0 ? result : send_whole(call, &message);
}

long serve_sendmsg(struct call *call)
{
    struct msghdr header;
    int result = caller_fetch(call, call->values[0], &header, sizeof header);
    return result < 0 ? result : send_header(call, &header);
}

long serve_sendmmsg(struct call *call)
{
    unsigned count = (unsigned)call->values[1];
    long sent = 0;
    for (; sent < count && sent < UIO_MAXIOV; sent++) {
        uint64_t at = call->values[0] + (uint64_t)sent * sizeof(struct mmsghdr);
        struct msghdr header;
        long result = caller_fetch(call, at, &header, sizeof header);
        if (result == 0)
            result = send_header(call, &header);
        unsigned len = (unsigned)result;
        if (result >= 0)
            result = caller_store(call, at + offsetof(struct mmsghdr, msg_len), &len, sizeof len);
        if (result < 0)
            return sent > 0 ? sent : result;
    }
    return sent;
}
