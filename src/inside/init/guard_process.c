/* The child sets up what needs a capability and belongs to its namespaces, while init mounts. */
#include "inside/init/guard_process.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/privilege.h"
#include "lib/mount/namespaces.h"
#include "lib/mount/proc.h"
#include "lib/mount/tree.h"
#include "lib/net/loopback.h"
#include "lib/net/redirect.h"
#include "lib/protocol/start.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

/* Without the two settings, a command that has no capabilities could neither bind port 80 of its
 * own loopback nor ping. */
static int make_network(int proc, const struct init_head *head, bool *ipv6, struct error *err)
{
    if (unshare(CLONE_NEWNET) < 0) {
        error_set(err, errno, "cannot create the sandbox's network namespace");
        return namespaces_explain(err);
    }
    autofree char *groups = xasprintf("%u %u", getegid(), getegid());
    if (loopback_configure(head->redirects, ipv6, err) < 0 ||
        (head->redirects && redirect_install(REDIRECT_PORT, *ipv6, err) < 0))
        return -1;
    /* A container's /proc/sys is read-only. */
    if (head->shares_processes)
        return 0;
    if (write_control(proc, "sys/net/ipv4/ip_unprivileged_port_start", "0", err) < 0)
        return -1;
    return write_control(proc, "sys/net/ipv4/ping_group_range", groups, err);
}

static int become_guard(const struct init_head *head, int outer_proc, const int *passed,
                        size_t count, struct error *err)
{
    bool ipv6 = false;
    int proc = head->shares_processes ? outer_proc : proc_create(err);
    if (proc < 0 || make_network(proc, head, &ipv6, err) < 0)
        return -1;
    if (msg_send_fds(head->from_init, MSG_PROC, NULL, 0, &proc, 1) < 0)
        return fail_errno(err, "init is gone");
#ifdef LINKED_DYNAMICALLY
    /* The libraries cannot be found while the mounts change. */
    (void)poll(&(struct pollfd){.fd = head->from_init, .events = POLLIN}, 1, -1);
#endif
    /* The second is for the resolver's port, and goes before the command starts. */
    uint64_t kept =
        1U << CAP_SYS_PTRACE | (head->shares_processes ? 1U << CAP_NET_BIND_SERVICE : 0);
    if (privilege_pass_on(kept, err) < 0 || privilege_drop_bounding(err) < 0 ||
        descriptors_pass(passed, count, err) < 0)
        return -1;
    char *argv[] = {(char[]){"bawn-guard"}, xasprintf("%d", head->guard_start),
                    ipv6 ? (char[]){"ipv6"} : NULL, NULL};
    (void)fcntl(head->guard_program, F_SETFD, FD_CLOEXEC);
    (void)syscall(SYS_execveat, head->guard_program, "", argv, (char *[]){NULL}, AT_EMPTY_PATH);
    return fail_errno(err, "cannot run the guard");
}

pid_t guard_process_start(const struct init_head *head, const int *passed, size_t count,
                          struct error *err)
{
    /* It is copied before the host's mounts become read-only. */
    autoclose int outer_proc = head->shares_processes ? tree_copy("/proc", 0) : -1;
    if (head->shares_processes && outer_proc < 0)
        return fail_errno(err, "cannot mount /proc");
    pid_t child =
        (pid_t)syscall(SYS_clone, (head->shares_processes ? 0 : CLONE_NEWPID) | CLONE_FS | SIGCHLD,
                       NULL, NULL, NULL, NULL);
    if (child < 0) {
        error_set(err, errno, "cannot create the sandbox's PID namespace");
        return err->code == ENOSPC ? namespaces_explain(err) : -1;
    }
    if (child == 0 && become_guard(head, outer_proc, passed, count, err) < 0)
        _exit(msg_send(head->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
    return child;
}
