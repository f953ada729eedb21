#include "lib/mount/overlay.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/mount_table.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#define OPTIONS "userxattr,index=off,volatile"

/* The kernel mounts a layer without extended attributes, and fails only when one is needed. */
bool overlay_can_hold_layers(int directory)
{
    struct statfs filesystem;
    if (fstatfs(directory, &filesystem) < 0 || filesystem.f_type == OVERLAYFS_SUPER_MAGIC ||
        filesystem.f_type == NFS_SUPER_MAGIC || filesystem.f_type == V9FS_MAGIC)
        return false;
    return fgetxattr(directory, "user.bawn", NULL, 0) >= 0 || errno != EOPNOTSUPP;
}

int overlay_refuse_store(const char *state, struct error *err)
{
    error_set(err, 0, "the filesystem of %s cannot hold a stage", state);
    return fail_with_fix(err, "set XDG_STATE_HOME to a directory on ext4, XFS or Btrfs; in a "
                              "container, on a volume");
}

static char *mount_beneath(const char *tree)
{
    automounts struct mount_table table = {0};
    (void)!mount_table_read(&table, &(struct error){0});
    for (size_t i = 0; i < table.count; i++) {
        if (path_within(table.entries[i].point, tree) && !streq(table.entries[i].point, tree))
            return xstrdup(table.entries[i].point);
    }
    return NULL;
}

static int explain(const char *store, const char *tree, struct error *err)
{
    int code = errno;
    autofree char *beneath = code == EINVAL ? mount_beneath(tree) : NULL;
    if (beneath) {
        error_set(err, 0, "cannot stage %s, because %s is a mount point beneath it", tree, beneath);
        return fail_with_fix(err, "unmount it, or name a --workspace that has no mounts in it");
    }
    error_set(err, code, "cannot mount an overlay on %s", tree);
    if (code == ENOSPC || code == EDQUOT)
        return fail_with_fix(err, "free some space for %s", store);
    return fail_with_fix(err,
                         "staging needs Linux 5.11 or later with overlayfs, and %s on a local "
                         "filesystem such as ext4, XFS or Btrfs; XDG_STATE_HOME moves it",
                         store);
}

/* Without "volatile", the unmount would sync the whole filesystem that holds the layer. Such a
 * mount leaves this mark, which makes the next one fail. */
static void clear_mark(int work)
{
    /* The kernel makes these with mode 0, which binds a caller that is in no user namespace. */
    static const char *const closed[] = {"work", "work/incompat", "work/incompat/volatile"};
    for (size_t i = 0; i < ARRAY_LEN(closed); i++)
        (void)!fchmodat(work, closed[i], 0700, 0);
    (void)unlinkat(work, "work/incompat/volatile/dirty", 0);
    (void)unlinkat(work, "work/incompat/volatile", AT_REMOVEDIR);
}

char *overlay_options_elsewhere(const char *store, size_t number, const char *tree,
                                const char *links, struct error *err)
{
    autofree char *work_path = xasprintf("%s/work.%zu", store, number);
    autofree char *tree_link = xasprintf("%s/tree.%zu", links, number);
    autofree char *store_link = xasprintf("%s/store.%zu", links, number);
    autoclose int work = open(work_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (work < 0 || symlink(tree, tree_link) < 0 || symlink(store, store_link) < 0) {
        error_set(err, errno, "cannot open the stage of %s", tree);
        return NULL;
    }
    clear_mark(work);
    return xasprintf("lowerdir=%s,upperdir=%s/upper.%zu,workdir=%s/work.%zu," OPTIONS, tree_link,
                     store_link, number, store_link, number);
}

static int mount_layer(const char *store, size_t number, const char *tree, struct error *err)
{
    autofree char *upper_path = xasprintf("%s/upper.%zu", store, number);
    autofree char *work_path = xasprintf("%s/work.%zu", store, number);
    autoclose int lower = open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    autoclose int upper = open(upper_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    autoclose int work = open(work_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (lower < 0 || upper < 0 || work < 0)
        return fail_errno(err, "cannot open the stage of %s", tree);

    clear_mark(work);

    /* Descriptors spare the paths an escaping that differs between kernels. "userxattr" also turns
     * off redirects and metadata-only copies, so each file in the layer is whole. */
    autofree char *options =
        xasprintf("lowerdir=%s,upperdir=%s,workdir=%s," OPTIONS, fd_path(lower).text,
                  fd_path(upper).text, fd_path(work).text);
    if (mount("bawn-stage", fd_path(lower).text, "overlay", MS_NOSUID | MS_NODEV, options) < 0)
        return explain(store, tree, err);

    /* If the kernel cannot prepare the scratch directory, it mounts read-only and only logs it. */
    struct statfs mounted;
    if (statfs(tree, &mounted) < 0)
        return explain(store, tree, err);
    errno = EROFS;
    return mounted.f_flags & MS_RDONLY ? explain(store, tree, err) : 0;
}

/* The overlay's root shows the mode of the layer's root. */
int overlay_make_layer(int store, size_t number, const char *tree)
{
    autofree char *upper = xasprintf("upper.%zu", number);
    autofree char *work = xasprintf("work.%zu", number);
    struct stat info;
    if (stat(tree, &info) < 0 || remove_tree(store, upper) < 0 || mkdirat(store, upper, 0700) < 0 ||
        fchmodat(store, upper, (info.st_mode & ALLPERMS) | S_IRWXU, 0) < 0)
        return -1;
    return mkdirat(store, work, 0700) < 0 && errno != EEXIST ? -1 : 0;
}

/* The tmpfs goes when the mount namespace does. */
static int move_to_memory(const struct plan_stage *stage, struct error *err)
{
    if (mount("bawn-stage", stage->store, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700") < 0)
        return fail_errno(err, "cannot mount a tmpfs for the ephemeral layer");
    autoclose int store = open(stage->store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!overlay_can_hold_layers(store)) {
        error_set(err, 0, "neither %s nor this kernel's tmpfs can hold a layer", stage->store);
        return fail_with_fix(err, "set XDG_STATE_HOME to a directory on ext4, XFS or Btrfs");
    }
    for (size_t i = 0; i < stage->trees.count; i++) {
        if (overlay_make_layer(store, i, stage->trees.items[i]) < 0)
            return fail_errno(err, "cannot make a layer for %s", stage->trees.items[i]);
    }
    return 0;
}

int overlay_mount_stage(const struct plan_stage *stage, struct error *err)
{
    if (stage->in_memory && move_to_memory(stage, err) < 0)
        return -1;
    for (size_t i = 0; i < stage->trees.count; i++) {
        const char *tree = stage->trees.items[i];
        /* An earlier run may have staged a git directory that has since been removed. */
        if ((i == 0 || access(tree, F_OK) == 0 || errno != ENOENT) &&
            mount_layer(stage->store, i, tree, err) < 0)
            return -1;
    }
    return 0;
}
