/* The calls that only tell of a file, answered as the view has it. This is no boundary: where the
 * path needs no help the kernel answers, and it reads the path again. */
#include "inside/landlock/lookup.h"
#include "inside/preload/real_path.h"
#include "lib/base/io.h"
#include "lib/base/path.h"

#include <sys/vfs.h>
#include <sys/xattr.h>

/* Returns true with the call's object, or false with its result. */
static bool find(struct call *call, struct place *place, struct view_spot *spot, long *result)
{
    call->only_reads = true;
    *result = lookup_spelling(call, &call->paths[0], spot);
    const char *text = call->paths[0].text;
    if (*result == 1 &&
        !lookup_has_no_link(&call->paths[0], spot, !(call->flags & AT_SYMLINK_NOFOLLOW)))
        *result = 0;
    if (*result == 1 || *result == -ENAMETOOLONG || (text && !text[0]))
        *result = CALL_CONTINUE;
    if (*result == 0)
        *result = place_of_object(call, call->flags & AT_SYMLINK_NOFOLLOW, place);
    call_unlock(call);
    if (*result == 0 && place->mount == MOUNT_FOREIGN && place->path[0] == '/' &&
        !place->by_process)
        *result = -ENOENT;
    return *result == 0;
}

/* Each tells `size` bytes of the object, or fails with errno set. It returns what the call does. */
typedef long teller(const struct call *call, int object, void *bytes, size_t size);

static long tell(struct call *call, teller *ask, uint64_t address, size_t size, bool whole)
{
    autoplace struct place place = PLACE_INIT;
    autospot struct view_spot spot = {0};
    long result = 0;
    if (!find(call, &place, &spot, &result))
        return result;
    size = size < XATTR_SIZE_MAX ? size : XATTR_SIZE_MAX;
    autofree void *bytes = xcalloc(1, size + 1);
    result = call_result(ask(call, place.object, bytes, size));
    int stored = result < 0 || size == 0
                     ? 0
                     : caller_store(call, address, bytes, whole ? size : (size_t)result);
    return stored < 0 ? stored : result;
}

/* On x86-64 and AArch64, the C library's structs are the kernel's. */
static long ask_stat(const struct call *call, int object, void *bytes, size_t size)
{
    (void)call;
    (void)size;
    return fstat(object, bytes);
}

long serve_stat(struct call *call)
{
    return tell(call, ask_stat, call->values[0], sizeof(struct stat), true);
}

#ifdef SYS_lstat
long serve_lstat(struct call *call)
{
    call->flags = AT_SYMLINK_NOFOLLOW;
    return serve_stat(call);
}
#endif

static long ask_statx(const struct call *call, int object, void *bytes, size_t size)
{
    (void)size;
    return statx(object, "", AT_EMPTY_PATH, (unsigned)call->values[0], bytes);
}

long serve_statx(struct call *call)
{
    return tell(call, ask_statx, call->values[1], sizeof(struct statx), true);
}

static long ask_statfs(const struct call *call, int object, void *bytes, size_t size)
{
    (void)call;
    (void)size;
    return fstatfs(object, bytes);
}

long serve_statfs(struct call *call)
{
    return tell(call, ask_statfs, call->values[0], sizeof(struct statfs), true);
}

static long ask_attribute(const struct call *call, int object, void *bytes, size_t size)
{
    char name[XATTR_NAME_MAX + 1];
    errno = -caller_fetch_text(call, call->values[0], name, sizeof name);
    return errno ? -1 : getxattr(fd_path(object).text, name, bytes, size);
}

long serve_getxattr(struct call *call)
{
    return tell(call, ask_attribute, call->values[1], call->values[2], false);
}

long serve_lgetxattr(struct call *call)
{
    call->flags = AT_SYMLINK_NOFOLLOW;
    return serve_getxattr(call);
}

static long ask_attributes(const struct call *call, int object, void *bytes, size_t size)
{
    (void)call;
    return listxattr(fd_path(object).text, bytes, size);
}

long serve_listxattr(struct call *call)
{
    return tell(call, ask_attributes, call->values[0], call->values[1], false);
}

long serve_llistxattr(struct call *call)
{
    call->flags = AT_SYMLINK_NOFOLLOW;
    return serve_listxattr(call);
}

long serve_access(struct call *call)
{
    autoplace struct place place = PLACE_INIT;
    autospot struct view_spot spot = {0};
    int mode = (int)call->values[0];
    long result = 0;
    if (find(call, &place, &spot, &result))
        result =
            call_result(faccessat(call->guard->own_fds, place_fd_name(place.object).text, mode, 0));
    struct stat status;
    bool read_only = (mode & W_OK) && spot.real && !spot.writable &&
                     !path_within(spot.path, "/proc") && lstat(spot.real, &status) == 0 &&
                     (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    return read_only ? -EROFS : result;
}

static long ask_link(const struct call *call, int object, void *bytes, size_t size)
{
    (void)call;
    ssize_t len = readlinkat(object, "", bytes, size);
    errno = errno == ENOENT ? EINVAL : errno;
    return len;
}

/* See preload/view.c. The directories above the start are entered as the host has them, so that
 * their paths stay as people know them. */
static long tell_real_path(struct call *call)
{
    autospot struct view_spot spot = {0};
    call->only_reads = true;
    call->paths[0].directory = AT_FDCWD;
    int same = lookup_spelling(call, &call->paths[0], &spot);
    if (same < 0)
        return same;
    autofree char *behind_link = NULL;
    if (!lookup_has_no_link(&call->paths[0], &spot, true)) {
        autoplace struct place place = PLACE_INIT;
        int found = place_of_object(call, 0, &place);
        if (found == 0 && !place.by_process && !lookup_leads_to(spot.real, place.object))
            found = place_kernel_path(call, place.object, &behind_link);
        if (found < 0)
            return found;
    }
    if (same == 1 && !behind_link)
        return 0;
    bool is_way = path_within(call->guard->config.policy->start, spot.path) ||
                  (spot.is_stand_in && spot.holds_points);
    const char *path = behind_link ?: is_way && !streq(spot.path, "/tmp") ? spot.path : spot.real;
    size_t len = strlen(path);
    int result =
        len < call->values[1] ? caller_store(call, call->values[0], path, len + 1) : -ENAMETOOLONG;
    return result < 0 ? result : (long)len;
}

static long tell_host_trees(struct call *call)
{
    autobuf struct buf trees = {0};
    view_list_host_trees(call->guard->config.view, &trees);
    return trees.len < call->values[1] ? caller_store(call, call->values[0], trees.data, trees.len)
                                       : -ERANGE;
}

long serve_readlink(struct call *call)
{
    if (call->paths[0].directory == HOST_TREES_QUESTION)
        return tell_host_trees(call);
    if (call->paths[0].directory == REAL_PATH_QUESTION)
        return tell_real_path(call);
    call->flags = AT_SYMLINK_NOFOLLOW;
    int size = (int)call->values[1];
    return size <= 0 ? -EINVAL : tell(call, ask_link, call->values[0], (size_t)size, false);
}
