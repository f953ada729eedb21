/* bawn-guard FD [ipv6]: the first process of the native and landlock boundaries. It starts with no
 * variables, and keeps no capability but CAP_SYS_PTRACE in a namespace. FD is a file with its
 * start. */
#include "inside/guard/guard.h"
#include "inside/landlock/view.h"
#include "inside/monitor/descendants.h"
#include "inside/monitor/outer_reaper.h"
#include "inside/monitor/pid1.h"
#include "inside/monitor/spawner.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/landlock.h"
#include "lib/confine/privilege.h"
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

static void clean(const struct pid1 *pid1)
{
    descendants_end();
    if (pid1->guard)
        guard_clean(pid1->guard);
    outer_reaper_clean(&pid1->start->plan);
}

/* The launcher has done nothing that takes a capability, so root still has them all. */
static int make_view(struct pid1 *pid1, struct error *err)
{
    /* Only root may empty the bounding set. With no_new_privs, nobody can draw on it. */
    (void)!privilege_drop_bounding(&(struct error){0});
    if (privilege_drop_held(err) < 0)
        return -1;
    (void)umask(0);
    const struct plan *plan = &pid1->start->plan;
    if (mkdir(plan->scratch, S_IRWXU) < 0)
        return fail_errno(err, "cannot make %s", plan->scratch);
    pid1->leave = clean;
    if (mkdir(plan->stand_ins, S_IRWXU) < 0)
        return fail_errno(err, "cannot make %s", plan->stand_ins);
    pid1->view = view_new(&pid1->start->plan, err);
    return pid1->view ? 0 : -1;
}

static int prepare(struct pid1 *pid1, bool ipv6, struct error *err)
{
    const struct start *start = pid1->start;
    const struct start_descriptors *given = &start->head.descriptors;
    if (start->plan.scratch && make_view(pid1, err) < 0)
        return -1;
    autoclose int six = pid1->view ? socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    pid1->network = network_open(start, ipv6 || six >= 0, err);
    close_fd(&six);
    if (!pid1->network || (!pid1->view && await_mounts(given->orders, err) < 0))
        return -1;
    if (!start->head.shares_processes)
        return 0;
    pid1->leave = clean;
    return outer_reaper_start(given->events, &start->plan, err);
}

int main(int argc, char **argv)
{
    if (argc == 2 && streq(argv[1], SPAWNER_FLAG))
        return spawner_main();
    autobuf struct buf payload = {0};
    struct start start = {0};
    struct error err = {0};
    if (argc < 2 || !descriptors_take_inherited(argv[1], &payload) ||
        start_read(cursor_over(payload.data, payload.len), &start, &err) < 0 ||
        start.head.shares_processes == (getpid() == 1))
        return EXIT_BAWN;
    buf_free(&payload);
    landlock_limit_abi(start.head.landlock_abi);
    struct pid1 pid1 = {.start = &start};
    if (prepare(&pid1, argc > 2, &err) < 0)
        pid1_fail(&pid1, &err);
    pid1_run(&pid1);
}
