#include "host/sandbox/native.h"

#include "host/boundary/allowed_namespaces.h"
#include "host/sandbox/guard_start.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/landlock.h"
#include "lib/confine/privilege.h"
#include "lib/confine/readiness.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"

#include <fcntl.h>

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

static int open_program(const char *name, struct error *err)
{
    autofree char *path = self_path(name);
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        error_set(err, errno, "cannot open %s", path);
    if (fd < 0 && err->code == ENOENT)
        error_set_fix(err, "install bawn again: a part is missing");
    return fd;
}

/* Returns init's file. Init passes on all that it inherits but the first descriptor and the last.
 */
static int prepare(const struct launch *launch, struct inherited *inherited, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot connect bawn's processes");
    struct init_head head = {.control = launch->control,
                             .to_guard = inherited_add(inherited, ends[0]),
                             .shares_processes = launch->plan->shares_processes,
                             .redirects = guard_start_redirects(launch->policy)};
    head.from_init = inherited_add(inherited, ends[1]);
    head.guard_program = inherited_add(inherited, open_program("libexec/bawn/bawn-guard", err));
    if (head.guard_program < 0 ||
        (head.guard_start = guard_start_prepare(launch, head.from_init, inherited, err)) < 0)
        return -1;

    autobuf struct buf bytes = {0};
    struct codec codec = {.out = &bytes};
    size_t count = inherited->count - 1;
    codec_value(&codec, head);
    codec_count(&codec, &count);
    codec_bytes(&codec, inherited->list + 1, count * sizeof *inherited->list);
    plan_codec(&codec, (struct plan *)launch->plan);
    int file = memory_file("plan", bytes.data, bytes.len);
    return file < 0 ? fail_errno(err, "cannot write the plan") : inherited_add(inherited, file);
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

pid_t native_start(const struct launch *launch, struct error *err)
{
    autoinherited struct inherited inherited = {0};
    autofree char *program = self_path("libexec/bawn/bawn-init");
    autoclose int file =
        check_guard(launch->policy, err) < 0 ? -1 : prepare(launch, &inherited, err);
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t child = file < 0 ? -1 : namespaces_fork(!launch->plan->shares_processes, err);
    if (child == 0 &&
        (guard_start_enter(launch, &inherited, err) < 0 || enter_namespaces(uid, gid, err) < 0 ||
         guard_start_exec(program, file, err) < 0))
        _exit(msg_send(launch->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
    return child;
}
