/* Whatever a guest says, the supervisor passes on only the messages that an inside may send. */
#include "host/boundary/supervisor.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

#include <sys/socket.h>

enum {
    /* So that neither the input nor what it causes fills a socket that nobody reads. */
    MOST_INPUT = 1500,
};

static void expect_only(int ends[2], enum msg_type one, enum msg_type other)
{
    automsg struct msg msg = {0};
    close_fd(&ends[1]);
    while (msg_receive(ends[0], &msg) > 0) {
        if ((msg.type != one && msg.type != other) || msg.fd_count != (msg.type == MSG_STREAM))
            abort();
    }
    close_fd(&ends[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int control[2];
    int channel[2];
    int streams[2];
    int wire[2];
    (void)signal(SIGPIPE, SIG_IGN);
    if (msg_pair(control) < 0 || msg_pair(channel) < 0 || msg_pair(streams) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, wire) < 0 ||
        write_all(wire[0], data, size < MOST_INPUT ? size : MOST_INPUT) < 0 ||
        shutdown(wire[0], SHUT_WR) < 0)
        abort();
    struct policy policy = {0};
    struct launch launch = {.policy = &policy,
                            .setting.on_terminal = {true, true, true},
                            .control = control[1],
                            .channel = channel[1],
                            .streams = streams[1]};
    struct supervision supervision = {&launch, .channel = wire[1]};
    struct error err = {0};
    int result = supervise(&supervision, &err);
    if (result < 0 && err.text[0] == '\0')
        abort();
    loop_free(&supervision.loop);
    expect_only(control, MSG_EVENT, MSG_FAIL);
    expect_only(channel, MSG_STATUS, MSG_FAIL);
    expect_only(streams, MSG_STREAM, MSG_STREAM);
    close_fd(&wire[0]);
    close_fd(&wire[1]);
    return 0;
}
