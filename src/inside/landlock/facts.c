/* The calls that only tell of a file, answered as the view has it. This is no boundary: where the
 * path needs no help the kernel answers, and it reads the path again. */
#include "inside/landlock/lookup.h"
#include "inside/preload/real_path.h"
#include "lib/base/io.h"
#include "lib/base/path.h"

#include <sys/vfs.h>
#include <sys/xattr.h>

/* Returns 0 with the call's object, or else the call's result. */
static long find(struct call *call, struct place *place, struct view_spot *spot)
{
    const struct call_path *path = &call->paths[0];
    int at_flags = call->flags & AT_SYMLINK_NOFOLLOW;
    call->only_reads = true;
    int same = lookup_spelling(call, path, spot);
    if ((same == 1 && lookup_has_no_link(path, spot, !at_flags)) || same == -ENAMETOOLONG ||
        (path->text && !path->text[0]))
        return CALL_CONTINUE;
    int result = same < 0 ? same : place_of_object(call, at_flags, place);
    call_unlock(call);
    if (result == 0 && place->mount == MOUNT_FOREIGN && place->path[0] == '/' && !place->by_process)
        return -ENOENT;
    return result;
}

enum fact {
    FACT_STAT,
    FACT_STATX,
    FACT_STATFS,
    /* These are of any length, which the call returns. */
    FACT_ATTRIBUTE,
    FACT_ATTRIBUTE_NAMES,
    FACT_LINK_TEXT,
};

/* On x86-64 and AArch64, the C library's structs are the kernel's. */
static long ask(const struct call *call, enum fact fact, int object, void *bytes, size_t size)
{
    char name[XATTR_NAME_MAX + 1];
    long result = 0;
    switch (fact) {
    case FACT_STAT:
        return call_result(fstat(object, bytes));
    case FACT_STATX:
        return call_result(statx(object, "", AT_EMPTY_PATH, (unsigned)call->values[0], bytes));
    case FACT_STATFS:
        return call_result(fstatfs(object, bytes));
    case FACT_ATTRIBUTE:
        result = caller_fetch_text(call, call->values[0], name, sizeof name);
        return result < 0 ? result : call_result(getxattr(fd_path(object).text, name, bytes, size));
    case FACT_ATTRIBUTE_NAMES:
        return call_result(listxattr(fd_path(object).text, bytes, size));
    default:
        result = call_result(readlinkat(object, "", bytes, size));
        return result == -ENOENT ? -EINVAL : result;
    }
}

static long tell(struct call *call, enum fact fact, uint64_t address, size_t size)
{
    autoplace struct place place = PLACE_INIT;
    autospot struct view_spot spot = {0};
    long result = find(call, &place, &spot);
    if (result < 0)
        return result;
    size = size < XATTR_SIZE_MAX ? size : XATTR_SIZE_MAX;
    autofree void *bytes = xcalloc(1, size + 1);
    result = ask(call, fact, place.object, bytes, size);
    if (result < 0 || size == 0)
        return result;
    int stored = caller_store(call, address, bytes, fact < FACT_ATTRIBUTE ? size : (size_t)result);
    return stored < 0 ? stored : result;
}

long serve_stat(struct call *call)
{
    return tell(call, FACT_STAT, call->values[0], sizeof(struct stat));
}

long serve_statx(struct call *call)
{
    return tell(call, FACT_STATX, call->values[1], sizeof(struct statx));
}

long serve_statfs(struct call *call)
{
    return tell(call, FACT_STATFS, call->values[0], sizeof(struct statfs));
}

long serve_getxattr(struct call *call)
{
    return tell(call, FACT_ATTRIBUTE, call->values[1], call->values[2]);
}

long serve_listxattr(struct call *call)
{
    return tell(call, FACT_ATTRIBUTE_NAMES, call->values[0], call->values[1]);
}

long serve_access(struct call *call)
{
    autoplace struct place place = PLACE_INIT;
    autospot struct view_spot spot = {0};
    int mode = (int)call->values[0];
    long result = find(call, &place, &spot);
    if (result == 0 && (mode & W_OK) && place.mount == MOUNT_TREE)
        view_locate(call->guard->config.view, place.path, &spot); /* where its links lead */
    if (result == 0)
        result =
            call_result(faccessat(call->guard->own_fds, place_fd_name(place.object).text, mode, 0));
    struct stat status;
    bool read_only = (mode & W_OK) && spot.real && !spot.writable &&
                     !path_within(spot.path, "/proc") && lstat(spot.real, &status) == 0 &&
                     (S_ISDIR(status.st_mode) ||
                      (S_ISREG(status.st_mode) && !ends_with(call->paths[0].text, "/")));
    if (read_only && result == CALL_CONTINUE)
        result = call_result(access(spot.real, mode));
    return read_only && result == 0 ? -EROFS : result;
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
    autoplace struct place place = PLACE_INIT;
    autofree char *behind_link = NULL;
    int agree = lookup_links_agree(call, &spot, true, &place);
    int result = agree == 0 ? place_kernel_path(call, place.object, &behind_link) : agree;
    if (result < 0)
        return result;
    if (same == 1 && !behind_link)
        return 0;
    bool is_way = path_within(call->guard->config.policy->start, spot.path) ||
                  (spot.is_stand_in && spot.holds_points);
    const char *path = behind_link ?: is_way && !streq(spot.path, "/tmp") ? spot.path : spot.real;
    size_t len = strlen(path);
    result =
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
    return size <= 0 ? -EINVAL : tell(call, FACT_LINK_TEXT, call->values[0], (size_t)size);
}
