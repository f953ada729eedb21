#include "lib/checks/files.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/vfs.h>

enum {
    DEEPEST_WALK = 256,
};

bool errno_is_shortage(void)
{
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

int end_directory(const struct file_place *end)
{
    return end->directory >= 0 ? end->directory : AT_FDCWD;
}

const char *end_name(const struct file_place *end)
{
    return end->directory >= 0 ? path_name(end->path) : end->path;
}

int end_stat(const struct file_place *end, struct stat *status)
{
    return fstatat(end_directory(end), end_name(end), status, AT_SYMLINK_NOFOLLOW);
}

mode_t end_mode(const struct file_place *end)
{
    struct stat status;
    return end_stat(end, &status) == 0 ? status.st_mode : 0;
}

int end_read(const struct file_place *end, size_t limit, struct buf *out)
{
    autoclose int fd = openat(end_directory(end), end_name(end),
                              O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return read_all(fd, limit, out);
}

bool lease_take(int fd)
{
    return fcntl(fd, F_SETSIG, LEASE_SIGNAL) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
}

/* The copy is made under a name that the command is always refused. */
int end_install(const struct file_place *end, const struct buf *content, mode_t mode,
                unsigned flags, int *lease)
{
    unsigned long long unique = 0;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return -1;
    int directory = end_directory(end);
    const char *name = end_name(end);
    autofree char *copy =
        xasprintf("%.*s" COPY_PREFIX "%016llx", (int)(path_name(name) - name), name, unique);
    autoclose int fd =
        openat(directory, copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    bool written = write_all(fd, content->data, content->len) == 0;
    /* Later runs must be able to read what it names. Some filesystems have no modes. */
    (void)fchmod(fd, (mode & ACCESSPERMS) | S_IRUSR);
    bool leased = lease && lease_take(fd);
    if ((leased || close(steal_fd(&fd)) == 0) && written &&
        renameat2(directory, copy, directory, name, flags) == 0) {
        if (lease)
            *lease = steal_fd(&fd);
        return 0;
    }
    int cause = errno;
    (void)unlinkat(directory, copy, 0);
    errno = cause;
    return -1;
}

char *descriptor_path(int fd)
{
    char path[PATH_MAX];
    ssize_t len = readlink(fd_path(fd).text, path, sizeof path);
    return len > 0 && len < PATH_MAX ? xstrndup(path, (size_t)len) : NULL;
}

/* Filesystems that another system backs count, since they cannot be asked. */
static bool directory_ignores_case(int fd)
{
    static const unsigned long types[] = {
        MSDOS_SUPER_MAGIC,
        V9FS_MAGIC,
        0x2011bab0 /* exFAT */,
        0x5346544e /* NTFS */,
        0x7366746e /* ntfs3 */,
        0x482b /* HFS+ */,
        0xff534d42 /* CIFS */,
        0xfe534d42 /* SMB2 */,
        0x65735546 /* FUSE and virtiofs */,
        0x53464846 /* WSL */,
        0x786f4256 /* VirtualBox */,
    };
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return true;
    for_each_in (type, types) {
        if ((uint32_t)system.f_type == *type)
            return true;
    }
    int flags = 0;
    return ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_CASEFOLD_FL);
}

bool path_ignores_case(const char *path)
{
    autofree char *directory = path_parent(path);
    for (;;) {
        autoclose int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0)
            return directory_ignores_case(fd);
        if ((errno != ENOENT && errno != ENOTDIR) || streq(directory, "/"))
            return true;
        autofree char *missing = directory;
        directory = path_parent(missing);
    }
}

static int too_large(void)
{
    errno = E2BIG;
    return -1;
}

static int walk_at_depth(const struct file_place *top, struct walk *walk, size_t depth)
{
    if (depth == DEEPEST_WALK)
        return too_large();
    autoclose int fd =
        openat(end_directory(top), end_name(top), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    __attribute__((cleanup(directory_close))) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return walk->skip_unreadable && !errno_is_shortage() ? 0 : -1;
    fd = -1;
    for (const struct dirent *found; (found = directory_next(listing));) {
        if (walk->budget == 0)
            return too_large();
        walk->budget--;
        autofree char *path = path_join(top->path, found->d_name);
        struct file_place entry = {dirfd(listing), path};
        mode_t type =
            found->d_type == DT_UNKNOWN ? end_mode(&entry) & S_IFMT : DTTOIF(found->d_type);
        if (!type && (!walk->skip_unreadable || errno_is_shortage()))
            return -1;
        enum walk_step step = type ? walk->visit(walk->context, &entry, type) : WALK_PAST;
        int result = step == WALK_INTO && S_ISDIR(type) ? walk_at_depth(&entry, walk, depth + 1)
                                                        : step == WALK_STOP;
        if (result != 0)
            return result;
    }
    return errno ? -1 : 0;
}

int walk_below(const struct file_place *top, struct walk *walk)
{
    return walk_at_depth(top, walk, 0);
}
