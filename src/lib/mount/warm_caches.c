/* STORE/caches/N/upper mirrors the host's paths, and STORE/caches/N/work.M is an overlay's scratch
 * space. What is beneath a cache's own path in a layer was written by a sandbox, so no link in a
 * layer is followed. Nothing here waits for a lock: a stopped run must not hold up the next. */
#include "lib/mount/warm_caches.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/mount/overlay.h"
#include "lib/mount/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

enum {
    MOST_LAYERS = 100,
    MOST_MERGE_DEPTH = 100,
    DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
};

struct layers {
    char *own;          /* the directory that holds this run's upper and work directories */
    struct strv others; /* the upper directories that it reads, topmost first */
};

static char *layer_path(const struct plan *plan, int number)
{
    return xasprintf("%s/caches/%d", plan->cache_store, number);
}

/* Opens a clean absolute path as a directory, and makes what is missing of it. */
static int make_directory(const char *path)
{
    int fd = tree_open(path);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    autofree char *above = path_parent(path);
    autoclose int parent = make_directory(above);
    if (parent < 0 || (mkdirat(parent, path_name(path), 0700) < 0 && errno != EEXIST))
        return -1;
    return tree_open(path);
}

static int lock_layer(const char *path)
{
    autoclose int fd = open(path, DIRECTORY);
    if (fd < 0 && errno == ENOENT) {
        autoclose int made = make_directory(path);
        fd = made < 0 ? -1 : open(path, DIRECTORY);
    }
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : steal_fd(&fd);
}

