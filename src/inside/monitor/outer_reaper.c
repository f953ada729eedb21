#include "inside/monitor/outer_reaper.h"

#include "inside/monitor/descendants.h"
#include "lib/base/directory.h"
#include "lib/confine/descriptors.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

void outer_reaper_clean(const struct plan *plan)
{
    descendants_end();
    if (!plan->scratch)
        return;
    (void)!remove_tree(AT_FDCWD, plan->stand_ins);
    (void)!remove_tree(AT_FDCWD, plan->scratch);
}

static bool become_reaper(pid_t parent)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 &&
           getppid() == parent;
}

static _Noreturn void await_guard(int control, const struct plan *plan)
{
    sigset_t ends;
    (void)sigemptyset(&ends);
    (void)sigaddset(&ends, SIGCHLD);
    (void)sigaddset(&ends, SIGTERM);
    (void)!descriptors_keep(&control, 1, &(struct error){0});
    descriptors_release_standard();
    (void)TEMP_FAILURE_RETRY(sigwaitinfo(&ends, NULL));
    outer_reaper_clean(plan);
    _exit(0);
}

int outer_reaper_start(int control, const struct plan *plan, struct error *err)
{
    pid_t reaper = getpid();
    (void)setsid();
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_flags = SA_NOCLDSTOP}, NULL);
    pid_t guard = become_reaper(getppid()) ? fork() : -1;
    if (guard > 0)
        await_guard(control, plan);
    (void)signal(SIGCHLD, SIG_DFL);
    if (guard < 0 || !become_reaper(reaper))
        return fail_errno(err, "cannot tie the sandbox to its launcher");
    return 0;
}
