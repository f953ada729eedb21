#include "host/live/run_socket.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/protocol/event.h"

#include <fcntl.h>
#include <sys/un.h>

enum {
    PATIENCE_S = 3,
    MOST_PACKET_BYTES = 64 << 10,
    MOST_TABLE_BYTES = 64 << 20,
};

static socklen_t make_address(const char *run, struct sockaddr_un *address)
{
    autofree char *name = xasprintf(RUN_SOCKET_PREFIX "%u/%.*s", geteuid(), RUN_DIGITS, run);
    return unix_address(name, address);
}

int run_socket_listen(const char *run, struct error *err)
{
    struct sockaddr_un address;
    socklen_t len = make_address(run, &address);
    autoclose int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, len) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return fail_errno(err, "cannot listen for `bawn allow`");
    return steal_fd(&listener);
}

int run_socket_accept(int listener)
{
    autoclose int visitor = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    return visitor >= 0 && peer_is_user(visitor, geteuid()) ? steal_fd(&visitor) : -1;
}

/* A run that is suspended does not reply, so each wait has a limit. */
static int visit(const char *run)
{
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    struct sockaddr_un address;
    socklen_t len = make_address(run, &address);
    autoclose int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool reached = fd >= 0 && connect(fd, (struct sockaddr *)&address, len) == 0 &&
                   peer_is_user(fd, geteuid()) && fcntl(fd, F_SETFL, 0) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0;
    return reached ? steal_fd(&fd) : -1;
}

static json_t *receive(int fd)
{
    autofree char *packet = xmalloc(MOST_PACKET_BYTES);
    ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(recv(fd, packet, MOST_PACKET_BYTES, 0));
    return got > 0 ? json_loadb(packet, (size_t)got, 0, NULL) : NULL;
}

static void add_questions(const char *run, int fd, json_t *hello, json_t *questions)
{
    while (hello) {
        autojson json_t *question = receive(fd);
        if (!streq(event_text(question, "type"), "question"))
            return;
        json_int_t number = json_integer_value(json_object_get(question, "id"));
        (void)json_object_del(question, "type");
        (void)json_object_set_new(question, "id", json_sprintf("%s.%lld", run, number));
        (void)json_object_set(question, "command", json_object_get(hello, "command"));
        (void)json_object_set(question, "workspace", json_object_get(hello, "workspace"));
        (void)json_array_append(questions, question);
    }
}

/* Lists each run, or each run's questions. */
static json_t *visit_all(bool lists_questions, struct error *err)
{
    autobuf struct buf table = {0};
    if (read_file(AT_FDCWD, "/proc/net/unix", MOST_TABLE_BYTES, &table, err) < 0)
        return NULL;
    autofree char *prefix = xasprintf(" " RUN_SOCKET_PREFIX "%u/", geteuid());
    autostrv struct strv runs = {0};
    for (const char *at = buf_text(&table); (at = strstr(at, prefix));) {
        at += strlen(prefix);
        if (strspn(at, "0123456789abcdef") == RUN_DIGITS)
            strv_add_owned(&runs, xstrndup(at, RUN_DIGITS));
    }
    strv_sort_unique(&runs);
    json_t *list = json_array();
    for_each_string (run, &runs) {
        autoclose int fd = visit(*run);
        autojson json_t *hello = receive(fd);
        (void)json_object_del(hello, "type");
        if (lists_questions)
            add_questions(*run, fd, hello, list);
        else
            (void)json_array_append(list, hello);
    }
    return list;
}

json_t *run_socket_list(struct error *err)
{
    return visit_all(false, err);
}

json_t *run_socket_questions(struct error *err)
{
    return visit_all(true, err);
}

int run_socket_answer(const char *id, const char *answer, struct error *err)
{
    uint64_t number = 0;
    if (strcspn(id, ".") != RUN_DIGITS || !id[RUN_DIGITS] ||
        !parse_uint(id + RUN_DIGITS + 1, INT64_MAX, &number)) {
        error_set(err, 0, "%s is not the id of a question", id);
        return fail_with_fix(err, "`bawn approve --list` shows them");
    }
    autojson json_t *message = json_pack("{ss sI so}", "type", "answer", "id", (json_int_t)number,
                                         "answer", json_from_text(answer));
    return run_socket_send(id, message, err);
}

int run_socket_send(const char *run, const json_t *message, struct error *err)
{
    autofree char *text = json_dumps(message, JSON_COMPACT);
    autofree char *line = xasprintf("%s\n", text);
    autoclose int fd = visit(run);
    if (fd < 0 || send(fd, line, strlen(line), MSG_NOSIGNAL) < 0)
        return fail(err, "that run has ended");
    for (;;) {
        autojson json_t *reply = receive(fd);
        if (!reply)
            return fail(err, "that run does not reply");
        if (streq(event_text(reply, "type"), "ok"))
            return 0;
        if (streq(event_text(reply, "type"), "error")) {
            error_set(err, 0, "%s", event_text(reply, "message"));
            return fail_with_fix(err, "%s", event_text(reply, "fix"));
        }
    }
}
