#include "host/live/channel.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/documents/document.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    READ_BYTES = 64 << 10,
    MOST_QUEUED_BYTES = 4 << 20,
};

int channel_check(int fd, struct error *err)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstat(fd, &status) < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
        error_set(err, errno, "--control-fd %d is not usable", fd);
    else if ((flags & O_ACCMODE) == O_WRONLY || (flags & O_PATH) || S_ISDIR(status.st_mode))
        error_set(err, 0, "--control-fd %d cannot be read", fd);
    else
        return 0;
    return fail_with_fix(err, "let this program inherit one end of a socket pair under that "
                              "number, or the reading end of a pipe");
}

static void set_events(struct channel *channel)
{
    channel->watch.events =
        (short)((channel->reading ? POLLIN : 0) | (channel->out.len > 0 ? POLLOUT : 0));
}

static void queue(struct channel *channel, const json_t *message)
{
    autofree char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (text)
        buf_printf(&channel->out, "%s\n", text);
}

static void flush(struct channel *channel)
{
    struct buf *out = &channel->out;
    size_t done = 0;
    while (done < out->len) {
        size_t len = strcspn(out->data + done, "\n") + 1;
        ssize_t sent = send(channel->watch.fd, out->data + done, len, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        channel->writing = sent >= 0;
        done = sent < 0 ? out->len : done + (size_t)sent;
    }
    if (done > 0)
        buf_consume(out, done);
    set_events(channel);
}

void channel_send(struct channel *channel, const json_t *message)
{
    if (!channel->loop || !channel->writing)
        return;
    if (channel->out.len > MOST_QUEUED_BYTES) {
        channel->dropped++;
        return;
    }
    if (channel->dropped > 0) {
        autojson json_t *notice =
            json_pack("{ss sI}", "type", "dropped", "count", (json_int_t)channel->dropped);
        queue(channel, notice);
        channel->dropped = 0;
    }
    queue(channel, message);
    flush(channel);
}

static void end_line(struct channel *channel)
{
    const char *line = buf_text(&channel->in);
    if (channel->skipping || strlen(line) != channel->in.len)
        channel->on_line(channel, NULL);
    else if (line[strspn(line, " \t\r")] != '\0')
        channel->on_line(channel, line);
    channel->skipping = false;
    buf_free(&channel->in);
}

static void take_bytes(struct channel *channel, const char *bytes, size_t left)
{
    while (left > 0) {
        const char *newline = memchr(bytes, '\n', left);
        size_t len = newline ? (size_t)(newline - bytes) : left;
        channel->skipping |= channel->in.len + len > DOCUMENT_MOST_BYTES;
        if (!channel->skipping)
            buf_add(&channel->in, bytes, len);
        if (!newline)
            return;
        end_line(channel);
        bytes += len + 1;
        left -= len + 1;
    }
}

static void receive(struct channel *channel)
{
    autofree char *bytes = xmalloc(READ_BYTES);
    ssize_t got = read(channel->watch.fd, bytes, READ_BYTES);
    if (got > 0) {
        take_bytes(channel, bytes, (size_t)got);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        int code = got == 0 ? 0 : errno;
        channel->reading = false;
        if (code == 0)
            end_line(channel);
        if (channel->on_end)
            channel->on_end(channel, code);
    }
}

static void ready(void *owner, short happened)
{
    struct channel *channel = owner;
    if (channel->reading && (happened & ~POLLOUT))
        receive(channel);
    flush(channel);
}

void channel_open(struct channel *channel, struct loop *loop, int fd)
{
    struct stat status;
    channel->reading = true;
    channel->writing = fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
    channel->loop = loop;
    channel->watch = (struct watch){fd, POLLIN, 0, ready, channel};
    loop_add(loop, &channel->watch);
}

void channel_close(struct channel *channel, int patience_ms)
{
    if (!channel->loop)
        return;
    struct pollfd writable = {.fd = channel->watch.fd, .events = POLLOUT};
    int64_t until = now_ms() + patience_ms;
    for (int64_t left = patience_ms; channel->out.len > 0 && left > 0; left = until - now_ms()) {
        if (poll(&writable, 1, (int)left) > 0)
            flush(channel);
    }
    loop_remove(channel->loop, &channel->watch);
    close_fd(&channel->watch.fd);
    buf_free(&channel->in);
    buf_free(&channel->out);
    *channel = (struct channel){0};
}
