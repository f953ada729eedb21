/* Calls that make a process or act on another. The flags or the id are in a register, so the kernel
 * runs the call that was judged. */
#include "inside/guard/call.h"
#include "inside/monitor/descendants.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

enum {
    /* `which` of ioprio_set() is that of setpriority(), plus this. */
    IOPRIO_OFFSET = 1,
};

static long on_process(const struct call *call, pid_t target)
{
    if (target <= 0 || target == call->thread)
        return CALL_CONTINUE;
    return descendants_include(target) ? CALL_CONTINUE : -ESRCH;
}

/* A group lies within a session, and no session has processes on both sides but the guard's own. */
static long on_group(const struct call *call, pid_t group)
{
    group = group ? group : getpgid(call->thread);
    if (group == getpgrp())
        return -EPERM;
    if (descendants_include(group))
        return CALL_CONTINUE;
    autostrv struct strv processes = {0};
    descendants_list(&processes);
    for_each_string (id, &processes) {
        if (getpgid((pid_t)strtol(*id, NULL, 10)) == group)
            return CALL_CONTINUE;
    }
    return -ESRCH;
}

long serve_on_process(struct call *call)
{
    return on_process(call, (pid_t)call->values[0]);
}

static long signal_all_others(const struct call *call, int number)
{
    struct caller_status caller;
    autostrv struct strv processes = {0};
    long result = -ESRCH;
    if (caller_status(call, &caller) == 0)
        descendants_list(&processes);
    for_each_string (id, &processes) {
        pid_t target = (pid_t)strtol(*id, NULL, 10);
        if (target != caller.process && kill(target, number) == 0)
            result = 0;
    }
    return result;
}

long serve_kill(struct call *call)
{
    pid_t target = (pid_t)call->values[0];
    if (target == -1)
        return signal_all_others(call, (int)call->values[1]);
    if (target == INT_MIN)
        return -ESRCH;
    return target > 0 ? on_process(call, target) : on_group(call, -target);
}

/* fcntl(F_SETOWN), which names who gets a descriptor's signals. */
long serve_set_owner(struct call *call)
{
    pid_t owner = (pid_t)call->values[2];
    if (owner == INT_MIN)
        return -EINVAL;
    return owner >= 0 ? on_process(call, owner) : on_group(call, -owner);
}

long serve_setpriority(struct call *call)
{
    unsigned which =
        (unsigned)call->values[0] - (call->number == SYS_ioprio_set ? IOPRIO_OFFSET : 0);
    pid_t who = (pid_t)call->values[1];
    if (which == PRIO_PROCESS)
        return on_process(call, who);
    return which == PRIO_PGRP ? on_group(call, who) : -EPERM;
}

/* A process may set the limits of any other of its user. With the guard's, it could choose which of
 * the guard's own calls fail. An id that is free now could be the next worker's. */
long serve_prlimit(struct call *call)
{
    pid_t target = (pid_t)call->values[0];
    if (target < 0 || (target > 0 && getpgid(target) < 0))
        return -ESRCH;
    if (target > 0 && guard_owns_thread(call->guard, target))
        return -EPERM;
    return getpid() == 1 ? CALL_CONTINUE : on_process(call, target);
}

/* These are always refused. The call comes to the guard only so that the summary can say so: the
 * programs that want one blame the kernel or a missing package. */
long serve_user_namespace(struct call *call)
{
    static const struct verdict verdict = {
        .reason = SAY(USER_NAMESPACE),
        .hint = SAY(TURN_INNER_SANDBOX_OFF),
    };
    autofree char *link = xasprintf("%d/exe", call->thread);
    char program[PATH_MAX] = "";
    bool known = readlinkat(call->guard->proc, link, program, sizeof program - 1) > 0;
    if (call_is_live(call))
        guard_report(call->guard, "namespace", known ? program : "an unknown program", &verdict);
    return -EPERM;
}

/* Only its rare forms come here. */
long serve_clone(struct call *call)
{
    if (call->flags & CLONE_NEWUSER)
        return serve_user_namespace(call);
    call->guard->descriptors_shared = true;
    return CALL_CONTINUE;
}
