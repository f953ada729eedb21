#include "host/boundary/nonroot.h"

#include "host/stage/store.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/overlay.h"
#include "lib/mount/tree.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define REFUSAL "the container boundary cannot hold a non-root user: "
#define FIX "add --user root to run as uid 0 without capabilities, or --user NAME"

bool nonroot_is_wanted(const struct policy *policy)
{
    const struct rule *user = policy_get(policy, KEY_USER);
    return geteuid() == 0 && (!user || starts_with(user->text, "owner"));
}

/* The scratch itself stays root's, and so closed to others. */
static int give_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)type;
    (void)place;
    return S_ISDIR(status->st_mode) ? 0 : lchown(path, NONROOT_ID, NONROOT_ID);
}

int nonroot_give_scratch(const char *scratch, struct error *err)
{
    if (nftw(scratch, give_entry, 16, FTW_PHYS) == 0)
        return 0;
    error_set(err, errno, REFUSAL "cannot change the owner of files in %s", scratch);
    return fail_with_fix(err, FIX);
}

/* A user namespace that turns root into NONROOT_ID and leaves the others as they are. */
static int open_mapping(struct error *err)
{
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (holder < 0)
        return fail_errno(err, "cannot create a user namespace");
    if (holder == 0)
        _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || pause());
    unsigned next = NONROOT_ID + 1;
    autofree char *map = xasprintf("0 %u 1\n1 1 %u\n%u %u %u\n", NONROOT_ID, NONROOT_ID - 1, next,
                                   next, UINT32_MAX - next);
    autofree char *path = xasprintf("/proc/%d", holder);
    autoclose int process = open(path, O_PATH | O_CLOEXEC);
    int mapping = -1;
    if (write_control(process, "uid_map", map, err) == 0 &&
        write_control(process, "gid_map", map, err) == 0 &&
        (mapping = openat(process, "ns/user", O_RDONLY | O_CLOEXEC)) < 0)
        error_set(err, errno, "cannot open a user namespace");
    (void)child_wait(holder, 0);
    return mapping;
}

/* Only the top mount: those beneath it come along as they are. */
static int map_in_place(int mapping, const char *path, struct error *err)
{
    autofree char *real = real_path(path);
    autoclose int tree = tree_copy(real, 0);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)mapping};
    if (tree < 0 ||
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0 ||
        tree_attach(tree, real) < 0)
        return fail_errno(err, "no id-mapped mount can be made of %s", path);
    return 0;
}

/* An overlay cannot be mapped, but its layers can. Its own files get the ids of its mounter. */
static int mount_stage(const struct stage *stage, int mapping, struct error *err)
{
    const struct store *store = stage_store(stage);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return fail_errno(err, "cannot create a mount namespace");
    (void)setfsuid(0);
    (void)setfsgid(0);
    for_each_string (tree, &store->trees) {
        if (access(*tree, F_OK) == 0 && map_in_place(mapping, *tree, err) < 0)
            return -1;
    }
    (void)setfsuid(NONROOT_ID);
    (void)setfsgid(NONROOT_ID);
    const struct plan_stage layers = {store->path, store->trees, false};
    return map_in_place(mapping, store->path, err) < 0 ? -1 : overlay_mount_stage(&layers, err);
}

/* Each staged share is read-only so far. The shares beneath it are moved onto its overlay. */
static int attach_overlays(const struct shares *shares, int *trees, struct error *err)
{
    for (size_t i = 0; i < shares->count; i++) {
        for (size_t j = 0; j < i && trees[i] < 0; j++) {
            if (shares->list[j].kind != SHARE_STAGED ||
                !path_within(shares->list[i].path, shares->list[j].path))
                continue;
            if ((trees[i] = tree_copy(shares->list[i].path, 0)) < 0)
                return fail_errno(err, "cannot keep %s in place", shares->list[i].path);
        }
    }
    for (size_t i = 0; i < shares->count; i++) {
        if (trees[i] >= 0 && tree_attach(trees[i], shares->list[i].path) < 0)
            return fail_errno(err, "cannot mount %s on the stage", shares->list[i].path);
        close_fd(&trees[i]);
    }
    return 0;
}

/* The engine has made each anew, with the host's owner. One that it has bound is the host's own. */
static void give_devices(const struct policy *policy)
{
    struct stat directory;
    struct stat node;
    for_each_rule (rule, policy, KEY_ALLOW_DEVICE) {
        if (stat("/dev", &directory) == 0 && lstat(rule->text, &node) == 0 &&
            node.st_dev == directory.st_dev && node.st_uid == 0 &&
            lchown(rule->text, NONROOT_ID, NONROOT_ID) < 0)
            return;
    }
}

static int map_all(const struct launch *launch, const struct shares *shares, int channel,
                   struct error *err)
{
    struct ucred guest = {0};
    (void)getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &guest, &(socklen_t){sizeof guest});
    autoclose int process = (int)syscall(SYS_pidfd_open, guest.pid, 0);
    autoclose int mapping = open_mapping(err);
    if (mapping < 0 || (launch->stage && mount_stage(launch->stage, mapping, err) < 0) ||
        (launch->home_stage && mount_stage(launch->home_stage, mapping, err) < 0))
        return -1;
    autofree int *trees = xcalloc(shares->count, sizeof *trees);
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->list[i];
        trees[i] = -1;
        if (share->kind == SHARE_STAGED && (trees[i] = tree_copy(share->staged, 0)) < 0)
            return fail_errno(err, "cannot open the stage of %s", share->path);
    }
    if (process < 0 || setns(process, CLONE_NEWNS) < 0)
        return fail_errno(err, "cannot enter the container");
    if (attach_overlays(shares, trees, err) < 0)
        return -1;
    give_devices(launch->policy);
    for (const struct share *share = shares->list; share < shares->list + shares->count; share++) {
        /* Unmapped, a read-only share still shows what any user may read. */
        if (share->is_callers && map_in_place(mapping, share->path, err) < 0 &&
            share->kind == SHARE_WRITABLE)
            return -1;
    }
    return 0;
}

int nonroot_map_shares(const struct launch *launch, const struct shares *shares, int channel,
                       struct error *err)
{
    struct error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno(err, "cannot start a process");
    pid_t child = fork();
    if (child == 0)
        _exit(map_all(launch, shares, channel, shared) < 0);
    bool mapped = child > 0 && child_wait(child, -1) == 0;
    if (!mapped) {
        error_set(err, 0, REFUSAL "%s",
                  *shared->text ? shared->text : "a process could not do its work");
        error_set_fix(err, FIX);
    }
    (void)munmap(shared, sizeof *shared);
    return mapped ? 0 : -1;
}
