#include "inside/guard/place.h"

#include "inside/guard/interlock.h"
#include "inside/guard/proclink.h"
#include "inside/landlock/lookup.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

enum {
    MOST_LINKS = 40, /* as in the kernel */
};

void place_free(struct place *place)
{
    close_fd(&place->directory);
    close_fd(&place->object);
    free(place->name);
    free(place->path);
    *place = PLACE_INIT;
}

struct fd_name place_fd_name(int fd)
{
    struct fd_name name;
    (void)snprintf(name.text, sizeof name.text, "%d", fd);
    return name;
}

int place_open_plain(int directory, const char *path, int flags)
{
    return (int)call_result(open_without_links(directory, path, O_PATH | flags, 0));
}

int place_reopen(const struct call *call, int fd, int flags)
{
    flags = (flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW)) | O_NOCTTY | O_CLOEXEC;
    return (int)call_result(openat(call->guard->own_fds, place_fd_name(fd).text, flags));
}

static int status_at(int fd, const char *name, struct statx *status)
{
    unsigned wanted = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_INO | STATX_SIZE |
                      STATX_MNT_ID | STATX_MNT_ID_UNIQUE;
    return (int)call_result(statx(fd, name, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, wanted, status));
}

int place_status(int fd, struct statx *status)
{
    return status_at(fd, "", status);
}

int place_kernel_path(const struct call *call, int fd, char **path)
{
    char text[PATH_MAX];
    ssize_t len = readlinkat(call->guard->own_fds, place_fd_name(fd).text, text, sizeof text);
    if (len >= 0) {
        *path = xstrndup(text, (size_t)len);
        return 0;
    }
    /* The C library finds a directory's path of any length by climbing. */
    if (errno != ENAMETOOLONG)
        return -ENAMETOOLONG;
    hold_lock(&call->guard->directory_lock);
    *path = fchdir(fd) < 0 ? NULL : getcwd(NULL, 0);
    return *path ? 0 : -ENAMETOOLONG;
}

int place_real_path(const struct call *call, int fd, char **path)
{
    int result = place_kernel_path(call, fd, path);
    if (result == 0 && call->guard->config.view && **path == '/') {
        autofree char *real = *path;
        *path = view_path_of(call->guard->config.view, real);
    }
    return result;
}

int place_open(const struct call *call, int directory, const char *path, int flags)
{
    return call->guard->config.view ? lookup_open(call, directory, path, flags)
                                    : place_open_plain(directory, path, flags);
}

/* Opens the longest part of the path that exists in the sandbox. */
static int open_nearest(const char *path)
{
    autofree char *part = xstrdup(path);
    for (;;) {
        int fd = place_open_plain(AT_FDCWD, part[0] ? part : "/", O_NOFOLLOW);
        char *slash = strrchr(part, '/');
        if (fd >= 0 || !slash)
            return fd;
        *slash = '\0';
    }
}

/* The kind of the mount `id`, on which the kernel says that something is at `path`. */
static enum mount_kind examine_mount(uint64_t id, const char *path)
{
    autoclose int fd = path[0] == '/' ? open_nearest(path) : -1;
    struct statx status;
    struct statfs filesystem;
    if (fd < 0 || place_status(fd, &status) < 0 || status.stx_mnt_id != id ||
        fstatfs(fd, &filesystem) < 0)
        return MOUNT_FOREIGN;
    if (filesystem.f_type == PROC_SUPER_MAGIC)
        return MOUNT_PROC;
    return filesystem.f_type == DEVPTS_SUPER_MAGIC ? MOUNT_TERMINALS : MOUNT_TREE;
}

enum mount_kind place_mount(const struct call *call, int fd, struct statx *status, const char *path)
{
    if (call->guard->config.view)
        return lookup_mount(call, fd, status);
    struct worker *worker = call->worker;
    for_each_in (known, worker->mounts) {
        if (known->id == status->stx_mnt_id && known->kind != MOUNT_FOREIGN)
            return known->kind;
    }
    struct known_mount met = {status->stx_mnt_id, examine_mount(status->stx_mnt_id, path)};
    if (met.kind != MOUNT_FOREIGN)
        worker->mounts[worker->mounts_met++ % MOUNT_SLOTS] = met;
    return met.kind;
}

bool place_is_dots(const struct place *place)
{
    return streq(place->name, ".") || streq(place->name, "..") || streq(place->name, "/");
}

struct file_place place_end(const struct place *place)
{
    bool has_parent = place->directory >= 0 && !place_is_dots(place);
    return (struct file_place){.directory = has_parent ? place->directory : -1,
                               .path = place->path};
}

/* A removal beside this call links the file into undo's store, where no write may follow it. */
static bool is_being_removed(const struct place *place, const struct file_op *op)
{
    struct stat status;
    return (op->kind == WRITE_OPEN || op->kind == WRITE_TRUNCATE) && place->object >= 0 &&
           S_ISREG(place->status.stx_mode) &&
           (end_stat(&op->target, &status) < 0 || status.st_ino != place->status.stx_ino ||
            status.st_nlink != place->status.stx_nlink);
}

