#include "inside/landlock/lookup.h"

#include "inside/landlock/terminals.h"
#include "inside/monitor/descendants.h"
#include "lib/base/io.h"
#include "lib/base/path.h"

#include <ctype.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

bool lookup_steps_back(const char *path)
{
    return streq(path, "..") || starts_with(path, "../") || ends_with(path, "/..") ||
           strstr(path, "/../");
}

/* /proc is the host's, and the guard could read there what the command must not. */
static bool is_others_process(const struct call *call, const char *path)
{
    if (!starts_with(path, "/proc/") || !isdigit((unsigned char)path[strlen("/proc/")]))
        return false;
    long id = strtol(path + strlen("/proc/"), NULL, 10);
    return id != call->thread && (id > INT_MAX || !descendants_include((pid_t)id));
}

/* A relative path that climbs above the view's root may have been worked out from the real path of
 * the home or of /tmp, which is deeper. This gives it as an absolute path, and any other as NULL.
 */
static char *from_real_base(const char *base, const char *meant_base, const char *text)
{
    size_t depth = 0;
    for (const char *at = meant_base; *at; at++)
        depth += at[0] == '/' && at[1];
    size_t steps = 0;
    while (starts_with(text + steps * strlen("../"), "../"))
        steps++;
    if (steps <= depth || streq(base, meant_base))
        return NULL;
    autofree char *top = xasprintf("%s/%.*s", base, (int)(steps * strlen("../")), text);
    path_clean(top);
    /* A step too many does no harm elsewhere, so the next name must be there. */
    const char *rest = text + steps * strlen("../");
    autofree char *next = xasprintf("%s/%.*s", top, (int)strcspn(rest, "/"), rest);
    return access(next, F_OK) == 0 ? xasprintf("%s/%s", top, rest) : NULL;
}

char *lookup_from_real_base(const struct call *call, int directory, const char *text)
{
    autofree char *base = NULL;
    if (!call->guard->config.view || !starts_with(text, "../") ||
        place_kernel_path(call, directory, &base) < 0 || base[0] != '/')
        return NULL;
    autofree char *meant_base = view_path_of(call->guard->config.view, base);
    return from_real_base(base, meant_base, text);
}

/* `base` is a real path. */
static int locate(const struct call *call, const char *base, const char *text,
                  struct view_spot *spot)
{
    struct view *view = call->guard->config.view;
    if (base[0] != '/')
        return -ENOTDIR;
    autofree char *literal = path_join(base, text);
    autofree char *meant = NULL;
    path_clean(literal);
    if (text[0] != '/') {
        autofree char *meant_base = view_path_of(view, base);
        path_clean(meant = from_real_base(base, meant_base, text) ?: path_join(meant_base, text));
    }
    view_locate(view, meant ?: literal, spot);
    return is_others_process(call, spot->path) ? -ENOENT : streq(spot->real, literal);
}

int lookup_spelling(const struct call *call, const struct call_path *path, struct view_spot *spot)
{
    if (!path->text || !path->text[0])
        return path->text ? -ENOENT : path->fault;
    if (path->text[0] == '/')
        return locate(call, "/", path->text, spot);
    char link[64];
    char base[PATH_MAX] = "";
    if (path->directory == AT_FDCWD)
        (void)snprintf(link, sizeof link, "%d/cwd", call->thread);
    else
        (void)snprintf(link, sizeof link, "%d/fd/%d", call->thread, path->directory);
    if (readlinkat(call->guard->proc, link, base, sizeof base - 1) < 0)
        return errno == ENOENT ? -EBADF : -errno;
    return locate(call, base, path->text, spot);
}

bool lookup_has_no_link(const struct call_path *path, const struct view_spot *spot, bool follows)
{
    /* The links there depend on who reads them, and the kernel knows best. */
    if (path_within(spot->path, "/proc") || path_within(spot->path, "/dev"))
        return true;
    follows |= ends_with(path->text, "/") || ends_with(path->text, "/.");
    /* A step back that follows a name may leave a link. */
    const char *rest = path->text;
    while (starts_with(rest, "../") || starts_with(rest, "./"))
        rest = strchr(rest, '/') + 1;
    if (lookup_steps_back(rest) && !streq(rest, ".."))
        return false;
    autoclose int object = place_open_plain(AT_FDCWD, spot->real, follows ? 0 : O_NOFOLLOW);
    return object != -ELOOP;
}

