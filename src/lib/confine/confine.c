/* The command's side of the guard: Landlock and the seccomp filter. */
#include "lib/confine/confine.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/confine/filter.h"
#include "lib/confine/kernel.h"
#include "lib/confine/landlock.h"

#include <linux/filter.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "filters.inc"

#define WEAKER_FIX "run with --allow-weaker guard, which protects only files that exist at start"

static int load_filter(unsigned kind, unsigned long flags)
{
    /* Older kernels slow down every filtered process against Spectre unless told not to. */
    long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                          flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filters[kind]);
    /* gVisor does not know that flag. */
    if (result < 0 && errno == EINVAL && flags == 0)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filters[kind]);
    return (int)result;
}

static bool ptrace_is_off(void)
{
    autobuf struct buf scope = {0};
    struct error ignored;
    return read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &scope, &ignored) == 0 &&
           starts_with(buf_text(&scope), "3");
}

int guard_available(struct error *err)
{
    if (landlock_abi() < 1) {
        error_set(err, errno, "the guard needs Landlock");
        return fail_with_fix(err, "use Linux 5.13 or later with landlock in its lsm= list, or %s",
                             WEAKER_FIX);
    }
    uint32_t action = SECCOMP_RET_USER_NOTIF;
    if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) < 0) {
        error_set(err, errno, "the guard needs seccomp user notification");
        return fail_with_fix(err, "use a kernel with CONFIG_SECCOMP_FILTER, or %s", WEAKER_FIX);
    }
    if (ptrace_is_off()) {
        error_set(err, 0, "the guard cannot read a call's arguments with Yama's ptrace_scope at 3");
        return fail_with_fix(err, "boot with kernel.yama.ptrace_scope at 2 or less, or %s",
                             WEAKER_FIX);
    }
    return 0;
}

static bool is_wsl(void)
{
    struct utsname system;
    return uname(&system) == 0 && strstr(system.release, "WSL2");
}

int guard_confine(const struct policy *policy, const struct confinement *how, struct error *err)
{
    if (policy_is_on(policy, KEY_NESTED_USERNS)) {
        error_set(err, 0, "the guard cannot follow a command into nested namespaces");
        return fail_with_fix(err, "turn %s off, or %s", key_place(KEY_NESTED_USERNS), WEAKER_FIX);
    }
    if (landlock_confine(how->runnable, how->shares_processes, err) < 0)
        return fail_with_fix(err, WEAKER_FIX);
    unsigned kind = (how->watch_reads ? TRAPS_READS : 0) | (how->runnable ? TRAPS_VIEW : 0);
    if (how->shares_processes)
        kind |= TRAPS_PROCESSES | (landlock_abi() < LANDLOCK_ABI_SCOPES ? TRAPS_SIGNALS : 0);
    /* This flag and that ABI both came with Linux 5.19, but vendors port one without the other. */
    unsigned long killable =
        landlock_abi() >= LANDLOCK_ABI_REFER ? SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0;
    int listener = load_filter(kind, SECCOMP_FILTER_FLAG_NEW_LISTENER | killable);
    if (listener < 0 && errno == EINVAL)
        listener = load_filter(kind, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    if (listener >= 0)
        return listener;
    if (errno == EBUSY && is_wsl()) {
        error_set(err, 0,
                  "a process can have one seccomp listener, and WSL's init holds it when "
                  "networkingMode is mirrored");
        return fail_with_fix(err, "set networkingMode=nat in .wslconfig and run wsl --shutdown, "
                                  "or " WEAKER_FIX);
    }
    if (errno == EBUSY)
        error_set(err, 0,
                  "an outer sandbox holds the one seccomp listener that a process can have");
    else
        error_set(err, errno, "cannot load the guard's seccomp filter");
    return fail_with_fix(err, WEAKER_FIX);
}

static int forbid_host_sockets(const struct policy *policy, bool nested, struct error *err)
{
    if (!nested && landlock_abi() >= LANDLOCK_ABI_UNIX)
        return landlock_forbid_sockets(policy, err);
    const struct rule_list *listed = &policy->lists[KEY_ALLOW_SOCKET];
    if (listed->count > 0) {
        autofree char *rule = rule_describe(&listed->rules[0]);
        error_set(err, 0, "%s: without the guard, one Unix socket cannot be told from another",
                  rule);
        return fail_with_fix(err, "remove the rule, or allow them all with %s",
                             key_place(KEY_ALLOW_ALL_SOCKETS));
    }
    if (load_filter(FILTER_NO_UNIX, 0) < 0)
        return fail_errno(err, "cannot load the seccomp filter for Unix sockets");
    return 0;
}

int guard_confine_weaker(const struct policy *policy, struct error *err)
{
    bool nested = policy_is_on(policy, KEY_NESTED_USERNS);
    if (!policy_is_on(policy, KEY_ALLOW_ALL_SOCKETS) &&
        forbid_host_sockets(policy, nested, err) < 0)
        return -1;
    if (load_filter(nested ? FILTER_NESTED : FILTER_WEAKER, 0) < 0)
        return fail_errno(err, "cannot load the seccomp filter");
    return 0;
}

int guard_confine_self(struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        load_filter(FILTER_SELF, SECCOMP_FILTER_FLAG_TSYNC) != 0)
        return fail_errno(err, "the guard cannot confine itself");
    return 0;
}

int guard_open_interlock(struct error *err)
{
    /* Any user can take a name in the first two, and some containers lack one. */
    const char *const directories[] = {"/dev/shm", "/tmp", getenv("HOME")};
    for (size_t i = 0; i < ARRAY_LEN(directories) && directories[i]; i++) {
        autofree char *path =
            xasprintf("%s/%sbawn-%u.lock", directories[i], i < 2 ? "" : ".", geteuid());
        autoclose int fd =
            open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IWUSR);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE))
            return fail_errno(err, "cannot open %s", path);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid())
            return steal_fd(&fd);
    }
    error_set(err, 0, "cannot make the lock that keeps your sandboxes from racing each other");
    return fail_with_fix(err, "make /dev/shm/bawn-%u.lock a file of your own", geteuid());
}
