/* Mode, owner, times and attributes. Landlock does not cover these, so none may continue. */
#include "inside/guard/acl.h"
#include "inside/guard/place.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <endian.h>
#include <linux/posix_acl_xattr.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

enum {
    MICROS_PER_SECOND = 1000000,
    NANOS_PER_MICRO = 1000,
};

/* Finds the call's object and returns true if it may be changed. `dropped` has the permissions that
 * the change leaves unset. */
static bool admit_change(struct call *call, struct place *place, mode_t dropped, long *result)
{
    *result = call->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)
                  ? -EINVAL
                  : place_of_object(call, call->flags, place);
    if (*result < 0)
        return false;
    mode_t type = place->status.stx_mode;
    *result = -ESRCH;
    if (place->nameless || place->mount == MOUNT_TERMINALS)
        return call_is_live(call);
    *result = -EPERM;
    if (place->mount != MOUNT_TREE || S_ISCHR(type) || S_ISBLK(type)) /* devices are the host's */
        return false;
    mode_t needed = S_ISDIR(type) ? S_IRUSR | S_IXUSR : S_IRUSR;
    struct file_op op = {
        .kind = WRITE_METADATA, .target = place_end(place), .locks_out = dropped & needed};
    return place_admit(call, place, op, result);
}

long serve_chmod(struct call *call)
{
    autoplace struct place place = PLACE_INIT;
    long result = 0;
    mode_t mode = (mode_t)call->values[0];
    if (!admit_change(call, &place, ~mode, &result))
        return result;
    if (place.is_open)
        return call_result(fchmod(place.object, mode));
    if (S_ISLNK(place.status.stx_mode))
        return -EOPNOTSUPP;
    return call_result(fchmodat(call->guard->own_fds, place_fd_name(place.object).text, mode, 0));
}

long serve_chown(struct call *call)
{
    autoplace struct place place = PLACE_INIT;
    long result = 0;
    if (!admit_change(call, &place, 0, &result))
        return result;
    uid_t user = (uid_t)call->values[0];
    gid_t group = (gid_t)call->values[1];
    result = call_result(place.is_open ? fchown(place.object, user, group)
                                       : fchownat(place.object, "", user, group, AT_EMPTY_PATH));
    /* The id is not mapped here. Programs expect what a user without privilege is told. */
    return result == -EINVAL ? -EPERM : result;
}

/* `times` is ignored if the caller passed none. */
static long set_times(struct call *call, const struct timespec times[2])
{
    if (!call->values[0])
        times = NULL;
    else if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    if (call->paths[0].address == 0 && call->paths[0].directory != AT_FDCWD) {
        if (call->flags)
            return -EINVAL;
        call->by_fd = true;
        call->fd = call->paths[0].directory;
        /* Whoever may write a file may date it. Unpacking does this to every file. */
        autoclose int fd = caller_descriptor(call, call->fd);
        /* It is also the last chance to tell tar that a draft will be refused. */
        if (fd >= 0 && checker_will_refuse(call->guard->checker, fd))
            return -EACCES;
        if (fd >= 0 && (caller_access(call, call->fd, fd) & W_OK) && call_is_live(call) &&
            (call->guard->config.view
                 ? utimensat(call->guard->own_fds, place_fd_name(fd).text, times, 0)
                 : futimens(fd, times)) == 0)
            return 0;
    }
    bool touch = !times || (times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW);
    autoplace struct place place = PLACE_INIT;
    long result = 0;
    /* Scripts touch /dev/null and never look at its times. */
    if (!admit_change(call, &place, 0, &result))
        return result == -EPERM && touch && S_ISCHR(place.status.stx_mode) ? 0 : result;
    if (place.is_open)
        return call_result(futimens(place.object, times));
    return call_result(utimensat(call->guard->own_fds, place_fd_name(place.object).text, times, 0));
}

static int read_times(const struct call *call, void *times, size_t size)
{
    return call->values[0] ? caller_fetch(call, call->values[0], times, size) : 0;
}

long serve_utimensat(struct call *call)
{
    struct timespec times[2] = {{0}};
    int result = read_times(call, times, sizeof times);
    return result < 0 ? result : set_times(call, times);
}

