#include "lib/base/child.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    MOST_OUTPUT_BYTES = 64 << 20
};

char *child_find(const char *name)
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

static int place_descriptors(const struct child *child)
{
    int moved[CHILD_MOST_FDS];
    for (size_t i = 0; i < child->fd_count; i++) {
        int fd = child->fds[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : child->fds[i];
        moved[i] = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, CHILD_MOST_FDS);
        if (moved[i] < 0)
            return -1;
    }
    for (size_t i = 0; i < child->fd_count; i++) {
        if (dup2(moved[i], (int)i) < 0)
            return -1;
    }
    return (int)syscall(SYS_close_range, child->fd_count, ~0U, CLOSE_RANGE_CLOEXEC);
}

static int become(const struct child *child, struct error *err)
{
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    (void)sigemptyset(&none);
    if (setsid() < 0 || (!child->keeps_directory && chdir("/") < 0) ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0 || place_descriptors(child) < 0)
        return fail_errno(err, "cannot prepare to run %s", child->argv[0]);
    if (child->prepare && child->prepare(err) < 0)
        return -1;
    (void)execve(child->argv[0], child->argv, child->envp ? child->envp : (char *const[]){NULL});
    return fail_errno(err, "cannot run %s", child->argv[0]);
}

pid_t child_start(const struct child *child, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    autoclose int from_child = ends[0];
    autoclose int to_parent = fcntl(ends[1], F_DUPFD_CLOEXEC, CHILD_MOST_FDS);
    close_fd(&ends[1]);
    pid_t pid = to_parent < 0 ? -1 : fork();
    if (pid < 0)
        return fail_errno(err, "cannot start %s", child->argv[0]);
    if (pid == 0) {
        (void)become(child, err);
        _exit(write_all(to_parent, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
    }
    close_fd(&to_parent);
    if (TEMP_FAILURE_RETRY(read(from_child, err, sizeof *err)) <= 0)
        return pid;
    (void)child_wait(pid, 0);
    return -1;
}

int child_skip_call(unsigned number, unsigned bits)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_LEN(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int child_output(const char *program, const char *option, int input,
                 int (*prepare)(struct error *err), struct buf *output, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    char *argv[] = {(char *)program, (char *)option, NULL};
    pid_t pid = child_start(
        &(struct child){argv, NULL, {input, ends[1], ends[1]}, .fd_count = 3, .prepare = prepare},
        err);
    close_fd(&ends[1]);
    int result = read_all(ends[0], MOST_OUTPUT_BYTES, output);
    close_fd(&ends[0]);
    if (pid < 0)
        return -1;
    if (child_wait(pid, -1) != 0 || result < 0)
        return fail(err, "`%s %s` failed", program, option);
    return 0;
}

int child_capture(char *const *argv, const struct buf *input, struct buf *output,
                  struct buf *errors, int patience_ms)
{
    autoclose int given = memory_file("input", input->data, input->len);
    autoclose int printed = memory_file("output", NULL, 0);
    autoclose int complained = memory_file("errors", NULL, 0);
    pid_t pid =
        child_start(&(struct child){argv, environ, {given, printed, complained}, .fd_count = 3},
                    &(struct error){0});
    int status = pid < 0 ? W_EXITCODE(EXIT_BAWN, 0) : child_wait(pid, patience_ms);
    if (lseek(printed, 0, SEEK_SET) < 0 || read_all(printed, MOST_OUTPUT_BYTES, output) < 0 ||
        lseek(complained, 0, SEEK_SET) < 0 || read_all(complained, MOST_OUTPUT_BYTES, errors) < 0)
        return W_EXITCODE(EXIT_BAWN, 0);
    return status;
}

void child_start_detached(char *const *argv)
{
    pid_t between = fork();
    if (between == 0)
        _exit(child_start(&(struct child){argv, environ, {-1, -1, -1}, .fd_count = 3},
                          &(struct error){0}) < 0);
    if (between > 0)
        (void)child_wait(between, -1);
}

int child_wait(pid_t pid, int patience_ms)
{
    autoclose int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd ended = {.fd = process, .events = POLLIN};
    if (patience_ms >= 0 && TEMP_FAILURE_RETRY(poll(&ended, 1, patience_ms)) <= 0)
        (void)kill(pid, SIGKILL);
    int status = W_EXITCODE(EXIT_BAWN, 0);
    (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}
