/* The rare forms of clone and unshare that the guard must know of. */
#include "inside/guard/call.h"

#include "lib/base/mem.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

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

/* The flags are in a register, so the kernel runs the call that was seen here. */
long serve_clone(struct call *call)
{
    if (call->flags & CLONE_NEWUSER)
        return serve_user_namespace(call);
    atomic_store(&call->guard->descriptors_shared, true);
    return CALL_CONTINUE;
}
