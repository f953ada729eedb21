/* openat2. Its flags are in memory, where the caller could turn a read into a truncation, so the
 * guard never leaves it to the kernel. What only the caller itself can open gets ENOSYS, from which
 * programs fall back to openat. */
#include "inside/guard/open.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <linux/magic.h>
#include <linux/major.h>
#include <linux/openat2.h>
#include <sys/vfs.h>

enum {
    MOST_HOW_BYTES = 4096,
};

static int read_how(const struct call *call, struct open_how *how)
{
    char bytes[MOST_HOW_BYTES];
    size_t size = call->values[1];
    if (size < sizeof *how || size > sizeof bytes)
        return size < sizeof *how ? -EINVAL : -E2BIG;
    int result = caller_fetch(call, call->values[0], bytes, size);
    if (result < 0)
        return result;
    memcpy(how, bytes, sizeof *how);
    /* The kernel checks the flags before it looks at the path, and an empty one opens nothing. */
    return syscall(SYS_openat2, -1, "", bytes, size) < 0 && errno != ENOENT && errno != EBADF
               ? -errno
               : call->paths[0].fault;
}

static int resolve(int base, const char *path, const struct open_how *how, int flags)
{
    struct open_how only_find = {.flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
                                 .resolve = how->resolve | RESOLVE_NO_MAGICLINKS};
    int fd = (int)call_result(syscall(SYS_openat2, base, path, &only_find, sizeof only_find));
    bool wants_no_links = how->resolve & (RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS |
                                          RESOLVE_BENEATH | RESOLVE_IN_ROOT);
    return fd == -ELOOP && !wants_no_links ? -ENOSYS : fd;
}

/* The kernel hands no O_PATH descriptor over, so one for reading takes its place. */
static long open_for_reading(struct call *call, const struct place *place)
{
    mode_t type = place->status.stx_mode;
    bool only_path = call->flags & O_PATH;
    bool plain_device = S_ISCHR(type) && place->status.stx_rdev_major == MEM_MAJOR;
    if (!S_ISREG(type) && !S_ISDIR(type) && (only_path || !(S_ISFIFO(type) || plain_device)))
        return S_ISLNK(type) && !only_path ? -ELOOP : -ENOSYS;
    call->flags &= only_path ? O_CLOEXEC : ~O_DIRECTORY;
    long result = call_is_live(call) ? open_special(call, place) : -ESRCH;
    return only_path && result == -EACCES ? -ENOSYS : result;
}

/* The real path of a file that is yet to be made. */
static int find_new(const struct call *call, int base, const struct open_how *how, char **path)
{
    const char *text = call->paths[0].text;
    const char *name = strrchr(text, '/') ? strrchr(text, '/') + 1 : text;
    autofree char *above = name == text ? xstrdup(".") : xstrndup(text, (size_t)(name - text));
    autoclose int parent = resolve(base, above, how, O_DIRECTORY);
    autofree char *real = NULL;
    int result = parent < 0 ? parent : place_real_path(call, parent, &real);
    if (result < 0 || !*name)
        return result < 0 ? result : -ENOENT;
    *path = path_join(real, name);
    /* A dangling link would be followed without the caller's limits. */
    return how->resolve && readlinkat(parent, name, &(char){0}, 1) > 0 ? -ENOSYS : 0;
}

long serve_openat2(struct call *call)
{
    struct open_how how;
    long result = read_how(call, &how);
    if (result < 0)
        return result;
    const struct call_path *wanted = &call->paths[0];
    bool is_relative = wanted->text[0] != '/' || (how.resolve & RESOLVE_IN_ROOT);
    autoclose int base = is_relative ? caller_directory(call, wanted->directory) : -1;
    if (is_relative && base < 0)
        return base;
    struct call opening = *call;
    opening.flags = (int)how.flags;
    opening.values[0] = how.mode;
    call->only_reads = !(how.flags & WRITING_FLAGS);
    bool only_new = (how.flags & O_CREAT) && (how.flags & O_EXCL);
    autoplace struct place place = PLACE_INIT;
    place.object =
        resolve(base, wanted->text, &how,
                (int)(how.flags & (O_NOFOLLOW | O_DIRECTORY)) | (only_new ? O_NOFOLLOW : 0));
    struct statfs filesystem;
    if (starts_with(wanted->text, "/proc/") ||
        (fstatfs(place.object, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC))
        return -ENOSYS;
    if (place.object == -ENOENT && (how.flags & O_CREAT))
        result = find_new(call, base, &how, &place.path);
    else if (place.object < 0 || (result = place_status(place.object, &place.status)) < 0)
        return place.object < 0 ? place.object : result;
    else if (call->only_reads)
        return open_for_reading(&opening, &place);
    else
        result = place_real_path(call, place.object, &place.path);
    if (result < 0)
        return result;
    opening.paths[0].text = place.path;
    result = serve_open(&opening);
    call_unlock(&opening);
    call->exclusive = opening.exclusive;
    return result == CALL_CONTINUE ? -ENOSYS : result;
}
