#include "host/secret_files/watch.h"

#include "host/secret_files/scan.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/secret_file.h"
#include "lib/protocol/msg.h"

#include <sys/inotify.h>

enum {
    BEGIN_AFTER_MS = 25,
    /* After notices of no interest, so that a command that makes many files wakes this seldom. */
    REST_MS = 5,
    RESCAN_MS = 1000,
    /* The user's editor and dev server draw on the same allowance. */
    MOST_WATCHES = 4096,
};

static void add_watch(struct secret_watch *watch, const char *path, uint32_t mask)
{
    int number = json_object_size(watch->watched) < MOST_WATCHES
                     ? inotify_add_watch(watch->notices.fd, path, mask)
                     : (errno = ENOSPC, -1);
    autofree char *key = xasprintf("%d", number);
    if (number >= 0)
        (void)json_object_set_new(watch->watched, key, json_string_nocheck(path));
    else if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        watch->incomplete = true;
}

static void watch_directory(void *owner, const char *directory)
{
    add_watch(owner, directory, IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW);
}

/* NULL stands for all that is watched. */
static void scan_below(struct secret_watch *watch, const char *directory, struct strv *found)
{
    secret_scan_run(
        &(struct secret_scan){watch->policy, directory, found, found, watch_directory, watch});
}

static void take_notice(struct secret_watch *watch, const struct inotify_event *notice,
                        struct strv *found)
{
    autofree char *key = xasprintf("%d", notice->wd);
    const char *watched = json_text(watch->watched, key);
    if (notice->mask & IN_Q_OVERFLOW)
        scan_below(watch, NULL, found);
    if (!watched || (notice->mask & IN_IGNORED)) {
        (void)json_object_del(watch->watched, key);
        return;
    }
    autofree char *path = notice->len > 0 ? path_join(watched, notice->name) : xstrdup(watched);
    if (notice->mask & IN_ISDIR) {
        if (secret_scan_enters(watch->policy, path))
            scan_below(watch, path, found);
    } else if (secret_file_kind(path) != SECRET_FILE_NONE ||
               secret_scan_is_config(watch->policy, path)) {
        strv_add(found, path);
    }
}

/* A file is watched before it is judged, since what it holds may decide. */
static void hand_on(struct secret_watch *watch, struct strv *found)
{
    strv_sort_unique(found);
    for_each_string (path, found)
        add_watch(watch, *path, IN_MODIFY);
    if (found->count > 0)
        watch->on_files(watch->owner, found);
    if (watch->incomplete && watch->rescan.deadline == 0)
        watch->rescan.deadline = now_ms() + RESCAN_MS;
}

static void notices_ready(void *owner, short happened)
{
    struct secret_watch *watch = owner;
    _Alignas(struct inotify_event) char bytes[1 << 16];
    autostrv struct strv found = {0};
    ssize_t len = read(watch->notices.fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *notice = (const struct inotify_event *)(bytes + at);
        take_notice(watch, notice, &found);
        at += (ssize_t)(sizeof *notice + notice->len);
    }
    bool rests = found.count == 0 && len > 0 && len < (ssize_t)sizeof bytes / 2;
    (void)happened;
    watch->notices.events = rests ? 0 : POLLIN;
    watch->notices.deadline = rests ? now_ms() + REST_MS : 0;
    hand_on(watch, &found);
}

static void scan_all(void *owner, short happened)
{
    (void)happened;
    struct secret_watch *watch = owner;
    if (watch->notices.fd < 0) {
        watch->notices.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        watch->notices.events = POLLIN;
    }
    autostrv struct strv found = {0};
    watch->incomplete = false;
    scan_below(watch, NULL, &found);
    hand_on(watch, &found);
}

void secret_watch_start(struct secret_watch *watch)
{
    watch->watched = json_object();
    watch->notices = (struct watch){-1, 0, 0, notices_ready, watch};
    watch->rescan = (struct watch){-1, 0, now_ms() + BEGIN_AFTER_MS, scan_all, watch};
    loop_add(watch->loop, &watch->notices);
    loop_add(watch->loop, &watch->rescan);
}

/* The last close of an inotify instance waits 10 ms or more for the kernel. In a socket that only
 * its own queue refers to, it is the kernel's garbage collector that waits. */
static void close_later(int *fd)
{
    int ends[2];
    if (*fd >= 0 && msg_pair(ends) == 0) {
        (void)!msg_send_fds(ends[0], MSG_DETACH, NULL, 0, (int[]){*fd, ends[1]}, 2);
        close_fd(fd);
        close_fd(&ends[1]);
        close_fd(&ends[0]);
    }
    close_fd(fd);
}

void secret_watch_stop(struct secret_watch *watch)
{
    if (!watch->watched)
        return;
    loop_remove(watch->loop, &watch->notices);
    loop_remove(watch->loop, &watch->rescan);
    close_later(&watch->notices.fd);
    json_decref(steal(watch->watched));
}
