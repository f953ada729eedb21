#include "lib/mount/mounts.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/devices.h"
#include "lib/mount/tree.h"
#include "lib/mount/warm_caches.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define CLOSED_ROOT PROVIDED_DIR "/root"

static const uint64_t HARMLESS = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

struct mounter {
    const struct plan *plan;
    struct covers *covers;
    int *trees; /* by step: the host's tree, copied before anything covered it */
};

int mounts_detach(struct error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(err, "cannot make the sandbox's mounts private");
    return 0;
}

/* A cache that gets no tree here is bound from the workspace's home, and so starts empty. */
static int warm_caches(struct mounter *mounter, struct error *err)
{
    const struct plan *plan = mounter->plan;
    autostrv struct strv paths = {0};
    for (size_t i = 0; i < plan->count; i++) {
        mounter->trees[i] = -1;
        if (plan->steps[i].is_cache)
            strv_add(&paths, plan->steps[i].path);
    }
    if (paths.count == 0 || !plan->cache_store)
        return 0;
    autofree int *trees = xcalloc(paths.count, sizeof *trees);
    struct warm_request request = {plan->cache_store, plan->home, plan->cache_scratch, &paths};
    int lock = -1; /* held until this process ends */
    if (warm_caches_open(&request, trees, &lock, err) < 0)
        return -1;
    for (size_t i = 0, next = 0; i < plan->count && next < paths.count; i++) {
        if (streq(plan->steps[i].path, paths.items[next]))
            mounter->trees[i] = trees[next++];
    }
    return 0;
}

static int copy_trees(struct mounter *mounter, struct error *err)
{
    for (size_t i = 0; i < mounter->plan->count; i++) {
        const struct step *step = &mounter->plan->steps[i];
        if (mounter->trees[i] >= 0 ||
            (step->kind != STEP_WRITABLE && step->kind != STEP_READ_ONLY && step->kind != STEP_OWN))
            continue;
        uint64_t flags = HARMLESS | (step->kind == STEP_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
        mounter->trees[i] = tree_copy(step->source ? step->source : step->path, flags);
        if (mounter->trees[i] >= 0)
            continue;
        error_set(err, errno, "cannot mount %s", step->path);
        if (err->code == ENOSYS)
            error_set_fix(err, "bawn needs Linux 5.12 or later");
        return -1;
    }
    return 0;
}

static int mount_private(uint64_t size, const char *path, struct error *err)
{
    const char *mode = streq(path, "/tmp") || streq(path, "/dev/shm") ? "mode=1777" : "mode=700";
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
        if ((step->kind == STEP_LINK ? tree_make_link(inside, relative, step->source)
                                     : tree_make_point(inside, relative, step->is_directory)) < 0)
            return fail_errno(err, "cannot make a place for %s", step->path);
    }
    return 0;
}

static int take_step(struct mounter *mounter, size_t at, struct error *err)
{
    const struct plan *plan = mounter->plan;
    const struct step *step = &plan->steps[at];
    bool has_more = at + 1 < plan->count && path_within(step[1].path, step->path);
    autoclose int tree = mounter->trees[at];
    if (step->kind == STEP_LINK)
        return 0;
    if (tree >= 0)
        return tree_attach(tree, step->path) < 0 ? fail_errno(err, "cannot mount %s", step->path)
                                                 : 0;
    if (step->kind == STEP_HIDDEN && !has_more && !step->closed)
        return covers_hide(mounter->covers, step->path, err);
    autoclose int inside = step->kind == STEP_HIDDEN
                               ? covers_hide_around(mounter->covers, step->path, err)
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
    struct mounter mounter = {.plan = plan, .trees = trees};
    struct devices devices = {0};
    /* Grants and devices are copied while they can still be written and opened. */
    if (warm_caches(&mounter, err) < 0 || copy_trees(&mounter, err) < 0 ||
        devices_copy(&plan->devices, &devices, err) < 0 || restrict_host(plan, err) < 0)
        return -1;
    int writable_dev = devices_mount(&devices, err);
    if (writable_dev < 0 ||
        covers_open(writable_dev, plan->workspace, plan->guarded, covers, err) < 0 ||
        (plan->root_closed && close_root(plan, writable_dev, err) < 0))
        return -1;
    mounter.covers = *covers;
    for (size_t i = 0; i < plan->count; i++) {
        if (take_step(&mounter, i, err) < 0)
            return -1;
    }
    for_each_string (path, &plan->absent)
        covers_hide_later(*covers, *path);
    return 0;
}
