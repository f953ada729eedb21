#include "tools/doctor/features.h"

#include "host/limits/limits.h"
#include "host/settings/dirs.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/confine.h"
#include "lib/confine/landlock.h"
#include "lib/confine/readiness.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"
#include "lib/mount/overlay.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int enter(uid_t uid, gid_t gid, struct error *err)
{
    if (namespaces_map(uid, gid, err) < 0)
        return -1;
    return mounts_detach(err) < 0 ? namespaces_explain(err) : 0;
}

static int await(pid_t child, const struct error *shared, struct error *err)
{
    int status = 0;
    if (waitpid(child, &status, 0) < 0)
        return fail_errno(err, "cannot wait for the trial");
    if (WIFSIGNALED(status))
        return fail(err, "the trial was ended by signal %d", WTERMSIG(status));
    *err = *shared;
    return WEXITSTATUS(status) == 0 ? 0 : -1;
}

/* The error comes back through memory, since a confined child may be unable to send it. */
static int in_child(int (*body)(struct error *err), bool namespaced, struct error *err)
{
    struct error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno(err, "cannot map memory");
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t child = namespaced ? namespaces_fork(true, err) : fork();
    if (child == 0)
        _exit((namespaced && enter(uid, gid, shared) < 0) || body(shared) < 0);
    if (child < 0 && !namespaced)
        error_set(err, errno, "cannot start a process");
    int result = child < 0 ? -1 : await(child, shared, err);
    (void)munmap(shared, sizeof *shared);
    return result;
}

static int renounce_privileges(struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "cannot forbid new privileges");
    return 0;
}

static int use_landlock(struct error *err)
{
    if (landlock_abi() < 1)
        return guard_available(err);
    return renounce_privileges(err) < 0 ? -1 : landlock_confine(NULL, false, err);
}

int try_landlock(struct error *err)
{
    return in_child(use_landlock, false, err);
}

static int use_seccomp(struct error *err)
{
    if (renounce_privileges(err) < 0)
        return -1;
    if (landlock_abi() >= 1)
        return guard_available(err) < 0
                   ? -1
                   : guard_confine(&(struct policy){0}, &(struct confinement){0}, err);
    /* The guard's own steps would stop at Landlock. */
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                &(struct sock_fprog){1, &allow}) >= 0)
        return 0;
    error_set(err, errno, "cannot load a seccomp filter with a listener");
    return fail_with_fix(err, "add --allow-weaker guard");
}

int try_seccomp(struct error *err)
{
    return in_child(use_seccomp, false, err);
}

/* The layers are on a tmpfs that goes with the namespace. */
static int use_overlay(struct error *err)
{
    if (mount("bawn-doctor", "/tmp", "tmpfs", 0, NULL) < 0 || mkdir("/tmp/tree", 0700) < 0 ||
        mkdir("/tmp/upper.0", 0700) < 0 || mkdir("/tmp/work.0", 0700) < 0)
        return fail_errno(err, "cannot mount a tmpfs");
    autostrv struct strv trees = {0};
    strv_add(&trees, "/tmp/tree");
    return overlay_mount_stage(&(struct plan_stage){(char[]){"/tmp"}, trees, false}, err);
}

int try_overlay(struct error *err)
{
    if (in_child(use_overlay, true, err) < 0)
        return -1;
    autofree char *state = settings_state_path("");
    autofree char *real = real_path(state);
    autofree char *nearest = nearest_directory(real, &(struct stat){0});
    autoclose int directory = open(nearest, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return overlay_can_hold_layers(directory) ? 0 : overlay_refuse_store(state, err);
}

static const struct {
    enum key key;
    const char *sample;
} limit_keys[] = {{KEY_MEMORY, "1G"}, {KEY_CPUS, "1"}, {KEY_PIDS, "512"}};

bool policy_has_limits(const struct policy *policy)
{
    for_each_in (limit, limit_keys) {
        if (policy_get(policy, limit->key))
            return true;
    }
    return false;
}

/* Not in a child: cgroup v2 treats a launcher that is not alone in its cgroup otherwise. */
int try_cgroups(const struct policy *policy, struct error *err)
{
    autopolicy struct policy sample = {0};
    for_each_in (limit, limit_keys) {
        struct rule rule = {0};
        if (rule_parse(limit->key, limit->sample, &rule, err) < 0)
            return -1;
        rule.origin = (struct origin){LAYER_FLAG, NULL, key_flag(rule.key)};
        policy_add(&sample, &rule);
    }
    struct limits *limits = NULL;
    int result = limits_create(policy_has_limits(policy) ? policy : &sample, &limits, err);
    limits_free(limits);
    return result;
}
