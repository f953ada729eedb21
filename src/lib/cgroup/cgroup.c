#include "lib/cgroup/cgroup.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/cgroup/locate.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define NAME_PREFIX "bawn-run-"

enum {
    MOST_BYTES = 16 << 20,
    CREATE_TRIES = 16,
    REMOVE_WAIT_MS = 5000,
    REMOVE_PAUSE_US = 2000,
};

/* A file that cannot be read is empty. */
static struct cursor slurp(int directory, const char *path, struct buf *text)
{
    struct error ignored;
    if (read_file(directory, path, MOST_BYTES, text, &ignored) < 0)
        return cursor_over("", 0);
    return cursor_over(text->data, text->len);
}

char *cgroup_current(const char *controller)
{
    autobuf struct buf cgroups = {0};
    autobuf struct buf mounts = {0};
    return cgroup_locate(slurp(AT_FDCWD, "/proc/self/cgroup", &cgroups),
                         slurp(AT_FDCWD, "/proc/self/mountinfo", &mounts), controller);
}

uint64_t cgroup_read_counter(const struct cgroup *group, const char *file, const char *key)
{
    autobuf struct buf text = {0};
    return cgroup_counter(slurp(group->directory, file, &text), key);
}

static int open_locked(int directory, const char *path)
{
    autoclose int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? steal_fd(&fd) : -1;
}

static void sweep(const char *parent)
{
    for_each_entry (entry, stream, parent) {
        if (!starts_with(entry->d_name, NAME_PREFIX))
            continue;
        autoclose int abandoned = open_locked(dirfd(stream), entry->d_name);
        if (abandoned >= 0)
            (void)unlinkat(dirfd(stream), entry->d_name, AT_REMOVEDIR);
    }
}

int cgroup_create(const char *parent, bool unified, struct cgroup *group, struct error *err)
{
    *group = (struct cgroup){xstrdup(parent), .directory = -1, .entrance = -1, .unified = unified};
    sweep(parent);
    /* Another PID namespace may use the name, and another sweep may come before the lock. */
    for (int tries = 0; tries < CREATE_TRIES && group->entrance < 0; tries++) {
        autofree char *path = xasprintf("%s/" NAME_PREFIX "%d-%d", parent, getpid(), tries);
        if (mkdir(path, 0755) < 0) {
            if (errno == EEXIST)
                continue;
            break;
        }
        autoclose int directory = open_locked(AT_FDCWD, path);
        if (directory < 0)
            continue;
        /* A thread that moves itself through "tasks" does not wait for every other fork. */
        group->entrance =
            openat(directory, unified ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
        if (group->entrance >= 0) {
            group->directory = steal_fd(&directory);
            group->path = steal(path);
        }
    }
    return group->path ? 0 : fail_errno(err, "cannot create a cgroup in %s", parent);
}

void cgroup_remove(const struct cgroup *group)
{
    int64_t deadline = now_ms() + REMOVE_WAIT_MS;
    while (group->path && rmdir(group->path) < 0 && errno == EBUSY && now_ms() < deadline)
        (void)usleep(REMOVE_PAUSE_US);
}

void cgroup_close(struct cgroup *group)
{
    close_fd(&group->directory);
    close_fd(&group->entrance);
    free(steal(group->parent));
    free(steal(group->path));
}
