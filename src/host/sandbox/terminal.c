#include "host/sandbox/terminal.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <string.h>

enum {
    CHUNK = 16384,
    MOST_FINAL_CHUNKS = 64,
    /* Keys that were read cannot be put back. A command that ends within this time leaves what
     * was typed ahead to the shell, and a pager in the pipeline has this long to read a key. */
    PATIENCE_MS = 150,
};

static bool in_foreground(const struct terminal *terminal)
{
    /* A terminal that is not the controlling one has no job control to respect. */
    pid_t group = tcgetpgrp(terminal->outer.fd);
    return group == getpgrp() || (group < 0 && errno == ENOTTY);
}

/* A new open file, so that O_NONBLOCK does not reach the shell's. */
static int reopen(int fd)
{
    int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
    unsigned number = 0;
    bool is_master = ioctl(fd, TIOCGPTN, &number) == 0;
    int copy = is_master ? -1 : open(tcgetsid(fd) >= 0 ? "/dev/tty" : fd_path(fd).text, flags);
    return copy >= 0 ? copy : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

void terminal_open(struct terminal *terminal, struct job_setting *setting)
{
    int fd = -1;
    for (int standard = 0; standard <= STDERR_FILENO; standard++) {
        setting->on_terminal[standard] = isatty(standard);
        if (setting->on_terminal[standard] && fd < 0)
            fd = reopen(standard);
    }
    if (fd < 0)
        fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    terminal->outer.fd = fd;
    terminal->inner.fd = -1;
    terminal->is_input = setting->on_terminal[STDIN_FILENO];
    terminal->is_output = setting->on_terminal[STDOUT_FILENO];
    terminal->wanted = terminal->is_input && terminal->is_output;
    setting->has_terminal = fd >= 0;
    if (fd < 0)
        return;
    (void)tcgetattr(fd, &setting->modes);
    (void)ioctl(fd, TIOCGWINSZ, &setting->size);
    setting->in_foreground = terminal->wanted && in_foreground(terminal);
    if (!in_foreground(terminal)) {
        /* Those are the modes of whatever has the foreground, such as a shell's line editor. */
        setting->modes.c_lflag |= ICANON | ECHO | ISIG;
        setting->modes.c_iflag |= ICRNL;
    }
}

static void update_interest(struct terminal *terminal)
{
    terminal->outer.events = (short)((terminal->to_outer.len ? POLLOUT : 0) |
                                     (terminal->listening && !terminal->to_inner.len ? POLLIN : 0));
    int inner = (terminal->to_inner.len ? POLLOUT : 0) | (terminal->to_outer.len ? 0 : POLLIN);
    terminal->inner.events = (short)(terminal->inner_ended ? 0 : inner);
}

static void pass_on(struct buf *pending, int fd)
{
    ssize_t written = pending->len ? write(fd, pending->data, pending->len) : 0;
    if (written >= 0 || (errno != EAGAIN && errno != EINTR))
        buf_consume(pending, written < 0 ? pending->len : (size_t)written);
}

/* Returns whether there was any. */
static bool read_output(struct terminal *terminal)
{
    char chunk[CHUNK];
    ssize_t len = read(terminal->inner.fd, chunk, sizeof chunk);
    terminal->inner_ended = len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR);
    /* Unless its output is raw, the outer terminal would add a second carriage return. */
    bool raw = terminal->taken && terminal->is_output;
    for (ssize_t i = 0; i < len; i++) {
        if (raw || chunk[i] != '\r' || i + 1 == len || chunk[i + 1] != '\n')
            escape_filter_put(&terminal->filter, (unsigned char)chunk[i], &terminal->to_outer);
    }
    return len > 0;
}

static bool holds_key(const char *keys, ssize_t len, cc_t key)
{
    return key != _POSIX_VDISABLE && memchr(keys, key, (size_t)len);
}

static void read_keys(struct terminal *terminal)
{
    char keys[CHUNK];
    ssize_t len = read(terminal->outer.fd, keys, sizeof keys);
    if (len > 0) {
        terminal->interrupt_typed = holds_key(keys, len, terminal->saved.c_cc[VINTR]);
        terminal->suspend_typed = holds_key(keys, len, terminal->saved.c_cc[VSUSP]);
        buf_add(&terminal->to_inner, keys, (size_t)len);
    } else if (len == 0 || (errno != EAGAIN && errno != EINTR)) {
        terminal->listening = terminal->wanted = terminal->is_input = false;
        terminal_signal(terminal, SIGHUP, JOB_GROUP);
    }
}

