/* Opening, where Landlock must allow the reading of all that can be run and so cannot hide a file
 * within it. No open but one for O_PATH is left to the kernel, which would read the path again. */
#include "inside/guard/open.h"
#include "inside/landlock/lookup.h"
#include "inside/landlock/terminals.h"
#include "lib/base/io.h"
#include "lib/base/path.h"

#include <ctype.h>
#include <linux/openat2.h>

static void tell_of_read(struct call *call, const struct view_spot *spot)
{
    if (spot->tells_reads && !(call->flags & O_PATH) &&
        guard_is_news(call->guard, "copy", spot->path))
        (void)!msg_send(call->guard->config.events, MSG_COPY_READ, spot->path, strlen(spot->path));
}

/* For a regular file or a directory. It waits only for a lease. */
static long reopen(struct call *call, int object)
{
    int flags = call->flags & O_PATH ? call->flags & O_DIRECTORY : call->flags;
    autoclose int fd = place_reopen(call, object, flags);
    return fd < 0 ? fd : open_hand_over(call, fd);
}

static bool may_open(const struct call *call, const struct place *place)
{
    bool writes = !(call->flags & O_PATH) && (call->flags & (O_ACCMODE | O_TRUNC));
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
    if (result < 0)
        return result;
    if (place.object < 0)
        return (call->flags & O_CREAT) && place.mount != MOUNT_PROC ? -EACCES : -ENOENT;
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
        tell_of_read(call, &spot);
    }
    if (S_ISREG(type) || S_ISDIR(type))
        return reopen(call, place.object);
    if (call->flags & O_PATH)
        call->flags = (call->flags & O_CLOEXEC) | O_NONBLOCK;
    return S_ISCHR(type) || S_ISBLK(type) ? terminals_open_device(call, &place)
                                          : open_special(call, &place);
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

/* Elsewhere a file is looked at before it is opened, since it may be a device or a FIFO. */
static bool is_system_file(const struct call *call, const struct view_spot *spot)
{
    const char *real = spot->real;
    return !spot->writable && streq(real, spot->path) && !(call->flags & O_PATH) &&
           (path_within(real, "/usr/include") || path_within(real, "/usr/lib") ||
            path_within(real, "/usr/lib64"));
}

/* A path with no link in it is its own real path, so most opens need no more than this. */
static long open_plain(struct call *call, const struct view_spot *spot)
{
    const char *text = call->paths[0].text;
    if (lookup_steps_back(text) || ends_with(text, "/") || ends_with(text, "/.") ||
        path_within(spot->path, "/proc"))
        return open_resolved(call);
    bool at_once = is_system_file(call, spot);
    autoclose int object =
        at_once
            ? (int)call_result(open_without_links(AT_FDCWD, spot->real, call->flags | O_NOCTTY, 0))
            : place_open_plain(AT_FDCWD, spot->real, call->flags & O_DIRECTORY);
    struct stat status;
    if (object == -ELOOP) {
        at_once = false;
        object = open_through_links(call, spot);
    }
    if (object == -ENOENT)
        return object;
    /* Every file of another mount of procfs has no size. */
    if (object < 0 || fstat(object, &status) < 0 || status.st_size == 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return open_resolved(call);
    tell_of_read(call, spot);
    return at_once ? open_hand_over(call, object) : reopen(call, object);
}

long serve_view_open(struct call *call)
{
    call->only_reads = (call->flags & O_PATH) || !(call->flags & WRITING_FLAGS);
    if (!call->only_reads) {
        long result = serve_open(call);
        call_unlock(call);
        return result == CALL_CONTINUE ? open_resolved(call) : result;
    }
    if (call->guard->config.watch_reads)
        open_watch_read(call);
    call_unlock(call);
    autospot struct view_spot spot = {0};
    int same = lookup_spelling(call, &call->paths[0], &spot);
    /* Such a descriptor gives no content, and the kernel hands none over. */
    if (same == 1 && (call->flags & O_PATH)) {
        autoplace struct place place = PLACE_INIT;
        if (lookup_links_agree(call, &spot, !(call->flags & O_NOFOLLOW), &place) == 1)
            return CALL_CONTINUE;
    }
    return same < 0 ? open_resolved(call) : open_plain(call, &spot);
}

long serve_absent(struct call *call)
{
    (void)call;
    return -ENOSYS;
}