int lookup_links_agree(struct call *call, const struct view_spot *spot, bool follows,
                       struct place *place)
{
    if (lookup_has_no_link(&call->paths[0], spot, follows))
        return 1;
    int result = place_of_object(call, follows ? 0 : AT_SYMLINK_NOFOLLOW, place);
    call_unlock(call);
    if (result < 0)
        return result;
    struct stat found;
    struct stat meant;
    return place->by_process || S_ISLNK(place->status.stx_mode) ||
           (stat(spot->real, &found) == 0 && fstat(place->object, &meant) == 0 &&
            same_inode(&found, &meant));
}

int lookup_open(const struct call *call, int directory, const char *path, int flags)
{
    if (lookup_steps_back(path) && !streq(path, ".."))
        return -ELOOP;
    autofree char *base = NULL;
    autospot struct view_spot spot = {0};
    int result = path[0] == '/' ? 0 : place_kernel_path(call, directory, &base);
    if (result == 0)
        result = locate(call, base ? base : "/", path, &spot);
    if (result < 0)
        return result;
    return result ? place_open_plain(directory, path, flags)
                  : place_open_plain(AT_FDCWD, spot.real, flags);
}

static bool is_in_view(const struct call *call, const char *real, struct view_spot *spot)
{
    return locate(call, "/", real, spot) == 1;
}

enum mount_kind lookup_mount(const struct call *call, int fd, struct statx *status)
{
    autofree char *real = NULL;
    autospot struct view_spot spot = {0};
    status->stx_mnt_id = 0;
    if (place_kernel_path(call, fd, &real) < 0 || real[0] != '/' || !is_in_view(call, real, &spot))
        return MOUNT_FOREIGN;
    /* The suffix may be the kernel's or part of the name. */
    if (ends_with(real, DELETED_SUFFIX)) {
        real[strlen(real) - strlen(DELETED_SUFFIX)] = '\0';
        if (!is_in_view(call, real, &spot) || (status->stx_nlink == 0 && !spot.writable))
            return MOUNT_FOREIGN;
    }
    struct statfs filesystem;
    bool in_proc = path_within(spot.path, "/proc");
    if (!in_proc && status->stx_size == 0 && fstatfs(fd, &filesystem) == 0 &&
        filesystem.f_type == PROC_SUPER_MAGIC)
        return MOUNT_FOREIGN;
    status->stx_mnt_id = spot.mount;
    if (starts_with(spot.path, "/dev/pts/"))
        return terminals_are_own(call, fd) ? MOUNT_TERMINALS : MOUNT_FOREIGN;
    return in_proc ? MOUNT_PROC : MOUNT_TREE;
}

static int refusal_at(const struct call *call, const char *path, enum write_op kind, bool allowed,
                      bool is_source)
{
    autospot struct view_spot spot = {0};
    view_locate(call->guard->config.view, path, &spot);
    bool taken = spot.is_point || spot.holds_points;
    bool creates =
        kind == WRITE_MKDIR || kind == WRITE_MKNOD || kind == WRITE_SYMLINK || kind == WRITE_LINK;
    if (creates && taken && access(spot.real, F_OK) == 0)
        return -EEXIST;
    if (!allowed)
        return 0;
    /* The kernel knows best whether a directory of the host's is empty. */
    if (kind == WRITE_REMOVE && streq(spot.real, spot.path))
        taken = spot.is_point;
    if (taken && (kind == WRITE_REMOVE || kind == WRITE_RENAME || kind == WRITE_EXCHANGE))
        return spot.is_point || kind != WRITE_REMOVE ? -EBUSY : -ENOTEMPTY;
    /* As an overlay does. What has not been looked at yet would stay behind. */
    struct stat status;
    if (spot.is_cache && is_source && lstat(spot.path, &status) == 0 && S_ISDIR(status.st_mode))
        return -EXDEV;
    return spot.writable ? 0 : -EROFS;
}

int lookup_refusal(const struct call *call, const struct file_op *op, bool allowed)
{
    if (!call->guard->config.view)
        return 0;
    int result = refusal_at(call, op->target.path, op->kind, allowed, false);
    if (result == 0 && op->source.path)
        result = refusal_at(call, op->source.path,
                            op->kind == WRITE_LINK ? WRITE_METADATA : op->kind, allowed, true);
    return result;
}
