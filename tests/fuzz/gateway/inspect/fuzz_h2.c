/* The input is what a client sends after HTTP/2's preface. The session reads each request in full
 * and refuses it, so nothing is dialled. It must end once the client has gone. */
#include "gateway/core/outbox.h"
#include "gateway/core/refusal.h"
#include "gateway/core/sock.h"
#include "gateway/inspect/inspect.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/policy_codec.h"
#include "unit/lib/policy/fixture.h"

#include <assert.h>
#include <signal.h>
#include <sys/socket.h>

enum {
    MOST_TURNS = 10000,
};

static struct gateway gateway;
static int launcher;

static void open_gateway(void)
{
    autopolicy struct policy policy = test_policy();
    autobuf struct buf sent = {0};
    struct error err;
    int control[2];
    policy_write(&sent, &policy, FOR_GATEWAY);
    struct cursor bytes = cursor_over(sent.data, sent.len);
    (void)signal(SIGPIPE, SIG_IGN);
    gateway = (struct gateway){.base = event_base_new(), .most_connections = 2};
    assert(rules_load(&bytes, &gateway.rules, &err) == 0 && msg_pair(control) == 0);
    inspect_open(&gateway);
    sock_adopt(control[0]);
    outbox_open(&gateway, control[0]);
    launcher = control[1];
}

static void drain(int socket)
{
    char bytes[4096];
    while (recv(socket, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!gateway.base)
        open_gateway();
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    struct conn *conn = conn_new(&gateway, ends[0]);
    conn->host = (struct host){.text = "a.example"};
    conn->port = 80;
    buf_add_text(&conn->early, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    buf_add(&conn->early, data, size);
    inspect_refuse(conn, false, &(struct refusal){.kind = REFUSAL_RULE, .reason = "refused"});
    for (int turn = 0; gateway.open_connections > 0; turn++) {
        assert(turn < MOST_TURNS && event_base_loop(gateway.base, EVLOOP_NONBLOCK) >= 0);
        drain(ends[1]);
        drain(launcher);
        if (turn == 2)
            close_fd(&ends[1]);
    }
    close_fd(&ends[1]);
    return 0;
}
