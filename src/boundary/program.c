#include "boundary/program.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    LOG_BYTES = 256 << 10,
    SHOWN_BYTES = 600,
};

/* Directories on PATH are protected names, but for those in the workspace. */
static bool is_in_workspace(const struct policy *policy, const char *path)
{
    autofree char *directory = path_parent(path);
    autofree char *real_directory = real_path(directory);
    autofree char *real = real_path(path);
    return policy && policy->workspace &&
           (path_within(real, policy->workspace) || path_within(real_directory, policy->workspace));
}

char *program_find(const struct policy *policy, const char *name)
{
    const char *search = getenv("PATH");
    autostrv struct strv directories = {0};
    strv_split(&directories, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    for_each_string (directory, &directories) {
        autofree char *path = path_join(*directory, name);
        if (path[0] != '/' || access(path, X_OK) < 0)
            continue;
        path_clean(path);
        if (!is_in_workspace(policy, path))
            return steal(path);
    }
    return NULL;
}

int program_open_log(struct error *err)
{
    autoclose int log = memfd_create("bawn-log", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (log < 0 || ftruncate(log, LOG_BYTES) < 0 || fcntl(log, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return fail_errno(err, "cannot create a file in memory");
    return steal_fd(&log);
}

void program_blame(int log, struct error *err)
{
    char tail[SHOWN_BYTES];
    off_t end = lseek(log, 0, SEEK_CUR);
    off_t start = end > SHOWN_BYTES ? end - SHOWN_BYTES : 0;
    ssize_t len = end > 0 ? pread(log, tail, (size_t)(end - start), start) : 0;
    autofree char *text = xstrndup(tail, len > 0 ? (size_t)len : 0);
    autostrv struct strv lines = {0};
    strv_split(&lines, text, "\r\n");
    autobuf struct buf whole = {0};
    buf_add_text(&whole, err->text);
    for (size_t i = start > 0 && lines.count > 1; i < lines.count; i++) {
        buf_add_text(&whole, whole.len == strlen(err->text) ? ": " : "; ");
        text_escape(&whole, lines.items[i], strlen(lines.items[i]));
    }
    (void)snprintf(err->text, sizeof err->text, "%s", whole.data);
}

pid_t program_start(char *const *argv, char *const *envp, const int standard[3], struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    (void)posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (standard[fd] < 0)
            (void)posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        else
            (void)posix_spawn_file_actions_adddup2(&actions, standard[fd], fd);
    }
    (void)posix_spawn_file_actions_addchdir_np(&actions, "/");
    (void)posix_spawnattr_init(&attributes);
    (void)sigemptyset(&signals);
    (void)posix_spawnattr_setsigmask(&attributes, &signals);
    (void)sigfillset(&signals);
    (void)posix_spawnattr_setsigdefault(&attributes, &signals);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                    POSIX_SPAWN_SETSIGDEF);
    pid_t child = 0;
    int code = posix_spawn(&child, argv[0], &actions, &attributes, argv, envp);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    errno = code;
    return code ? fail_errno(err, "cannot run %s", argv[0]) : child;
}

int program_wait(pid_t child, int patience_ms)
{
    autoclose int process = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd ended = {.fd = process, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&ended, 1, patience_ms)) <= 0)
        (void)kill(child, SIGKILL);
    int status = W_EXITCODE(EXIT_BAWN, 0);
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}
