/* Opening, where Landlock must allow the reading of all that can be run and so cannot hide a file
 * within it. No open but one for O_PATH is left to the kernel, which would read the path again. */
#include "inside/guard/open.h"
#include "inside/landlock/lookup.h"
#include "inside/landlock/terminals.h"
#include "lib/base/path.h"

#include <ctype.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

static bool is_write(int flags)
{
    return !(flags & O_PATH) && (flags & (O_ACCMODE | O_TRUNC));
}

static void tell_of_read(struct call *call, const char *path)
{
    if (!(call->flags & O_PATH) && guard_is_news(call->guard, "copy", path))
        (void)!msg_send(call->guard->config.events, MSG_COPY_READ, path, strlen(path));
}

/* For a regular file or a directory. It waits only for a lease. */
static long reopen(struct call *call, int object)
{
    int flags = call->flags & O_PATH ? call->flags & O_DIRECTORY
                                     : call->flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW);
    autoclose int fd =
        openat(call->guard->own_fds, place_fd_name(object).text, flags | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? -errno : open_hand_over(call, fd);
}

/* Libraries are found through links, which lead from a read-only tree of the host's into /usr.
 * The kernel may follow those, since the file that it ends at is judged by its real path. */
static int open_through_links(const struct call *call, const struct view_spot *spot)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    if (spot->writable || !streq(spot->real, spot->path) ||
        (call->flags & (O_NOFOLLOW | O_DIRECTORY)))
        return -ELOOP;
    autoclose int object = (int)syscall(SYS_openat2, AT_FDCWD, spot->real, &how, sizeof how);
    autofree char *real = NULL;
    autospot struct view_spot end = {0};
    if (object < 0 || place_kernel_path(call, object, &real) < 0 || !starts_with(real, "/usr/") ||
        ends_with(real, DELETED_SUFFIX))
        return -ELOOP;
    view_locate(call->guard->config.view, real, &end);
    return streq(end.real, real) && streq(end.path, real) && !end.writable ? steal_fd(&object)
                                                                           : -ELOOP;
}

/* A path with no link in it is its own real path, so most opens need no more than this. Returns
 * CALL_AGAIN for the others. */
static long open_plain(struct call *call, const struct view_spot *spot)
{
    const char *text = call->paths[0].text;
    if (lookup_steps_back(text) || ends_with(text, "/") || ends_with(text, "/.") ||
        path_within(spot->path, "/proc"))
        return CALL_AGAIN;
    autoclose int object = place_open_plain(AT_FDCWD, spot->real, call->flags & O_DIRECTORY);
    struct stat status;
    if (object == -ELOOP)
        object = open_through_links(call, spot);
    if (object == -ENOENT)
        return object;
    /* Every file of another mount of procfs has no size. */
    if (object < 0 || fstat(object, &status) < 0 || status.st_size == 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return CALL_AGAIN;
    if (spot->tells_reads)
        tell_of_read(call, spot->path);
    return reopen(call, object);
}

static bool may_open(const struct call *call, const struct place *place)
{
    bool writes = is_write(call->flags);
    mode_t type = place->status.stx_mode;
    if (place->mount == MOUNT_FOREIGN)
        return (S_ISFIFO(type) && place->path[0] != '/') ||
               (place->held_readable && !writes && !S_ISDIR(type) && !S_ISCHR(type));
    if (place->mount == MOUNT_PROC)
        return !writes || isdigit((unsigned char)*path_below(place->path, "/proc"));
    return !writes || S_ISCHR(type) || S_ISBLK(type);
}

/* Whatever serve_open() does not: reading, devices, pipes and /proc. */
static long open_resolved(struct call *call)
{
    autoplace struct place place = PLACE_INIT;
    long result = place_of_path(call, &call->paths[0], !(call->flags & O_NOFOLLOW), &place);
    call_unlock(call);
    if ((call->flags & O_CREAT) && place.slash)
        return -EISDIR;
    if (result < 0 || place.object < 0)
        return result < 0                                             ? result
               : (call->flags & O_CREAT) && place.mount != MOUNT_PROC ? -EACCES
                                                                      : -ENOENT;
    mode_t type = place.status.stx_mode;
    if ((call->flags & O_DIRECTORY) && !S_ISDIR(type))
        return -ENOTDIR;
    if (S_ISLNK(type))
        return -ELOOP;
    if (!may_open(call, &place))
        return -EACCES;
    if (!call_is_live(call))
        return -ESRCH;
    if (place.mount == MOUNT_TREE) {
        autospot struct view_spot spot = {0};
        view_locate(call->guard->config.view, place.path, &spot);
        if (spot.tells_reads)
            tell_of_read(call, spot.path);
    }
    if (S_ISREG(type) || S_ISDIR(type))
        return reopen(call, place.object);
    if (call->flags & O_PATH)
        call->flags = (call->flags & O_CLOEXEC) | O_NONBLOCK;
    return S_ISCHR(type) || S_ISBLK(type) ? terminals_open_device(call, &place)
                                          : open_special(call, &place);
}

static bool kernel_finds_same(struct call *call, const struct view_spot *spot)
{
    bool follows = !(call->flags & O_NOFOLLOW);
    if (lookup_has_no_link(&call->paths[0], spot, follows))
        return true;
    autoplace struct place place = PLACE_INIT;
    int result = place_of_path(call, &call->paths[0], follows, &place);
    call_unlock(call);
    return result == 0 && place.object >= 0 &&
           (place.by_process || S_ISLNK(place.status.stx_mode) ||
            lookup_leads_to(spot->real, place.object));
}

long serve_view_open(struct call *call)
{
    call->only_reads = (call->flags & O_PATH) ||
                       !(call->flags & (O_ACCMODE | O_CREAT | O_TRUNC | KERNEL_O_TMPFILE));
    long result = CALL_CONTINUE;
    if (!call->only_reads) {
        result = serve_open(call);
        call_unlock(call);
    } else {
        if (call->guard->config.watch_reads)
            open_watch_read(call);
        call_unlock(call);
        autospot struct view_spot spot = {0};
        int same = lookup_spelling(call, &call->paths[0], &spot);
        /* Such a descriptor gives no content, and the kernel hands none over. */
        if (same == 1 && (call->flags & O_PATH) && kernel_finds_same(call, &spot))
            return CALL_CONTINUE;
        result = same < 0 ? CALL_AGAIN : open_plain(call, &spot);
        result = result == CALL_AGAIN ? CALL_CONTINUE : result;
    }
    return result == CALL_CONTINUE ? open_resolved(call) : result;
}

long serve_absent(struct call *call)
{
    (void)call;
    return -ENOSYS;
}
