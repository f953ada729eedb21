/* bawn-guard FD [ipv6]: PID 1 of the native boundary. Init starts it with no variables and no
 * capability but CAP_SYS_PTRACE, and FD is a file with its start. */
#include "inside/monitor/pid1.h"
#include "inside/monitor/spawner.h"
#include "inside/resolver/listeners.h"
#include "lib/base/text.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/landlock.h"
#include "lib/protocol/job_request.h"

#include <sched.h>

/* Init shares its root with this process, and says when that is the sandbox's. */
static int await_mounts(int orders, struct error *err)
{
    automsg struct msg msg = {0};
    if (msg_receive(orders, &msg) <= 0 || msg.type != MSG_MOUNTED)
        return fail(err, "init is gone");
    return unshare(CLONE_FS) < 0 ? fail_errno(err, "cannot part from init") : 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && streq(argv[1], SPAWNER_FLAG))
        return spawner_main();
    autobuf struct buf payload = {0};
    struct start start = {0};
    struct error err = {0};
    /* It ends by killing every process that it may signal. */
    if (getpid() != 1 || argc < 2 || !descriptors_take_inherited(argv[1], &payload) ||
        start_read(cursor_over(payload.data, payload.len), &start, &err) < 0)
        return EXIT_BAWN;
    buf_free(&payload);
    landlock_limit_abi(start.head.landlock_abi);
    struct pid1 pid1 = {.start = &start, .network = listeners_open(&start, argc > 2, &err)};
    if (!pid1.network || await_mounts(start.head.descriptors.orders, &err) < 0)
        pid1_fail(&pid1, &err);
    pid1_run(&pid1);
}
