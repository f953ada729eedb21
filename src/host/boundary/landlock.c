#include "host/boundary/landlock.h"

#include "host/sandbox/guard_start.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/confine/readiness.h"

int landlock_check(const struct policy *policy, struct error *err)
{
    (void)policy;
    if (guard_available(err) == 0)
        return 0;
    return fail_with_fix(err,
                         "use Linux 5.13 or later with landlock in its lsm= list, and in a "
                         "container a seccomp profile that allows it, as Docker's does since 23");
}

pid_t landlock_start(const struct launch *launch, struct error *err)
{
    autoinherited struct inherited inherited = {0};
    autofree char *program = self_path("libexec/bawn/bawn-guard");
    int file = landlock_check(launch->policy, err) < 0
                   ? -1
                   : guard_start_prepare(launch, launch->control, &inherited, err);
    if (file < 0)
        return -1;
    pid_t child = fork();
    if (child == 0 && (guard_start_enter(launch, &inherited, err) < 0 ||
                       guard_start_exec(program, file, err) < 0))
        _exit(msg_send(launch->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
    return child < 0 ? fail_errno(err, "cannot start the guard") : child;
}
