/* open, creat, mq_open and truncate. */
#include "inside/guard/open.h"
#include "inside/guard/unseen.h"
#include "inside/guard/wait.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/confine/landlock.h"

#include <linux/major.h>
#include <mqueue.h>
#include <signal.h>
#include <sys/resource.h>

struct reopening {
    const struct call *call;
    int object;
    int flags;
};

static bool opens_for_writing(int flags)
{
    return (flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR;
}

/* The flags are in registers, so they cannot change; Landlock refuses a changed path. It does not
 * see a truncation without a write, so that is answered with `otherwise`. */
static long leave_to_kernel(const struct call *call, int otherwise)
{
    bool unseen = (call->flags & O_TRUNC) && !opens_for_writing(call->flags);
    return unseen ? otherwise : CALL_CONTINUE;
}

/* Installs a copy in the caller. The guard's own must be closed before the reply: while it is open
 * the file cannot be executed, and the caller's close() releases no lock. */
long open_hand_over(struct call *call, int fd)
{
    call_unlock(call);
    /* A reader has no such worry, and saves a wake-up. That flag is older than this ABI. */
    bool replies = call->only_reads && call->guard->abi >= LANDLOCK_ABI_REFER;
    struct seccomp_notif_addfd request = {
        .id = call->id,
        .flags = replies ? SECCOMP_ADDFD_FLAG_SEND : 0,
        .srcfd = (unsigned)fd,
        .newfd_flags = (unsigned)call->flags & O_CLOEXEC,
    };
    long result = call_result(ioctl(call->guard->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
    if (replies && result >= 0)
        return CALL_ANSWERED;
    return result == -EBADF ? -EMFILE : result; /* the manual's errno for a caller at its limit */
}

/* Returns true to go ahead. The checker may answer with a descriptor of its own. */
static bool admit_open(struct call *call, struct place *place, struct file_place target,
                       long *result)
{
    struct file_op op = {
        .kind = WRITE_OPEN,
        .target = target,
        .flags = call->flags,
        .mode = (mode_t)call->values[0] & ALLPERMS & ~call->worker->umask,
    };
    if (place_admit(call, place, op, result))
        return true;
    if (*result >= 0) {
        autoclose int fd = (int)*result;
        *result = open_hand_over(call, fd);
    }
    return false;
}

/* The kernel finds a free descriptor before it creates anything, so take the file back. */
static void undo_creation(struct call *call, const struct place *place, int fd)
{
    call->exclusive = true;
    call_lock(call);
    autofree char *path = NULL;
    struct stat status;
    if (place_real_path(call, fd, &path) == 0 && streq(path, place->path) &&
        fstat(fd, &status) == 0 && status.st_nlink == 1)
        (void)unlinkat(place->directory, place->name, 0);
}

static long create(struct call *call, struct place *place)
{
    if (place_is_dots(place))
        return -EEXIST;
    if (place->mount != MOUNT_TREE)
        return leave_to_kernel(call, place->mount == MOUNT_PROC ? -ENOENT : -EACCES);
    long result = caller_adopt_umask(call);
    if (result < 0 || !admit_open(call, place, place_end(place), &result))
        return result;
    /* O_EXCL: a name that has appeared meanwhile may be a link, a FIFO or a device. */
    autoclose int fd = openat(place->directory, place->name, call->flags | O_EXCL | O_CLOEXEC,
                              caller_mode(call, place->directory, call->values[0]));
    if (fd < 0)
        return errno == EEXIST && !(call->flags & O_EXCL) ? CALL_AGAIN : -errno;
    call_unlock(call);
    checker_note_created(call->guard->checker, place->path);
    result = open_hand_over(call, fd);
    if (result < 0)
        undo_creation(call, place, fd);
    return result;
}

static long create_unnamed(struct call *call, struct place *place)
{
    if (!S_ISDIR(place->status.stx_mode))
        return -ENOTDIR;
    if (place->mount != MOUNT_TREE)
        return leave_to_kernel(call, -EACCES);
    autofree char *path = path_join(place->path, "#tmpfile");
    long result = caller_adopt_umask(call);
    if (result < 0 || !admit_open(call, place, (struct file_place){place->object, path}, &result))
        return result;
    autoclose int fd = openat(place->object, ".", call->flags | O_CLOEXEC,
                              caller_mode(call, place->object, call->values[0]));
    return fd < 0 ? -errno : open_hand_over(call, fd);
}

static long reopen(void *argument)
{
    const struct reopening *how = argument;
    return place_reopen(how->call, how->object, how->flags);
}

/* Opens under the lock, so that no rename falls between the verdict and the descriptor. If another
 * process holds a lease, waits for it without the lock and starts again. */
static long reopen_file(struct call *call, const struct place *place, int flags)
{
    struct reopening how = {call, place->object, flags | O_NONBLOCK};
    long result = reopen(&how);
    if (flags & O_NONBLOCK)
        return result;
    if (result >= 0)
        (void)fcntl((int)result, F_SETFL, flags);
    if (result != -EWOULDBLOCK)
        return result;
    how.flags = flags & ~O_TRUNC;
    autoclose int waited = (int)wait_for(call, reopen, &how, 0);
    return waited < 0 ? waited : CALL_AGAIN;
}

static long open_file(struct call *call, const struct place *place)
{
    /* Truncate last, so that a caller with no free descriptor loses nothing. */
    bool truncate_later = (call->flags & O_TRUNC) && opens_for_writing(call->flags);
    autoclose int fd = (int)reopen_file(call, place, call->flags & ~(truncate_later ? O_TRUNC : 0));
    long result = fd < 0 ? fd : open_hand_over(call, fd);
    return result >= 0 && truncate_later && ftruncate(fd, 0) < 0 ? -errno : result;
}

long open_special(struct call *call, const struct place *place)
{
    struct reopening how = {call, place->object, call->flags};
    autoclose int fd = (int)wait_for(call, reopen, &how, 0);
    return fd < 0 ? fd : open_hand_over(call, fd);
}

/* What is outside the sandbox can be written only as far as a descriptor already allows, as with a
 * redirected stdout. /dev/tty and /dev/ptmx would open the guard's terminal or a new one. */
static bool may_reopen_foreign(const struct place *place)
{
    bool alias = S_ISCHR(place->status.stx_mode) && place->status.stx_rdev_major == TTYAUX_MAJOR;
    bool pipe = place->nameless && !S_ISREG(place->status.stx_mode);
    return place->held_open && !alias && !pipe;
}

static long open_existing(struct call *call, struct place *place)
{
    mode_t type = place->status.stx_mode;
    if ((call->flags & O_DIRECTORY) && !S_ISDIR(type))
        return -ENOTDIR;
    if (S_ISLNK(type) || S_ISDIR(type))
        return S_ISLNK(type) ? -ELOOP : -EISDIR;
    if (S_ISSOCK(type))
        return open_special(call, place); /* it fails, but with which errno depends on its mode */
    if (!(call->flags & (O_ACCMODE | O_TRUNC)))
        return CALL_CONTINUE;
    /* Devices and /proc depend on who opens them, so the caller must do it. */
    bool ours = place->mount == MOUNT_FOREIGN
                    ? may_reopen_foreign(place)
                    : place->mount == MOUNT_TREE && (S_ISREG(type) || S_ISFIFO(type));
    if (!ours)
        return leave_to_kernel(call, -EACCES);
    long result = -ESRCH;
    bool judged = place->mount == MOUNT_TREE && !place->nameless;
    if (judged ? !admit_open(call, place, place_end(place), &result) : !call_is_live(call))
        return result;
    return S_ISREG(type) ? open_file(call, place) : open_special(call, place);
}

/* A hidden directory is empty inside, so the rest of the path is taken as it was written. */
void open_watch_read(struct call *call)
{
    const struct call_path *wanted = &call->paths[0];
    if (!wanted->text || !wanted->text[0])
        return;
    autoplace struct place place = PLACE_INIT;
    autofree char *path = place_of_path(call, wanted, !(call->flags & O_NOFOLLOW), &place) == 0
                              ? steal(place.path)
                              : unseen_spelling(call, wanted);
    if (!path || path[0] != '/')
        return;
    path_clean(path);
    struct verdict verdict = verdict_seen(call->guard->config.policy, path);
    autoclose int present = place_open(call, AT_FDCWD, path, O_NOFOLLOW);
    bool found = streq(verdict.reason, ABSENT_REASON) && present >= 0;
    if (!verdict_allows(&verdict) && !found)
        guard_report(call->guard, "read", path, &verdict);
}

long serve_open(struct call *call)
{
    int flags = call->flags;
    if (flags & O_PATH)
        return CALL_CONTINUE;
    if (!(flags & WRITING_FLAGS)) {
        if (call->guard->config.watch_reads)
            open_watch_read(call);
        return CALL_CONTINUE;
    }
    bool unnamed = flags & KERNEL_O_TMPFILE;
    if ((flags & (O_CREAT | O_DIRECTORY)) == (O_CREAT | O_DIRECTORY) ||
        (unnamed && !((flags & O_DIRECTORY) && (flags & O_ACCMODE))))
        return -EINVAL;
    autoplace struct place place = PLACE_INIT;
    bool only_new = (flags & O_CREAT) && (flags & O_EXCL);
    int result = only_new ? place_of_name(call, &call->paths[0], &place)
                          : place_of_path(call, &call->paths[0], !(flags & O_NOFOLLOW), &place);
    if ((flags & O_CREAT) && place.slash)
        return leave_to_kernel(call, result < 0 && place.object < 0 ? result : -EISDIR);
    if (result < 0)
        return result;
    if (place.object < 0)
        return flags & O_CREAT ? create(call, &place) : -ENOENT;
    return unnamed ? create_unnamed(call, &place) : open_existing(call, &place);
}

/* Message queues are the sandbox's own, but Landlock sees them as files that no rule can name. */
long serve_mq_open(struct call *call)
{
    struct mq_attr attributes;
    bool has_attributes = call->values[1] != 0;
    long result = call->paths[0].fault;
    if (result == 0 && has_attributes)
        result = caller_fetch(call, call->values[1], &attributes, sizeof attributes);
    if (result == 0)
        result = caller_adopt_umask(call);
    if (result < 0 || !call_is_live(call))
        return result < 0 ? result : -ESRCH;
    autoclose int fd = (int)syscall(SYS_mq_open, call->paths[0].text, call->flags, call->values[0],
                                    has_attributes ? &attributes : NULL);
    call->flags = O_CLOEXEC;
    return fd < 0 ? -errno : open_hand_over(call, fd);
}

static bool exceeds_size_limit(const struct call *call, const struct place *place, uint64_t size)
{
    struct rlimit limit;
    return size > place->status.stx_size &&
           prlimit(call->thread, RLIMIT_FSIZE, NULL, &limit) == 0 && size > limit.rlim_cur;
}

long serve_truncate(struct call *call)
{
    off_t size = (off_t)call->values[0];
    autoplace struct place place = PLACE_INIT;
    long result = size < 0 ? -EINVAL : place_of_object(call, 0, &place);
    if (result < 0)
        return result;
    if (!S_ISREG(place.status.stx_mode))
        return S_ISDIR(place.status.stx_mode) ? -EISDIR : -EINVAL;
    if (place.mount != MOUNT_TREE && !(place.mount == MOUNT_FOREIGN && place.held_open))
        return -EACCES;
    struct file_op op = {.kind = WRITE_TRUNCATE, .target = place_end(&place)};
    result = -ESRCH;
    bool judged = place.mount == MOUNT_TREE && !place.nameless;
    if (judged ? !place_admit(call, &place, op, &result) : !call_is_live(call))
        return result;
    autoclose int fd = (int)reopen_file(call, &place, O_WRONLY);
    if (fd < 0)
        return fd;
    if (exceeds_size_limit(call, &place, (uint64_t)size)) {
        call->signal = SIGXFSZ;
        return -EFBIG;
    }
    return call_result(ftruncate(fd, size));
}