bool place_admit(struct call *call, struct place *place, struct file_op op, long *result)
{
    struct stat status = {0};
    if (place->object >= 0 && !S_ISDIR(place->status.stx_mode) &&
        (place->status.stx_nlink > 1 || place->lost_name)) {
        *result = call_result(fstat(place->object, &status));
        if (*result < 0)
            return false;
        op.existing = &status;
    }
    if (!call_admit(call, &op, result))
        return false;
    if (!call->exclusive && is_being_removed(place, &op)) {
        *result = call_again_exclusive(call);
        return false;
    }
    const struct layout *layout = &call->guard->config.policy->layout;
    const struct area *kept = layout_keeps(layout, place->path);
    if (!op.existing || !S_ISREG(status.st_mode) ||
        (kept && !(kept->kind == AREA_CACHE && call->guard->config.view)) ||
        layout_find(layout, place->path)->kind == AREA_PRIVATE)
        return true;
    *result = hard_links_separate(call, place, &status,
                                  op.kind == WRITE_OPEN || op.kind == WRITE_TRUNCATE);
    return *result == 0;
}

static int find_object(struct call *call, struct place *place, bool follow);

/* The slow way, for a path with links in it: what they say may depend on who reads them. */
static int step_through(struct call *call, struct place *place, char *path)
{
    autoclose int at = place_open(call, place->directory, path[0] == '/' ? "/" : ".", 0);
    char *rest = NULL;
    for (char *name = strtok_r(path, "/", &rest); name && at >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        autoplace struct place step = {steal_fd(&at), xstrdup(name), .slash = true, .object = -1,
                                       .links = place->links};
        int result = find_object(call, &step, true);
        place->links = step.links;
        place->by_process |= step.by_process;
        if (result < 0 || step.object < 0)
            return result < 0 ? result : -ENOENT;
        at = steal_fd(&step.object);
    }
    return steal_fd(&at);
}

