#include "host/sandbox/guard_start.h"

#include "host/boundary/allowed_namespaces.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/landlock.h"
#include "lib/confine/privilege.h"
#include "lib/confine/readiness.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"

#include <fcntl.h>

#define GUARD_PROGRAM "libexec/bawn/bawn-guard"
#define PART_MISSING "install bawn again: a part is missing"

bool guard_start_redirects(const struct policy *policy)
{
    return !policy_is_guarded(policy) &&
           (policy_get(policy, KEY_ALLOW_HOST) || policy_get(policy, KEY_REQUEST_ALLOW_READ) ||
            policy_get(policy, KEY_REQUEST_ALLOW_WRITE) || policy_get(policy, KEY_ASK));
}

static int open_table(struct launch *launch, const char *path)
{
    int fd = launch_inherit(launch, open(path, O_RDONLY | O_CLOEXEC));
    return fd < 0 ? 0 : fd;
}

/* Returns the file with the guard's start. */
static int prepare_guard(struct launch *launch, int orders, struct error *err)
{
    /* Opened out here: a mount that has a file open for writing cannot be made read-only. */
    int interlock =
        policy_is_guarded(launch->policy) ? launch_inherit(launch, guard_open_interlock(err)) : 0;
    if (interlock < 0)
        return -1;
    struct start start = {.head = {.setting = launch->setting,
                                   .descriptors = {orders, launch->control, launch->channel,
                                                   launch->streams, interlock},
                                   .landlock_abi = landlock_abi(),
                                   .watch_reads = launch->watch_reads,
                                   .proxy_ports = launch->proxy_ports,
                                   .shares_processes = launch->plan->shares_processes,
                                   .redirected = guard_start_redirects(launch->policy)},
                          .published = launch->published,
                          .published_count = launch->published_count,
                          .argv = launch->argv};
    if (launch->plan->scratch)
        start.plan = *launch->plan;
    start.head.descriptors.host_sockets = open_table(launch, "/proc/net/unix");
    start.head.descriptors.host_ports[0] = open_table(launch, "/proc/net/tcp");
    start.head.descriptors.host_ports[1] = open_table(launch, "/proc/net/tcp6");
    autobuf struct buf bytes = {0};
    start_write(&bytes, &start, launch->policy);
    int file = launch_inherit(launch, memory_file("start", bytes.data, bytes.len));
    return file < 0 ? fail_errno(err, "cannot write the guard's start") : file;
}

/* Returns init's file. */
static int prepare_init(struct launch *launch, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot connect bawn's processes");
    autoclose int to_guard = ends[0];
    struct init_head head = {.control = launch->control,
                             .to_guard = to_guard,
                             .from_init = launch_inherit(launch, ends[1]),
                             .shares_processes = launch->plan->shares_processes,
                             .redirects = guard_start_redirects(launch->policy)};
    autofree char *guard = self_path(GUARD_PROGRAM);
    if ((head.guard_program = launch_inherit(launch, open(guard, O_PATH | O_CLOEXEC))) < 0) {
        error_set(err, errno, "cannot open %s", guard);
        return err->code == ENOENT ? fail_with_fix(err, PART_MISSING) : -1;
    }
    if ((head.guard_start = prepare_guard(launch, head.from_init, err)) < 0)
        return -1;

    /* Init passes on to the guard what is listed so far, and keeps the rest. */
    autobuf struct buf bytes = {0};
    struct codec codec = {.out = &bytes};
    codec_value(&codec, head);
    codec_count(&codec, &launch->inherited_count);
    codec_bytes(&codec, launch->inherited, launch->inherited_count * sizeof(int));
    plan_codec(&codec, (struct plan *)launch->plan);
    launch_inherit(launch, steal_fd(&to_guard));
    int file = launch_inherit(launch, memory_file("plan", bytes.data, bytes.len));
    return file < 0 ? fail_errno(err, "cannot write the plan") : file;
}

/* In the child, where every signal is blocked: takes the limits, and closes what is not listed. */
static int enter(const struct launch *launch, struct error *err)
{
    launch_raise_file_limit(launch);
    if (limits_enter(launch->limits, err) < 0)
        return -1;
    return descriptors_pass(launch->inherited, launch->inherited_count, err);
}

/* With no variables, and the number of `file` as its argument. */
static int run_program(const char *program, int file, struct error *err)
{
    autofree char *number = xasprintf("%d", file);
    (void)execve(program, (char *[]){(char *)path_name(program), number, NULL}, (char *[]){NULL});
    error_set(err, errno, "cannot run %s", program);
    return err->code == ENOENT ? fail_with_fix(err, PART_MISSING) : -1;
}

static int check_guard(const struct policy *policy, struct error *err)
{
    if (!policy_is_guarded(policy))
        return allowed_namespaces(err) == NAMESPACES_BUT_PIDS ? -1 : 0;
    if (policy_is_on(policy, KEY_NESTED_USERNS)) {
        error_set(err, 0, "allowNestedUserNamespaces cannot be combined with the guard");
        return fail_with_fix(err, "add --allow-weaker guard, which protects only files that exist");
    }
    if (guard_available(err) == 0)
        return 0;
    /* An outer bawn hides Landlock, and no other kernel would help. */
    return getenv("BAWN_SANDBOX") ? namespaces_explain(err) : -1;
}

/* In the new namespaces. Whatever the launcher has read goes with the exec. */
static int enter_namespaces(uid_t uid, gid_t gid, struct error *err)
{
    if (namespaces_map(uid, gid, err) < 0)
        return -1;
    if (mounts_detach(err) < 0 || privilege_pass_on(UINT64_MAX, err) < 0)
        return namespaces_explain(err);
    return 0;
}

pid_t native_start(struct launch *launch, struct error *err)
{
    autofree char *program = self_path("libexec/bawn/bawn-init");
    int file = check_guard(launch->policy, err) < 0 ? -1 : prepare_init(launch, err);
    if (file < 0)
        return -1;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t child = namespaces_fork(!launch->plan->shares_processes, err);
    if (child == 0 && (enter(launch, err) < 0 || enter_namespaces(uid, gid, err) < 0 ||
                       run_program(program, file, err) < 0))
        launch_fail(launch, err);
    return child;
}

int landlock_check(const struct policy *policy, struct error *err)
{
    (void)policy;
    if (guard_available(err) == 0)
        return 0;
    return fail_with_fix(err,
                         "use Linux 5.13 or later with landlock in its lsm= list, and in a "
                         "container a seccomp profile that allows it, as Docker's does since 23");
}

pid_t landlock_start(struct launch *launch, struct error *err)
{
    if (landlock_check(launch->policy, err) < 0)
        return -1;
    autofree char *program = self_path(GUARD_PROGRAM);
    int file = prepare_guard(launch, launch->control, err);
    if (file < 0)
        return -1;
    pid_t child = fork();
    if (child == 0 && (enter(launch, err) < 0 || run_program(program, file, err) < 0))
        launch_fail(launch, err);
    return child < 0 ? fail_errno(err, "cannot start the guard") : child;
}
