#include "lib/protocol/msg.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/phrase.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* A longer body travels in a memory file, whose descriptor is sent last. */
enum {
    MOST_INLINE = 8192,
};

struct header {
    uint32_t type;
    uint32_t in_file;
};

union control {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(sizeof(int) * (MSG_MOST_FDS + 1))];
};

static int refuse(int code)
{
    errno = code;
    return -1;
}

int msg_pair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
}

pid_t msg_fork(int *socket)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return -1;
    autoclose int parents = ends[0];
    autoclose int childs = ends[1];
    pid_t pid = fork();
    if (pid >= 0)
        *socket = steal_fd(pid == 0 ? &childs : &parents);
    return pid;
}

static int send_packet(int socket, struct header header, const void *body, size_t len,
                       const int *fds, size_t fd_count)
{
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body, len}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};
    union control control = {.bytes = {0}};
    if (fd_count > 0) {
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(sizeof(int) * fd_count);
        control.align.cmsg_level = SOL_SOCKET;
        control.align.cmsg_type = SCM_RIGHTS;
        control.align.cmsg_len = CMSG_LEN(sizeof(int) * fd_count);
        memcpy(control.bytes + CMSG_LEN(0), fds, sizeof(int) * fd_count);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

int msg_send_fds(int socket, enum msg_type type, const void *body, size_t len, const int *fds,
                 size_t fd_count)
{
    if (fd_count > MSG_MOST_FDS || len > MSG_MOST_BYTES)
        return refuse(EMSGSIZE);
    if (len <= MOST_INLINE)
        return send_packet(socket, (struct header){type, false}, body, len, fds, fd_count);
    autoclose int file = memfd_create("bawn-message", MFD_CLOEXEC);
    if (file < 0 || write_all(file, body, len) < 0)
        return -1;
    int all[MSG_MOST_FDS + 1];
    for (size_t i = 0; i < fd_count; i++)
        all[i] = fds[i];
    all[fd_count] = file;
    return send_packet(socket, (struct header){type, true}, NULL, 0, all, fd_count + 1);
}

int msg_forward(int socket, const struct msg *msg)
{
    if (msg->in_file)
        return send_packet(socket, (struct header){msg->type, true}, NULL, 0, &msg->file, 1);
    return msg_send(socket, msg->type, msg->body.data, msg->body.len);
}

int msg_send(int socket, enum msg_type type, const void *body, size_t len)
{
    return msg_send_fds(socket, type, body, len, NULL, 0);
}

int msg_send_json(int socket, enum msg_type type, const json_t *value)
{
    autofree char *text = json_dumps(value, JSON_COMPACT);
    return text ? msg_send(socket, type, text, strlen(text)) : refuse(EINVAL);
}

/* Moves the received descriptors into msg and *file. Returns false if there were too many. */
static bool take_fds(struct msghdr *packet, bool in_file, struct msg *msg, int *file)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(packet);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return true;
    size_t count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(control) + i * sizeof fd, sizeof fd);
        if (in_file && i + 1 == count) {
            *file = fd;
        } else if (msg->fd_count < MSG_MOST_FDS) {
            msg->fds[msg->fd_count++] = fd;
        } else {
            close_fd(&fd);
            fits = false;
        }
    }
    return fits;
}

int msg_receive_unread(int socket, struct msg *msg)
{
    msg_free(msg);
    struct header header = {0};
    char body[MOST_INLINE];
    struct iovec parts[] = {{&header, sizeof header}, {body, sizeof body}};
    union control control;
    struct msghdr packet = {.msg_iov = parts,
                            .msg_iovlen = ARRAY_LEN(parts),
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t got = 0;
    /* ECONNRESET says that the peer left messages unread; its own may still be queued. */
    do {
        got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    } while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    if (got <= 0)
        return (int)got;
    autoclose int file = -1;
    bool fits = take_fds(&packet, header.in_file, msg, &file);
    if (packet.msg_flags & MSG_CTRUNC)
        return refuse(EMFILE);
    if (!fits || (packet.msg_flags & MSG_TRUNC) || (size_t)got < sizeof header ||
        header.type == 0 || header.type >= MSG_TYPE_END || (header.in_file && file < 0))
        return refuse(EPROTO);
    msg->type = header.type;
    msg->in_file = header.in_file;
    msg->file = steal_fd(&file);
    if (!msg->in_file)
        buf_add(&msg->body, body, (size_t)got - sizeof header);
    return 1;
}

int msg_load(struct msg *msg)
{
    autoclose int file = msg->in_file ? steal_fd(&msg->file) : -1;
    msg->in_file = false;
    if (file < 0)
        return 0;
    struct stat status;
    if (fstat(file, &status) < 0 || status.st_size > MSG_MOST_BYTES)
        return refuse(EPROTO);
    size_t len = (size_t)status.st_size;
    if (pread(file, buf_reserve(&msg->body, len), len, 0) != (ssize_t)len)
        return refuse(EPROTO);
    buf_commit(&msg->body, len);
    return 0;
}

int msg_receive(int socket, struct msg *msg)
{
    int received = msg_receive_unread(socket, msg);
    return received > 0 && msg_load(msg) < 0 ? -1 : received;
}

int msg_read(const struct msg *msg, void *value, size_t size)
{
    if (msg->body.len != size)
        return refuse(EPROTO);
    memcpy(value, msg->body.data, size);
    return 0;
}

void msg_read_error(const struct msg *msg, struct error *err)
{
    if (msg_read(msg, err, sizeof *err) < 0)
        error_set(err, EPROTO, "one of bawn's processes failed");
    err->text[sizeof err->text - 1] = '\0';
    err->fix[sizeof err->fix - 1] = '\0';
    phrase_expand_error(err);
}

json_t *msg_json(const struct msg *msg)
{
    return json_loadb(buf_text(&msg->body), msg->body.len, JSON_REJECT_DUPLICATES, NULL);
}

void msg_free(struct msg *msg)
{
    for (size_t i = 0; i < msg->fd_count; i++)
        close_fd(&msg->fds[i]);
    if (msg->in_file)
        close_fd(&msg->file);
    buf_free(&msg->body);
    *msg = (struct msg){0};
}