/* A command that waits for input with poll() never reads, so it is never stopped for reading. */
static void offer_unread_keys(struct terminal *terminal)
{
    int waiting = 0;
    if (terminal->taken || !in_foreground(terminal) ||
        ioctl(terminal->outer.fd, FIONREAD, &waiting) < 0 || waiting == 0)
        return;
    terminal->wanted = true;
    if (terminal_take(terminal))
        terminal_signal(terminal, 0, JOB_FOREGROUND);
}

static void outer_ready(void *owner, short happened)
{
    struct terminal *terminal = owner;
    if (happened == 0) {
        offer_unread_keys(terminal);
        terminal->listening = terminal->taken || terminal->is_input;
    } else if (terminal->listening && (happened & ~POLLOUT) && terminal->taken) {
        read_keys(terminal);
    } else if (terminal->listening && (happened & ~POLLOUT)) {
        terminal->listening = false;
        terminal->outer.deadline = now_ms() + PATIENCE_MS;
    }
    /* The window was closed. Agents catch SIGHUP, and end when their input does. */
    if (!isatty(terminal->outer.fd)) {
        close_fd(&terminal->inner.fd);
        terminal->inner_ended = true;
        terminal->listening = terminal->wanted = terminal->is_input = false;
    }
    pass_on(&terminal->to_outer, terminal->outer.fd);
    pass_on(&terminal->to_inner, terminal->inner.fd);
    update_interest(terminal);
}

static void inner_ready(void *owner, short happened)
{
    struct terminal *terminal = owner;
    if ((happened & ~POLLOUT) && terminal->to_outer.len < CHUNK)
        (void)read_output(terminal);
    pass_on(&terminal->to_outer, terminal->outer.fd);
    pass_on(&terminal->to_inner, terminal->inner.fd);
    update_interest(terminal);
}

void terminal_attach(struct terminal *terminal, struct loop *loop, int master)
{
    (void)fcntl(master, F_SETFL, O_NONBLOCK);
    terminal->inner = (struct watch){.fd = master, .ready = inner_ready, .owner = terminal};
    terminal->outer.ready = outer_ready;
    terminal->outer.owner = terminal;
    terminal->outer.deadline = now_ms() + PATIENCE_MS;
    loop_add(loop, &terminal->inner);
    loop_add(loop, &terminal->outer);
    (void)terminal_take(terminal);
    terminal->listening = false;
    update_interest(terminal);
}

bool terminal_take(struct terminal *terminal)
{
    if (terminal->inner.fd < 0 || !terminal->wanted || !in_foreground(terminal)) {
        /* The shell has set its own modes if it took the foreground away. */
        terminal->taken = false;
        return false;
    }
    if (!terminal->taken && tcgetattr(terminal->outer.fd, &terminal->saved) < 0)
        return false;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    raw.c_cflag = terminal->saved.c_cflag;
    if (!terminal->is_output)
        raw.c_oflag = terminal->saved.c_oflag;
    terminal->taken = terminal->listening = tcsetattr(terminal->outer.fd, TCSANOW, &raw) == 0;
    terminal_resize(terminal);
    update_interest(terminal);
    return terminal->taken;
}

void terminal_yield(struct terminal *terminal)
{
    if (terminal->inner.fd < 0)
        return;
    for (int i = 0; i < MOST_FINAL_CHUNKS && read_output(terminal); i++) {
    }
    (void)!write_all(terminal->outer.fd, terminal->to_outer.data, terminal->to_outer.len);
    buf_truncate(&terminal->to_outer, 0);
    if (terminal->taken && in_foreground(terminal))
        (void)tcsetattr(terminal->outer.fd, TCSANOW, &terminal->saved);
    terminal->taken = false;
    update_interest(terminal);
}

void terminal_signal(const struct terminal *terminal, int number, enum job_target target)
{
    struct job_signal order = {number, target};
    /* If the monitor is gone, the channel's end says so next. */
    (void)!msg_send(terminal->channel, MSG_SIGNAL, &order, sizeof order);
}

void terminal_resize(const struct terminal *terminal)
{
    struct winsize size;
    if (terminal->inner.fd >= 0 && ioctl(terminal->outer.fd, TIOCGWINSZ, &size) == 0)
        (void)ioctl(terminal->inner.fd, TIOCSWINSZ, &size);
}

void terminal_close(struct terminal *terminal, struct loop *loop)
{
    terminal_yield(terminal);
    loop_remove(loop, &terminal->inner);
    loop_remove(loop, &terminal->outer);
    close_fd(&terminal->inner.fd);
    close_fd(&terminal->outer.fd);
    buf_free(&terminal->to_inner);
    buf_free(&terminal->to_outer);
    buf_free(&terminal->filter.held);
}
