#include "vm/helper.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/strv.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    MOST_OUTPUT_BYTES = 64 << 20
};

char *helper_find(const char *name)
{
    static const char *const places[] = {"/usr/local/bin",
                                         "/usr/bin",
                                         "/bin",
                                         "/usr/libexec",
                                         "/usr/lib/qemu",
                                         "/usr/lib",
                                         "/run/current-system/sw/bin"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        autofree char *path = path_join(places[i], name);
        if (access(path, X_OK) == 0)
            return steal(path);
    }
    return NULL;
}

static int place_descriptors(const struct helper *helper)
{
    int moved[HELPER_MOST_FDS];
    for (size_t i = 0; i < helper->fd_count; i++) {
        moved[i] = fcntl(helper->fds[i], F_DUPFD_CLOEXEC, HELPER_MOST_FDS);
        if (moved[i] < 0)
            return -1;
    }
    for (size_t i = 0; i < helper->fd_count; i++) {
        if (dup2(moved[i], (int)i) < 0)
            return -1;
    }
    return (int)syscall(SYS_close_range, helper->fd_count, ~0U, CLOSE_RANGE_CLOEXEC);
}

static int become(const struct helper *helper, pid_t parent, struct error *err)
{
    sigset_t none;
    (void)sigemptyset(&none);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || setsid() < 0 ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0 || place_descriptors(helper) < 0)
        return fail_errno(err, "cannot prepare to run %s", helper->argv[0]);
    if (helper->prepare && helper->prepare(err) < 0)
        return -1;
    (void)execve(helper->argv[0], helper->argv, (char *const[]){NULL});
    return fail_errno(err, "cannot run %s", helper->argv[0]);
}

pid_t helper_start(const struct helper *helper, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    autoclose int from_child = ends[0];
    autoclose int to_parent = fcntl(ends[1], F_DUPFD_CLOEXEC, HELPER_MOST_FDS);
    close_fd(&ends[1]);
    pid_t parent = getpid();
    pid_t child = to_parent < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno(err, "cannot start %s", helper->argv[0]);
    if (child == 0) {
        (void)become(helper, parent, err);
        _exit(write_all(to_parent, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
    }
    close_fd(&to_parent);
    if (TEMP_FAILURE_RETRY(read(from_child, err, sizeof *err)) <= 0)
        return child;
    helper_end(&child);
    return -1;
}

int helper_output(const char *program, const char *option, int input,
                  int (*prepare)(struct error *err), struct buf *output, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    autostrv struct strv argv = {0};
    strv_add(&argv, program);
    strv_add(&argv, option);
    struct helper helper = {argv.items, {input, ends[1], ends[1]}, 3, prepare};
    pid_t child = helper_start(&helper, err);
    close_fd(&ends[1]);
    int result = read_all(ends[0], MOST_OUTPUT_BYTES, output);
    close_fd(&ends[0]);
    if (child < 0)
        return -1;
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0 || result < 0)
        return fail(err, "`%s %s` failed", program, option);
    return 0;
}

void helper_end(pid_t *pid)
{
    if (*pid > 0 && kill(*pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
    *pid = 0;
}