#ifdef SYS_utime
long serve_utimes(struct call *call)
{
    struct timeval given[2] = {{0}};
    int result = read_times(call, given, sizeof given);
    if (result < 0)
        return result;
    struct timespec times[2];
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= MICROS_PER_SECOND)
            return -EINVAL;
        times[i] = (struct timespec){given[i].tv_sec, given[i].tv_usec * NANOS_PER_MICRO};
    }
    return set_times(call, times);
}

long serve_utime(struct call *call)
{
    struct utimbuf given = {0};
    int result = read_times(call, &given, sizeof given);
    const struct timespec times[] = {{.tv_sec = given.actime}, {.tv_sec = given.modtime}};
    return result < 0 ? result : set_times(call, times);
}
#endif

static int read_xattr_name(const struct call *call, char name[XATTR_NAME_MAX + 1])
{
    int result = caller_fetch_text(call, call->values[0], name, XATTR_NAME_MAX + 1);
    return result == -ENAMETOOLONG || (result == 0 && !name[0]) ? -ERANGE : result;
}

/* An access ACL sets the mode too. The kernel takes only one that starts with the owner's entry. */
static mode_t dropped_by_xattr(const char *name, const char *value, size_t size)
{
    struct posix_acl_xattr_entry owner;
    const size_t at = sizeof(struct posix_acl_xattr_header);
    if (!streq(name, "system.posix_acl_access") || size < at + sizeof owner)
        return 0;
    memcpy(&owner, value + at, sizeof owner);
    return S_IRWXU & ~(le16toh(owner.e_perm) * (mode_t)S_IXUSR);
}

long serve_setxattr(struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    size_t size = call->values[2];
    int flags = (int)call->values[3];
    long result = flags & ~(XATTR_CREATE | XATTR_REPLACE) ? -EINVAL : read_xattr_name(call, name);
    if (result < 0 || size > XATTR_SIZE_MAX)
        return result < 0 ? result : -E2BIG;
    autofree char *value = xmalloc(size + 1);
    autoplace struct place place = PLACE_INIT;
    result = caller_fetch(call, call->values[1], value, size);
    if (result < 0 || !admit_change(call, &place, dropped_by_xattr(name, value, size), &result))
        return result;
    result =
        call_result(place.is_open ? fsetxattr(place.object, name, value, size, flags)
                                  : setxattr(fd_path(place.object).text, name, value, size, flags));
    if (result == -EINVAL && acl_copy_unmapped(call, place.object, place.path, name, value, size))
        return 0;
    return result;
}

long serve_removexattr(struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    autoplace struct place place = PLACE_INIT;
    long result = read_xattr_name(call, name);
    if (result < 0 || !admit_change(call, &place, 0, &result))
        return result;
    if (place.is_open)
        return call_result(fremovexattr(place.object, name));
    return call_result(removexattr(fd_path(place.object).text, name));
}

/* The two ioctls of chattr(1). */
long serve_attributes(struct call *call)
{
    unsigned request = (unsigned)call->values[0];
    union {
        int flags;
        struct fsxattr extended;
    } value = {.extended = {0}};
    autoplace struct place place = PLACE_INIT;
    size_t size = request == FS_IOC_SETFLAGS ? sizeof value.flags : sizeof value.extended;
    long result = caller_fetch(call, call->values[1], &value, size);
    if (result < 0 || !admit_change(call, &place, 0, &result))
        return result;
    if (!S_ISREG(place.status.stx_mode) && !S_ISDIR(place.status.stx_mode))
        return -ENOTTY;
    /* In a directory that ignores case, a protected name would have other spellings. */
    autoclose int opened =
        place.is_open ? -1 : place_reopen(call, place.object, O_RDONLY | O_NONBLOCK);
    int file = opened < 0 ? place.object : opened;
    int before = 0;
    if (request == FS_IOC_SETFLAGS && (value.flags & FS_CASEFOLD_FL) &&
        (ioctl(file, FS_IOC_GETFLAGS, &before) < 0 || !(before & FS_CASEFOLD_FL)))
        return -EOPNOTSUPP;
    return call_result(ioctl(file, request, &value));
}
