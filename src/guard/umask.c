#include "guard/umask.h"

#include "guard/call.h"

#include <sys/stat.h>

long serve_umask(struct call *call)
{
    struct umasks *umasks = &call->guard->umasks;
    struct caller_status status;
    if (caller_status(call, &status) == 0 && status.threads > 1)
        umasks->unsteady[status.process % UMASK_SLOTS] = true;
    umasks->changes++;
    return CALL_CONTINUE;
}

static int current_umask(const struct call *call)
{
    struct umasks *umasks = &call->guard->umasks;
    unsigned long changes = umasks->changes;
    struct caller_memo *memo = caller_memo(call);
    if (memo && memo->has_umask && memo->umask_changes == changes)
        return (int)memo->umask;
    struct caller_status status;
    int result = caller_status(call, &status);
    if (result < 0)
        return result;
    if (memo) {
        memo->has_umask = !umasks->unsteady[status.process % UMASK_SLOTS];
        memo->umask_changes = changes;
        memo->umask = status.umask;
    }
    return (int)status.umask;
}

int umask_adopt(const struct call *call)
{
    int mask = current_umask(call);
    if (mask < 0)
        return mask;
    if ((mode_t)mask != call->worker->umask) {
        call->worker->umask = (mode_t)mask;
        (void)umask((mode_t)mask);
    }
    return 0;
}
