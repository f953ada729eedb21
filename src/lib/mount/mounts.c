#include "lib/mount/mounts.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/tree.h"
#include "lib/mount/warm_caches.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define CLOSED_ROOT PROVIDED_DIR "/root"

static const uint64_t HARMLESS = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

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

int mounts_detach(struct error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(err, "cannot make the sandbox's mounts private");
    return 0;
}

/* Copies the host's tree for each step, before anything covers it. A cache that gets no overlay is
 * bound from the workspace's home, and so starts empty. */
static int copy_trees(const struct plan *plan, int *trees, struct error *err)
{
    for (size_t i = 0; i < plan->count; i++)
        trees[i] = -1;
    if (warm_caches_open(plan, trees, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->count; i++) {
        const struct step *step = &plan->steps[i];
        if (trees[i] >= 0 ||
            (step->kind != STEP_WRITABLE && step->kind != STEP_READ_ONLY && step->kind != STEP_OWN))
            continue;
        uint64_t flags = HARMLESS | (step->kind == STEP_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
        trees[i] = tree_copy(step->source ? step->source : step->path, flags);
        if (trees[i] >= 0)
            continue;
        error_set(err, errno, "cannot mount %s", step->path);
        if (err->code == ENOSYS)
            error_set_fix(err, "bawn needs Linux 5.12 or later");
        return -1;
    }
    return 0;
}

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

static int make_dev(void)
{
    if (mount("bawn", "/dev", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return -1;
    autoclose int writable = tree_open("/dev");
    if (writable < 0 || mkdirat(writable, "pts", 0755) < 0 || mkdirat(writable, "shm", 0755) < 0)
        return -1;
    for_each_in (entry, links) {
        if (symlinkat(entry->target, writable, entry->name) < 0)
            return -1;
    }
    if (tree_bind("/dev", "/dev", MOUNT_ATTR_RDONLY) < 0 ||
        mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
              "newinstance,ptmxmode=0666,mode=0620") < 0)
        return -1;
    return steal_fd(&writable);
}

/* Replaces /dev by a read-only directory of the devices, which it releases, and new terminals.
 * Returns a descriptor through which that directory can still be written. */
static int mount_dev(const struct strv *paths, const struct device *copies, struct error *err)
{
    autoclose int writable = make_dev();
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

static int mount_private(uint64_t size, const char *path, struct error *err)
{
    const char *mode = streq_any(path, "/tmp", "/dev/shm") ? "mode=1777" : "mode=700";
    autofree char *options = size ? xasprintf("%s,size=%" PRIu64, mode, size) : xstrdup(mode);
    if (mount("bawn", path, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0)
        return fail_errno(err, "cannot mount a private %s", path);
    int inside = open(path, O_PATH | O_CLOEXEC);
    return inside < 0 ? fail_errno(err, "cannot open %s", path) : inside;
}

/* An empty directory needs a place for each of the steps directly within it. */
static int make_points(const struct plan *plan, const char *directory, size_t first, int inside,
                       struct error *err)
{
    const char *covered = NULL;
    for (const struct step *step = &plan->steps[first]; step < plan->steps + plan->count; step++) {
        const char *relative = path_below(step->path, directory);
        if (!relative)
            break;
        if (covered && path_within(step->path, covered))
            continue;
        covered = step->path;
        const char *target = step->kind == STEP_LINK ? step->source : NULL;
        if (tree_make_place(inside, relative, step->is_directory, target) < 0)
            return fail_errno(err, "cannot make a place for %s", step->path);
    }
    return 0;
}

static int take_step(const struct plan *plan, size_t at, int tree, struct covers *covers,
                     struct error *err)
{
    const struct step *step = &plan->steps[at];
    bool has_more = at + 1 < plan->count && path_within(step[1].path, step->path);
    if (step->kind == STEP_LINK)
        return 0;
    if (tree >= 0)
        return tree_attach(tree, step->path) < 0 ? fail_errno(err, "cannot mount %s", step->path)
                                                 : 0;
    if (step->kind == STEP_HIDDEN && !has_more && !step->closed)
        return covers_hide(covers, step->path, err);
    autoclose int inside = step->kind == STEP_HIDDEN
                               ? covers_hide_around(covers, step->path, err)
                               : mount_private(plan->private_size, step->path, err);
    if (inside >= 0 && step->closed && !has_more && fchmodat(inside, ".", 0, 0) < 0)
        return fail_errno(err, "cannot hide %s", step->path);
    return inside < 0 ? -1 : make_points(plan, step->path, at + 1, inside, err);
}

static int restrict_host(const struct plan *plan, struct error *err)
{
    if (tree_restrict("/", HARMLESS | (plan->root_writable ? 0 : MOUNT_ATTR_RDONLY)) < 0)
        return fail_errno(err, "cannot make the host's files read-only");
    if (plan->root_writable && tree_restrict("/sys", MOUNT_ATTR_RDONLY) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot make /sys read-only");
    return 0;
}

/* The new root is mounted over the host's, which no path reaches from then on. Unmounting that one
 * would wait for the kernel, and a new /proc can be mounted only while the old one is there. */
static int close_root(const struct plan *plan, int writable_dev, struct error *err)
{
    const char *name = path_below(CLOSED_ROOT, "/dev");
    autoclose int inside = tree_make_point(writable_dev, name, true) < 0
                               ? -1
                               : openat(writable_dev, name, O_PATH | O_CLOEXEC);
    if (inside < 0 || mkdirat(inside, "dev", 0755) < 0 || mkdirat(inside, "proc", 0755) < 0)
        return fail_errno(err, "cannot prepare the sandbox's root");
    if (make_points(plan, "/", 0, inside, err) < 0)
        return -1;
    autoclose int dev = tree_open("/dev");
    autoclose int root = tree_copy(CLOSED_ROOT, 0);
    if (dev < 0 || root < 0 || tree_attach(root, "/") < 0 || fchdir(root) < 0 || chroot(".") < 0 ||
        tree_attach(dev, "/dev") < 0)
        return fail_errno(err, "cannot enter the sandbox's root");
    return 0;
}

int mounts_apply(const struct plan *plan, struct covers **covers, struct error *err)
{
    autofree int *trees = xcalloc(plan->count, sizeof *trees);
    autofree struct device *devices = xcalloc(plan->devices.count, sizeof *devices);
    /* Grants and devices are copied while they can still be written and opened. */
    if (copy_trees(plan, trees, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->devices.count; i++) {
        if (copy_device(plan->devices.items[i], &devices[i]) < 0)
            return fail_errno(err, "cannot take the device %s", plan->devices.items[i]);
    }
    if (restrict_host(plan, err) < 0)
        return -1;
    int writable_dev = mount_dev(&plan->devices, devices, err);
    if (writable_dev < 0 ||
        covers_open(writable_dev, &plan->delegated, plan->guarded, covers, err) < 0 ||
        (plan->root_closed && close_root(plan, writable_dev, err) < 0))
        return -1;
    for (size_t i = 0; i < plan->count; i++) {
        autoclose int tree = trees[i];
        if (take_step(plan, i, tree, *covers, err) < 0)
            return -1;
    }
    for_each_string (path, &plan->absent)
        covers_hide_later(*covers, *path);
    return 0;
}
