#include "tools/firewall/state.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define DRAFT FIREWALL_DIRECTORY "/starting"

enum {
    STOP_MS = 7000,
    POLL_US = 5000,
};

/* Network namespaces can share /run. */
static char *daemon_file(void)
{
    struct stat network = {0};
    (void)stat("/proc/self/ns/net", &network);
    return xasprintf(FIREWALL_DIRECTORY "/daemon.%ju", (uintmax_t)network.st_ino);
}

int state_enter(struct error *err)
{
    struct stat status;
    if (make_directories(FIREWALL_DIRECTORY, 0755, err) < 0)
        return fail_with_fix(err, "in a read-only container, add --tmpfs /run");
    if (lstat(FIREWALL_DIRECTORY, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != 0 ||
        (status.st_mode & (S_IWGRP | S_IWOTH))) {
        error_set(err, 0, FIREWALL_DIRECTORY " is not a directory that only root can write");
        return fail_with_fix(err, "remove it");
    }
    autoclose int lock = open(FIREWALL_DIRECTORY "/lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return fail_errno(err, "cannot lock " FIREWALL_DIRECTORY);
    (void)steal_fd(&lock); /* it stays open, and so locked */
    return 0;
}

/* A new file, unreadable until it is locked: a reader's lock would keep the daemon's out. */
int state_claim(struct error *err)
{
    (void)unlink(DRAFT);
    autoclose int fd = open(DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 ||
        fchmod(fd, 0644) < 0)
        return fail_errno(err, "cannot write " DRAFT);
    return steal_fd(&fd);
}

int state_publish(struct error *err)
{
    autofree char *path = daemon_file();
    return rename(DRAFT, path) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
}

pid_t state_daemon(void)
{
    autofree char *path = daemon_file();
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct flock lock = {.l_type = F_RDLCK};
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

static bool has_ended(void)
{
    for (int64_t until = now_ms() + STOP_MS; state_daemon() != 0 && now_ms() < until;)
        (void)usleep(POLL_US);
    return state_daemon() == 0;
}

pid_t state_stop_daemon(struct error *err)
{
    pid_t pid = state_daemon();
    if (pid < 0)
        return fail(err, "the running gateway is in another PID namespace");
    if (pid > 0 && kill(pid, SIGTERM) < 0 && errno != ESRCH) {
        error_set(err, errno, "cannot end the running gateway, process %d", pid);
        return fail_with_fix(err, "start the container with --cap-add=KILL");
    }
    if (pid > 0 && !has_ended() && (kill(pid, SIGKILL) < 0 || !has_ended()))
        return fail(err, "the running gateway, process %d, does not end", pid);
    autofree char *path = daemon_file();
    (void)unlink(path);
    return pid;
}
