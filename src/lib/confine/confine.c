/* The command's side of the guard: Landlock and the seccomp filter. */
#include "lib/confine/confine.h"
#include "lib/base/mem.h"
#include "lib/confine/filter.h"
#include "lib/confine/kernel.h"
#include "lib/confine/landlock.h"
#include "lib/policy/phrase.h"

#include <linux/filter.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "filters.inc"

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

static bool is_wsl(void)
{
    struct utsname system;
    return uname(&system) == 0 && strstr(system.release, "WSL2");
}

int guard_confine(const struct policy *policy, const struct confinement *how, struct error *err)
{
    if (policy_is_on(policy, KEY_NESTED_USERNS)) {
        error_set(err, 0, "%s", SAY(NESTED_NEEDS_NO_GUARD));
        return fail_with_fix(err, "%s", SAY(DO_WITHOUT_GUARD));
    }
    if (landlock_confine(how->runnable, how->shares_processes, err) < 0)
        return fail_with_fix(err, "%s", SAY(DO_WITHOUT_GUARD));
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
        error_set(err, 0, "%s", SAY(WSL_HOLDS_LISTENER));
        return fail_with_fix(err, "%s", SAY(USE_WSL_NAT));
    }
    if (errno == EBUSY)
        error_set(err, 0, "%s", SAY(OUTER_HOLDS_LISTENER));
    else
        error_set(err, errno, "cannot load the guard's seccomp filter");
    return fail_with_fix(err, "%s", SAY(DO_WITHOUT_GUARD));
}

static int forbid_host_sockets(const struct policy *policy, bool nested, struct error *err)
{
    if (!nested && landlock_abi() >= LANDLOCK_ABI_UNIX)
        return landlock_forbid_sockets(policy, err);
    const struct rule_list *listed = &policy->lists[KEY_ALLOW_SOCKET];
    if (listed->count > 0) {
        autofree char *rule = rule_describe(&listed->rules[0]);
        error_set(err, 0, "%s (%s)", SAY(SOCKETS_NEED_GUARD), rule);
        return fail_with_fix(err, "%s", SAY(ALLOW_ALL_SOCKETS));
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
