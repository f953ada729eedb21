#include "host/sandbox/native.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/confine/confine.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/landlock.h"
#include "lib/confine/privilege.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"

#include <fcntl.h>

/* The descriptors that init inherits. It passes on all from `for_guard` on. */
struct inherited {
    int *list;
    size_t count;
    size_t for_guard;
    size_t borrowed; /* those from here on are the launch's */
};

static void inherited_free(struct inherited *inherited)
{
    for (size_t i = 0; i < inherited->borrowed; i++)
        close_fd(&inherited->list[i]);
    free(inherited->list);
}

static int add(struct inherited *inherited, int fd)
{
    inherited->list = array_grow(inherited->list, inherited->count, sizeof *inherited->list);
    inherited->list[inherited->count++] = fd;
    return fd;
}

static int check_guard(const struct policy *policy, struct error *err)
{
    if (!policy_is_guarded(policy))
        return 0;
    if (policy_is_on(policy, KEY_NESTED_USERNS)) {
        error_set(err, 0, "allowNestedUserNamespaces cannot be combined with the guard");
        return fail_with_fix(err, "add --allow-weaker guard, which protects only files that exist");
    }
    if (guard_available(err) == 0)
        return 0;
    /* An outer bawn hides Landlock, and no other kernel would help. */
    return getenv("BAWN_SANDBOX") ? namespaces_explain(err) : -1;
}

static bool needs_redirect(const struct policy *policy)
{
    static const enum key keys[] = {KEY_ALLOW_HOST, KEY_REQUEST_ALLOW_READ, KEY_REQUEST_ALLOW_WRITE,
                                    KEY_ASK};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (policy->lists[keys[i]].count > 0)
            return !policy_is_guarded(policy);
    }
    return false;
}

static int open_table(struct inherited *inherited, const char *path)
{
    int fd = add(inherited, open(path, O_RDONLY | O_CLOEXEC));
    return fd < 0 ? 0 : fd;
}

/* Returns the file with the guard's start. */
static int write_start(const struct launch *launch, int orders, int interlock,
                       struct inherited *inherited)
{
    const struct rule_list *ports = &launch->policy->lists[KEY_PUBLISH];
    autofree struct published *published = xcalloc(ports->count, sizeof *published);
    for (size_t i = 0; i < ports->count; i++)
        published[i] = (struct published){launch->published[i], (uint16_t)ports->rules[i].number};
    struct start start = {.head = {.setting = launch->setting,
                                   .descriptors = {orders, launch->control, launch->channel,
                                                   launch->streams, interlock},
                                   .landlock_abi = landlock_abi(),
                                   .watch_reads = launch->watch_reads,
                                   .proxy_ports = launch->proxy_ports,
                                   .redirected = needs_redirect(launch->policy)},
                          .published = published,
                          .published_count = ports->count,
                          .argv = launch->argv};
    start.head.descriptors.host_sockets = open_table(inherited, "/proc/net/unix");
    start.head.descriptors.host_ports[0] = open_table(inherited, "/proc/net/tcp");
    start.head.descriptors.host_ports[1] = open_table(inherited, "/proc/net/tcp6");
    autobuf struct buf bytes = {0};
    start_write(&bytes, &start, launch->policy);
    return add(inherited, memory_file("start", bytes.data, bytes.len));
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

/* Returns init's file. */
static int prepare(const struct launch *launch, struct inherited *inherited, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot connect bawn's processes");
    struct init_head head = {.control = launch->control,
                             .to_guard = add(inherited, ends[0]),
                             .from_init = add(inherited, ends[1]),
                             .redirects = needs_redirect(launch->policy)};
    inherited->for_guard = 1;
    /* Opened out here: a mount that has a file open for writing cannot be made read-only. */
    int interlock =
        policy_is_guarded(launch->policy) ? add(inherited, guard_open_interlock(err)) : 0;
    head.guard_program =
        interlock < 0 ? -1 : add(inherited, open_program("libexec/bawn/bawn-guard", err));
    head.guard_start =
        head.guard_program < 0 ? -1 : write_start(launch, head.from_init, interlock, inherited);
    inherited->borrowed = inherited->count;
    if (head.guard_start < 0)
        return head.guard_program < 0 ? -1 : fail_errno(err, "cannot write the guard's start");
    const int sockets[] = {launch->control, launch->channel, launch->streams};
    for (size_t i = 0; i < ARRAY_LEN(sockets); i++)
        add(inherited, sockets[i]);
    for (size_t i = 0; i < launch->policy->lists[KEY_PUBLISH].count; i++)
        add(inherited, launch->published[i]);
    autobuf struct buf bytes = {0};
    struct codec codec = {.out = &bytes};
    size_t count = inherited->count - inherited->for_guard;
    codec_value(&codec, head);
    codec_count(&codec, &count);
    codec_bytes(&codec, inherited->list + inherited->for_guard, count * sizeof *inherited->list);
    plan_codec(&codec, (struct plan *)launch->plan);
    int file = memory_file("plan", bytes.data, bytes.len);
    return file < 0 ? fail_errno(err, "cannot write the plan") : add(inherited, file);
}

/* In the new namespaces. Whatever the launcher has read goes with the exec. */
static int become_init(const struct launch *launch, const struct inherited *inherited, int file,
                       uid_t uid, gid_t gid, const char *program, struct error *err)
{
    /* Each grant and each watched directory takes a descriptor. The command gets the old limit. */
    struct rlimit files = launch->setting.open_files;
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    sigset_t all;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    if (limits_enter(launch->limits, 0, err) < 0 ||
        descriptors_pass(inherited->list, inherited->count, err) < 0 ||
        namespaces_map(uid, gid, err) < 0)
        return -1;
    if (mounts_detach(err) < 0 || privilege_pass_on(UINT64_MAX, err) < 0)
        return namespaces_explain(err);
    autofree char *number = xasprintf("%d", file);
    (void)execve(program, (char *[]){(char[]){"bawn-init"}, number, NULL}, (char *[]){NULL});
    error_set(err, errno, "cannot run %s", program);
    return err->code == ENOENT ? fail_with_fix(err, "install bawn again: a part is missing") : -1;
}

pid_t native_start(const struct launch *launch, struct error *err)
{
    __attribute__((cleanup(inherited_free))) struct inherited inherited = {0};
    autofree char *program = self_path("libexec/bawn/bawn-init");
    autoclose int file =
        check_guard(launch->policy, err) < 0 ? -1 : prepare(launch, &inherited, err);
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t child = file < 0 ? -1 : namespaces_fork(err);
    if (child == 0 && become_init(launch, &inherited, file, uid, gid, program, err) < 0)
        _exit(msg_send(launch->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
    return child;
}
