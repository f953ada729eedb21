#include "sandbox/native.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/text.h"
#include "guard/guard.h"
#include "policy/verdict.h"
#include "sandbox/descriptors.h"
#include "sandbox/forget.h"
#include "sandbox/git_view.h"
#include "sandbox/init.h"
#include "sandbox/mounts.h"
#include "sandbox/namespaces.h"
#include "sandbox/proc.h"
#include "sandbox/system_files.h"

#include <fcntl.h>
#include <sys/prctl.h>

struct outside {
    uid_t uid;
    gid_t gid;
    struct system_files files;
};

/* The launcher's ends of the sockets must go too, or init would never see them close. */
static int close_inherited(const struct init *init, struct error *err)
{
    const struct launch *launch = init->launch;
    size_t count = launch->policy->lists[KEY_PUBLISH].count;
    autofree int *kept = xcalloc(count + 4, sizeof *kept);
    for (size_t i = 0; i < count; i++)
        kept[i] = launch->published[i];
    kept[count++] = init->interlock;
    kept[count++] = launch->control;
    kept[count++] = launch->channel;
    kept[count++] = launch->streams;
    return descriptors_keep(kept, count, err);
}

static int enter_start(const struct policy *policy, struct error *err)
{
    if (verdict_read(policy, policy->start).outcome == OUTCOME_DENY) {
        error_set(err, 0, "the current directory %s is hidden by a read rule", policy->start);
        return fail_with_fix(err, "start elsewhere, or add --allow-read .");
    }
    if (chdir(policy->start) < 0)
        return fail_errno(err, "cannot enter %s in the sandbox", policy->start);
    return 0;
}

static int build_filesystem(struct init *init, const struct outside *outside, struct error *err)
{
    const struct launch *launch = init->launch;
    struct plan plan;
    if (plan_make(launch->policy, launch_is_guarded(launch), &plan, err) < 0)
        return -1;
    git_view_close_tracked(launch->policy, &plan);
    if (mounts_apply(launch, &plan, &init->covers, err) < 0 || proc_mount(err) < 0 ||
        git_view_exclude_hidden(launch->policy, &plan, init->covers, err) < 0)
        return -1;
    plan_free(&plan);
    for (size_t i = 0; i < outside->files.count; i++) {
        const struct system_file *file = &outside->files.files[i];
        if (covers_provide(init->covers, file->path, file->content, strlen(file->content), err) < 0)
            return -1;
    }
    return enter_start(launch->policy, err);
}

static int begin_network(struct init *init, struct error *err)
{
    if (close_inherited(init, err) < 0)
        return -1;
    init->host_sockets = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    init->host_ports[0] = open("/proc/net/tcp", O_RDONLY | O_CLOEXEC);
    init->host_ports[1] = open("/proc/net/tcp6", O_RDONLY | O_CLOEXEC);
    return inner_network_begin(&init->network, init->launch, true, err);
}

static int set_up(struct init *init, const struct outside *outside, struct error *err)
{
    const struct launch *launch = init->launch;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_errno(err, "cannot tie the sandbox to its launcher");
    /* Each grant and each watched directory takes a descriptor. The command gets the old limit. */
    struct rlimit files = launch->job.setting.open_files;
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    /* The network namespace takes longest, so it is begun as early as it can be: once the inherited
     * descriptors are closed, of which a stage still needs some. */
    if (limits_enter(launch->limits, 0, err) < 0 ||
        (!launch->stage && begin_network(init, err) < 0) ||
        namespaces_map(outside->uid, outside->gid, err) < 0)
        return -1;
    if (mounts_detach(err) < 0)
        return namespaces_explain(err);
    if (stage_mount(launch->stage, err) < 0 || stage_mount(launch->home_stage, err) < 0 ||
        (launch->stage && begin_network(init, err) < 0) ||
        build_filesystem(init, outside, err) < 0 || inner_network_join(&init->network, err) < 0)
        return -1;
    /* A setting of the new network namespace: with no capabilities, even root could not bind port
     * 80 of the sandbox's own loopback otherwise. */
    if (write_control(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", err) < 0)
        return -1;
    /* Likewise, so that ping works without one. */
    autofree char *groups = xasprintf("%u %u", outside->gid, outside->gid);
    if (write_control(AT_FDCWD, "/proc/sys/net/ipv4/ping_group_range", groups, err) < 0)
        return -1;
    return proc_freeze(err);
}

static int check_guard(const struct launch *launch, struct error *err)
{
    if (!launch_is_guarded(launch))
        return 0;
    if (policy_is_on(launch->policy, KEY_NESTED_USERNS)) {
        error_set(err, 0, "allowNestedUserNamespaces cannot be combined with the guard");
        return fail_with_fix(err, "add --allow-weaker guard, which protects only files that exist");
    }
    if (guard_available(err) == 0)
        return 0;
    /* An outer bawn hides Landlock, and no other kernel would help. */
    return getenv("BAWN_SANDBOX") ? namespaces_explain(err) : -1;
}

pid_t native_start(const struct launch *launch, struct error *err)
{
    if (check_guard(launch, err) < 0)
        return -1;
    /* Opened out here: a mount that has a file open for writing cannot be made read-only. */
    int interlock = launch_is_guarded(launch) ? guard_open_interlock(err) : 0;
    if (interlock < 0)
        return -1;
    struct outside outside = {.uid = geteuid(), .gid = getegid()};
    system_files_make(launch->policy, &outside.files);
    forget_stack();
    pid_t child = namespaces_fork(err);
    if (child == 0) {
        struct init init = {.launch = launch, .interlock = interlock};
        mode_t inherited = umask(0);
        if (set_up(&init, &outside, err) < 0)
            init_fail(&init, err);
        (void)umask(inherited);
        init_run(&init);
    }
    if (interlock > 0)
        close_fd(&interlock);
    system_files_free(&outside.files);
    return child;
}
