#include "sandbox/mounts.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/devices.h"
#include "sandbox/tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static const uint64_t HARMLESS = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

struct mounter {
    const struct policy *policy;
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

static int copy_trees(struct mounter *mounter, struct error *err)
{
    for (size_t i = 0; i < mounter->plan->count; i++) {
        const struct step *step = &mounter->plan->steps[i];
        mounter->trees[i] = -1;
        if (step->kind != STEP_WRITABLE && step->kind != STEP_READ_ONLY)
            continue;
        uint64_t flags = HARMLESS | (step->kind == STEP_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
        mounter->trees[i] = tree_copy(step->path, flags);
        if (mounter->trees[i] >= 0)
            continue;
        error_set(err, errno, "cannot mount %s", step->path);
        if (err->code == ENOSYS)
            error_set_fix(err, "bawn needs Linux 5.12 or later");
        return -1;
    }
    return 0;
}

static int mount_private(const struct policy *policy, const char *path, struct error *err)
{
    const struct rule *size = policy_get(policy, KEY_TMP_SIZE);
    autofree char *options =
        size ? xasprintf("mode=1777,size=%" PRIu64, size->number) : xstrdup("mode=1777");
    if (mount("bawn", path, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0)
        return fail_errno(err, "cannot mount a private %s", path);
    int inside = open(path, O_PATH | O_CLOEXEC);
    return inside < 0 ? fail_errno(err, "cannot open %s", path) : inside;
}

/* An empty directory needs a place for each of the steps directly within it. */
static int make_points(const struct plan *plan, size_t at, int inside, struct error *err)
{
    const char *covered = NULL;
    for (const struct step *step = &plan->steps[at + 1]; step < plan->steps + plan->count; step++) {
        const char *relative = path_below(step->path, plan->steps[at].path);
        if (!relative)
            break;
        if (covered && path_within(step->path, covered))
            continue;
        covered = step->path;
        if (tree_make_point(inside, relative, step->is_directory) < 0 ||
            (step->kind == STEP_LINK && (unlinkat(inside, relative, 0) < 0 ||
                                         symlinkat(step->link_target, inside, relative) < 0)))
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
                               : mount_private(mounter->policy, step->path, err);
    if (inside >= 0 && step->closed && !has_more && fchmodat(inside, ".", 0, 0) < 0)
        return fail_errno(err, "cannot hide %s", step->path);
    return inside < 0 ? -1 : make_points(plan, at, inside, err);
}

static int restrict_host(const struct plan *plan, struct error *err)
{
    if (tree_restrict("/", HARMLESS | (plan->root_writable ? 0 : MOUNT_ATTR_RDONLY)) < 0)
        return fail_errno(err, "cannot make the host's files read-only");
    if (plan->root_writable && tree_restrict("/sys", MOUNT_ATTR_RDONLY) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot make /sys read-only");
    return 0;
}

int mounts_apply(const struct policy *policy, const struct plan *plan, struct covers **covers,
                 struct error *err)
{
    autofree int *trees = xcalloc(plan->count, sizeof *trees);
    struct mounter mounter = {.policy = policy, .plan = plan, .trees = trees};
    struct devices devices = {0};
    /* Grants and devices are copied while they can still be written and opened. */
    if (copy_trees(&mounter, err) < 0 || devices_copy(policy, &devices, err) < 0 ||
        restrict_host(plan, err) < 0)
        return -1;
    int writable_dev = devices_mount(&devices, err);
    if (writable_dev < 0 || covers_open(writable_dev, covers, err) < 0)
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