/* Replaces the place's directory and name with those of `text`, which starts at that directory. */
static int find_parent(struct call *call, struct place *place, const char *text)
{
    autofree char *absolute = lookup_from_real_base(call, place->directory, text);
    text = absolute ?: text;
    size_t end = strlen(text);
    if (end == 0)
        return -ENOENT;
    while (end > 0 && text[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && text[start - 1] != '/')
        start--;
    place->slash |= end > 0 && text[end] == '/';
    free(place->name);
    place->name = end == 0 ? xstrdup("/") : xstrndup(text + start, end - start);
    if (start == 0 && end > 0)
        return 0;
    autofree char *head = xstrndup(text, end == 0 ? 1 : start);
    int parent = place_open(call, place->directory, head, O_DIRECTORY);
    if (parent == -ELOOP)
        parent = step_through(call, place, head);
    close_fd(&place->directory);
    if (parent < 0)
        return parent;
    place->directory = parent;
    return 0;
}

static int adopt_object(struct place *place, int fd)
{
    close_fd(&place->object);
    if (fd < 0)
        return fd;
    place->object = fd;
    return place_status(fd, &place->status);
}

/* Returns 1 if the place now has a new name to look up. */
static int follow_link(struct call *call, struct place *place)
{
    if (++place->links > MOST_LINKS)
        return -ELOOP;
    char text[PATH_MAX] = "";
    int target = -1;
    int result = proclink_follow(call, place, text, &target);
    if (result < 0)
        return result;
    place->by_process |= result > 0;
    if (target >= 0) {
        close_fd(&place->directory);
        return adopt_object(place, target);
    }
    if (result == 0 && readlinkat(place->object, "", text, sizeof text - 1) < 0)
        return -errno;
    close_fd(&place->object);
    result = find_parent(call, place, text);
    return result < 0 ? result : 1;
}

static int find_object(struct call *call, struct place *place, bool follow)
{
    int result = 1;
    while (result == 1) {
        int fd = place_open(call, place->directory, place->name, O_NOFOLLOW);
        if (fd == -ENOENT)
            return 0;
        result = adopt_object(place, fd);
        /* The guard cannot list the descriptors of a caller that is not dumpable. */
        bool hidden_link = result == -EACCES && proclink_is_own_descriptor(call, place);
        bool link = hidden_link || (result == 0 && S_ISLNK(place->status.stx_mode));
        if (link && (follow || place->slash))
            result = follow_link(call, place);
    }
    return result == 0 && place->slash && !S_ISDIR(place->status.stx_mode) ? -ENOTDIR : result;
}

static bool names_object(const struct place *place)
{
    autoclose int fd = place_open_plain(AT_FDCWD, place->path, O_NOFOLLOW);
    struct statx status;
    return fd >= 0 && place_status(fd, &status) == 0 && status.stx_ino == place->status.stx_ino;
}

/* The path of `fd`, and of `name` in it unless that is NULL, read under the interlock. Only the
 * first end of a call is locked: the second shares its mount and its grant, or the call fails. */
static int read_locked(struct call *call, int fd, const char *name, char **path)
{
    /* The next name is mostly in the last one's directory. A right guess saves reading twice. */
    char *guess = call->worker->last_directory;
    if (name && guess[0] && !call->has_end && !call->exclusive) {
        autofree char *whole = path_join(guess, name);
        (void)interlock_take(call, whole);
    }
    for (int round = 0; round < MOST_LINKS; round++) {
        int result = place_real_path(call, fd, path);
        if (result == 0 && name)
            (void)snprintf(guess, sizeof call->worker->last_directory, "%s", *path);
        autofree char *whole = result == 0 && name ? path_join(*path, name) : NULL;
        if (result < 0 || call->has_end || !interlock_take(call, whole ? whole : *path)) {
            call->has_end |= result == 0;
            return result;
        }
        free(steal(*path));
    }
    return -EAGAIN;
}

static int locate_parent(struct call *call, struct place *place)
{
    autofree char *parent = NULL;
    struct statx status;
    /* Looking up "." also fails unless this is a directory that the caller may search. */
    int result = status_at(place->directory, ".", &status);
    if (result < 0)
        return result;
    result = read_locked(call, place->directory, place->name, &parent);
    if (result < 0)
        return result;
    if (status.stx_nlink == 0 && ends_with(parent, DELETED_SUFFIX) && !place_is_dots(place))
        return -ENOENT;
    place->mount = place_mount(call, place->directory, &status, parent);
    if (place->object < 0)
        place->status = status;
    place->path = path_join(parent, place->name);
    return 0;
}

static int locate(struct call *call, struct place *place)
{
    if (place->object < 0)
        return locate_parent(call, place);
    int result = read_locked(call, place->object, NULL, &place->path);
    if (result == -ENAMETOOLONG && place->directory >= 0 && !place_is_dots(place))
        return locate_parent(call, place);
    if (result < 0)
        return result;
    place->nameless = place->path[0] != '/';
    /* A file that has lost this name but keeps another is judged by the name it had. */
    if (ends_with(place->path, DELETED_SUFFIX) && !names_object(place)) {
        place->path[strlen(place->path) - strlen(DELETED_SUFFIX)] = '\0';
        place->nameless = place->status.stx_nlink == 0;
        place->lost_name = !place->nameless;
    }
    place->mount = place_mount(call, place->object, &place->status, place->path);
    return 0;
}

static int start_walk(struct call *call, const struct call_path *path, struct place *place)
{
    if (!path->text)
        return path->fault;
    if (path->text[0] != '/' && path->text[0] != '\0') {
        int base = caller_directory(call, path->directory);
        if (base >= 0 && call->guard->config.view) {
            autoclose int given = base;
            base = lookup_open(call, given, ".", 0);
        }
        if (base < 0)
            return base;
        place->directory = base;
    }
    call_lock(call);
    return find_parent(call, place, path->text);
}

int place_of_name(struct call *call, const struct call_path *path, struct place *place)
{
    int result = start_walk(call, path, place);
    return result < 0 ? result : locate(call, place);
}

int place_of_spelling(struct call *call, int start, const char *text, struct place *place)
{
    place->directory = fcntl(start, F_DUPFD_CLOEXEC, 0);
    if (place->directory < 0)
        return -errno;
    call->exclusive = true;
    call_lock(call);
    /* Without links and steps back, a path depends only on the directories above its end. */
    const char *slash = strrchr(text, '/');
    autofree char *above = slash ? xstrndup(text, (size_t)(slash - text) + 1) : xstrdup(".");
    autoclose int plain = strstr(text, "..") ? -1 : place_open_plain(start, above, 0);
    if (plain < 0)
        interlock_take_all(call);
    int result = find_parent(call, place, text);
    result = result < 0 ? result : locate(call, place);
    autoclose int again = plain < 0 ? -1 : place_open_plain(start, above, 0);
    struct statx now;
    if (result == 0 && plain >= 0 && !place->slash &&
        (place_status(again, &now) < 0 || now.stx_ino != place->status.stx_ino))
        return CALL_AGAIN;
    return result;
}

int place_of_path(struct call *call, const struct call_path *path, bool follow, struct place *place)
{
    int result = start_walk(call, path, place);
    if (result == 0)
        result = find_object(call, place, follow);
    return result < 0 ? result : locate(call, place);
}

int place_of_object(struct call *call, int at_flags, struct place *place)
{
    const struct call_path *path = &call->paths[0];
    if (!call->by_fd && !((at_flags & AT_EMPTY_PATH) && path->text && !path->text[0])) {
        int result = place_of_path(call, path, !(at_flags & AT_SYMLINK_NOFOLLOW), place);
        return result == 0 && place->object < 0 ? -ENOENT : result;
    }
    int fd =
        call->by_fd ? caller_descriptor(call, call->fd) : caller_directory(call, path->directory);
    place->is_open = call->by_fd && !call->guard->config.view;
    call_lock(call);
    int result = adopt_object(place, fd);
    return result < 0 ? result : locate(call, place);
}
