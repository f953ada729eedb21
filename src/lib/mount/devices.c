#include "lib/mount/devices.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/tree.h"

#include <sys/stat.h>

static const struct {
    const char *name;
    const char *target;
} links[] = {
    {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
};

struct device {
    int tree;
    bool is_directory;
};

/* A read-only mount still lets a device be written, but not its mode or owner be changed. A device
 * that this machine lacks is left out, so that one policy serves several machines. */
static int copy_device(const char *path, struct device *device)
{
    struct stat status;
    device->tree = -1;
    if (lstat(path, &status) < 0)
        return 0;
    autofree char *real = S_ISLNK(status.st_mode) ? real_path(path) : xstrdup(path);
    if (!starts_with(real, "/dev/") || (S_ISLNK(status.st_mode) && stat(real, &status) < 0))
        return 0;
    device->is_directory = S_ISDIR(status.st_mode);
    device->tree = tree_copy(real, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
    return device->tree < 0 ? -1 : 0;
}

static int make_directory(void)
{
    if (mount("bawn", "/dev", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return -1;
    autoclose int writable = tree_open("/dev");
    if (writable < 0 || mkdirat(writable, "pts", 0755) < 0 || mkdirat(writable, "shm", 0755) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        if (symlinkat(links[i].target, writable, links[i].name) < 0)
            return -1;
    }
    if (tree_bind("/dev", "/dev", MOUNT_ATTR_RDONLY) < 0 ||
        mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
              "newinstance,ptmxmode=0666,mode=0620") < 0)
        return -1;
    return steal_fd(&writable);
}

int devices_copy(const struct strv *paths, struct devices *devices, struct error *err)
{
    devices->paths = paths;
    devices->copies = xcalloc(paths->count, sizeof *devices->copies);
    for (size_t i = 0; i < paths->count; i++) {
        if (copy_device(paths->items[i], &devices->copies[i]) < 0)
            return fail_errno(err, "cannot take the device %s", paths->items[i]);
    }
    return 0;
}

int devices_mount(struct devices *devices, struct error *err)
{
    const struct strv *paths = devices->paths;
    autofree struct device *copies = devices->copies;
    *devices = (struct devices){0};
    autoclose int writable = make_directory();
    if (writable < 0)
        return fail_errno(err, "cannot mount the sandbox's /dev");
    for (size_t i = 0; i < paths->count; i++) {
        autoclose int tree = copies[i].tree;
        const char *path = paths->items[i];
        if (tree >= 0 &&
            (tree_make_point(writable, path_below(path, "/dev"), copies[i].is_directory) < 0 ||
             tree_attach(tree, path) < 0))
            return fail_errno(err, "cannot mount the device %s", path);
    }
    return steal_fd(&writable);
}
