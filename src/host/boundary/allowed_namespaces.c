#include "host/boundary/allowed_namespaces.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"
#include "lib/mount/proc.h"
#include "lib/mount/tree.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    PROBE_STACK_BYTES = 16 << 10,
};

/* AppArmor lets a user namespace be made, and then gives it no capability. */
static int use_a_capability(void *unused)
{
    (void)unused;
    return (int)syscall(SYS_unshare, CLONE_NEWUTS);
}

/* Trying every namespace would add milliseconds to each start, so that is done only where a filter
 * or a container's /proc gives cause, or this fails. */
static bool look_unrestricted(void)
{
    struct statvfs settings;
    autobuf struct buf networks = {0};
    if (read_file(AT_FDCWD, "/proc/sys/user/max_net_namespaces", sizeof "0\n", &networks,
                  &(struct error){0}) == 0 &&
        starts_with(buf_text(&networks), "0"))
        return false;
    if (prctl(PR_GET_SECCOMP) != 0 || statvfs("/proc/sys", &settings) < 0 ||
        (settings.f_flag & ST_RDONLY))
        return false;
    _Alignas(16) char stack[PROBE_STACK_BYTES];
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child =
        clone(use_a_capability, stack + sizeof stack, CLONE_NEWUSER | CLONE_VM | CLONE_VFORK, NULL);
    int status = -1;
    if (child > 0)
        (void)waitpid(child, &status, __WALL);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}

static enum allowed_namespaces use_namespaces(uid_t uid, gid_t gid, struct error *err)
{
    if (namespaces_map(uid, gid, err) < 0)
        return NAMESPACES_NONE;
    if (mounts_detach(err) < 0 || unshare(CLONE_NEWNET) < 0 || tree_copy("/proc", 0) < 0) {
        error_set(err, errno, "cannot use the sandbox's namespaces");
        (void)namespaces_explain(err);
        return NAMESPACES_NONE;
    }
    return proc_create(err) < 0 ? NAMESPACES_BUT_PIDS : NAMESPACES_ALL;
}

/* A shortage of processes or memory is no answer, and the start will say so itself. */
static enum allowed_namespaces try_all(struct error *why)
{
    struct answer {
        enum allowed_namespaces allowed;
        struct error why;
    } answer = {NAMESPACES_ALL, {0}};
    uid_t uid = geteuid();
    gid_t gid = getegid();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NAMESPACES_ALL;
    autoclose int answers = ends[0];
    pid_t child = namespaces_fork(true, why);
    if (child == 0) {
        answer.allowed = use_namespaces(uid, gid, &answer.why);
        _exit(write_all(ends[1], &answer, sizeof answer));
    }
    close_fd(&ends[1]);
    if (child < 0)
        return why->code == EAGAIN || why->code == ENOMEM ? NAMESPACES_ALL : NAMESPACES_NONE;
    if (TEMP_FAILURE_RETRY(read(answers, &answer, sizeof answer)) == sizeof answer)
        *why = answer.why;
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return answer.allowed;
}

enum allowed_namespaces allowed_namespaces(struct error *why)
{
    static struct error cause;
    static enum allowed_namespaces allowed;
    static bool known;
    if (!known)
        allowed = look_unrestricted() ? NAMESPACES_ALL : try_all(&cause);
    known = true;
    *why = cause;
    return allowed;
}