/* Whether a directory of a layer was removed and made again, and so hides what is below it. */
static bool is_opaque(int directory)
{
    char mark;
    return fgetxattr(directory, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y';
}

/* Moves an entry of an upper layer into the one below. Deletions move like files. */
static bool merge_entry(int from, int to, const char *name, int depth)
{
    autoclose int source = openat(from, name, DIRECTORY);
    autoclose int target = source < 0 || is_opaque(source) ? -1 : openat(to, name, DIRECTORY);
    if (target < 0 || depth == MOST_MERGE_DEPTH)
        return remove_tree(to, name) == 0 && renameat(from, name, to, name) == 0;
    autostrv struct strv names = {0};
    bool merged = list_names(source, ".", &names) == 0;
    for_each_string (inner, &names)
        merged = merged && merge_entry(source, target, *inner, depth + 1);
    return merged && unlinkat(from, name, AT_REMOVEDIR) == 0;
}

/* `first` is layer 0, locked. The others must stay as they are while any run reads through them. */
static void merge_layers(int first, struct strv *uppers)
{
    int locks[MOST_LAYERS];
    size_t locked = 0;
    for (; locked < uppers->count; locked++) {
        autofree char *layer = path_parent(uppers->items[locked]);
        if ((locks[locked] = lock_layer(layer)) < 0)
            break;
    }
    for (size_t i = locked == uppers->count ? locked : 0; i > 0; i--) {
        if (!merge_entry(locks[i - 1], first, "upper", 0))
            break;
        strv_remove(uppers, i - 1);
    }
    while (locked > 0)
        close_fd(&locks[--locked]);
}

/* Lists the layers that hold something, but for number `own`. The highest number comes first. */
static void list_others(const struct plan *plan, int own, struct strv *uppers)
{
    int count = own + 1;
    for (; count < MOST_LAYERS; count++) {
        autofree char *layer = layer_path(plan, count);
        if (access(layer, F_OK) < 0)
            break;
    }
    while (count-- > 0) {
        autofree char *upper = xasprintf("%s/caches/%d/upper", plan->cache_store, count);
        if (count != own && access(upper, F_OK) == 0)
            strv_add(uppers, upper);
    }
}

static int take_layer(const struct plan *plan, struct layers *layers)
{
    for (int number = 0; number < MOST_LAYERS; number++) {
        autofree char *path = layer_path(plan, number);
        int lock = lock_layer(path);
        if (lock < 0 && errno == EWOULDBLOCK)
            continue;
        if (lock < 0)
            break;
        list_others(plan, number, &layers->others);
        if (number == 0)
            merge_layers(lock, &layers->others);
        layers->own = steal(path);
        return lock;
    }
    return -1;
}

/* Adds "lowerdir=...". Descriptors spare the paths an escaping that differs between kernels. */
static size_t open_lowers(const struct layers *layers, const char *root, int *fds,
                          struct buf *options)
{
    size_t count = 0;
    for (size_t i = 0; i <= layers->others.count; i++) {
        autofree char *path =
            xasprintf("%s%s", i < layers->others.count ? layers->others.items[i] : "", root);
        if ((fds[count] = tree_open(path)) < 0)
            continue;
        buf_printf(options, "%s%s", count ? ":" : "lowerdir=", fd_path(fds[count]).text);
        count++;
    }
    return count;
}

/* Mounts the overlay of `root` on its own work directory, which the caller unmounts. */
static bool mount_overlay(const struct layers *layers, const char *root, const char *work_path)
{
    autofree char *upper_path = xasprintf("%s/upper%s", layers->own, root);
    autoclose int upper = make_directory(upper_path);
    autoclose int work = make_directory(work_path);
    if (upper < 0 || work < 0)
        return false;
    /* Without "volatile" the unmount would sync the whole filesystem. It leaves this mark. */
    (void)unlinkat(work, "work/incompat/volatile/dirty", 0);
    (void)unlinkat(work, "work/incompat/volatile", AT_REMOVEDIR);
    autobuf struct buf options = {0};
    int lowers[MOST_LAYERS + 1];
    size_t count = open_lowers(layers, root, lowers, &options);
    /* With these off, the kernel lets the host's cache change between mounts. */
    buf_printf(&options, ",upperdir=%s,workdir=%s,userxattr,index=off,xino=off,volatile",
               fd_path(upper).text, fd_path(work).text);
    bool mounted =
        mount("bawn-cache", work_path, "overlay", MS_NOSUID | MS_NODEV, options.data) == 0;
    while (count > 0)
        close_fd(&lowers[--count]);
    return mounted;
}

/* Makes one overlay of `root`, and takes from it each cache within that has no tree yet. The rest
 * of the overlay is then out of every process's reach. */
static int take_caches(const struct plan *plan, const struct layers *layers, const char *root,
                       size_t number, int *trees)
{
    autofree char *work = xasprintf("%s/work.%zu", layers->own, number);
    if (!mount_overlay(layers, root, work))
        return 0;
    /* If the kernel cannot prepare the work directory, it mounts read-only and only logs it. */
    struct statfs mounted;
    bool writable = statfs(work, &mounted) == 0 && !(mounted.f_flags & MS_RDONLY);
    for (size_t i = 0; writable && i < plan->count; i++) {
        const char *below = path_below(plan->steps[i].path, root);
        if (!plan->steps[i].is_cache || !below || trees[i] >= 0)
            continue;
        autofree char *path = path_join(work, below);
        trees[i] = tree_copy(path, 0);
    }
    return umount2(work, MNT_DETACH);
}

static int mount_caches(const struct plan *plan, const struct layers *layers, int *trees)
{
    size_t in_home = 0;
    for (size_t i = 0; i < plan->count; i++)
        in_home += plan->steps[i].is_cache && path_within(plan->steps[i].path, plan->home);
    /* An overlay costs far more than a bind, so one serves the whole home. The kernel refuses that
     * if something is mounted in the home, or if another layer that is read lies there. */
    if (in_home > 1 && layers->others.count == 0 &&
        take_caches(plan, layers, plan->home, 0, trees) < 0)
        return -1;
    for (size_t i = 0, number = 0; i < plan->count; i++) {
        if (!plan->steps[i].is_cache)
            continue;
        number++;
        if (trees[i] < 0 && take_caches(plan, layers, plan->steps[i].path, number, trees) < 0)
            return -1;
    }
    return 0;
}

int warm_caches_open(const struct plan *plan, int *trees, struct error *err)
{
    bool has_caches = false;
    for (size_t i = 0; i < plan->count; i++)
        has_caches |= plan->steps[i].is_cache;
    struct layers layers = {0};
    int lock = has_caches && plan->cache_store ? take_layer(plan, &layers) : -1;
    if (lock < 0)
        return 0;
    if (plan->cache_scratch) {
        strv_add_owned(&layers.others, path_join(layers.own, "upper"));
        free(layers.own);
        layers.own = xstrdup(plan->cache_scratch);
    }
    int result = 0;
    if (overlay_can_hold_layers(lock) && mount_caches(plan, &layers, trees) < 0)
        result = fail_errno(err, "cannot put the package caches in place");
    free(layers.own);
    strv_free(&layers.others);
    return result;
}
