#include "lib/confine/privilege.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int privilege_drop_bounding(struct error *err)
{
    /* In a container the set is empty already, and the right to change it is gone. */
    for (int capability = 0;; capability++) {
        int held = prctl(PR_CAPBSET_DROP, capability) == 0 ? 0 : prctl(PR_CAPBSET_READ, capability);
        if (held < 0)
            return 0;
        if (held)
            return fail(err, "cannot drop capability %d", capability);
    }
}

static int hold_only(uint32_t permitted, uint32_t effective)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.permitted = permitted, .effective = effective}};
    return (int)syscall(SYS_capset, &header, sets);
}

int privilege_keep_ptrace(bool in_effect)
{
    const uint32_t ptrace = CAP_TO_MASK(CAP_SYS_PTRACE);
    if (hold_only(ptrace, in_effect ? ptrace : 0) == 0)
        return 0;
    return errno == EPERM ? hold_only(0, 0) : -1; /* in a container init never had it */
}

int privilege_drop_held(struct error *err)
{
    if (hold_only(0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "cannot drop privileges");
    return 0;
}

int privilege_drop(struct error *err)
{
    return privilege_drop_bounding(err) < 0 ? -1 : privilege_drop_held(err);
}

int privilege_pass_on(uint64_t wanted, struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) < 0)
        return fail_errno(err, "cannot read the capabilities");
    wanted &= sets[0].permitted | (uint64_t)sets[1].permitted << 32;
    sets[0].inheritable = (uint32_t)wanted;
    sets[1].inheritable = (uint32_t)(wanted >> 32);
    bool failed = syscall(SYS_capset, &header, sets) < 0;
    for (unsigned long number = 0; number < 64 && !failed; number++)
        failed =
            (wanted >> number & 1) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0;
    return failed ? fail_errno(err, "cannot pass the capabilities on") : 0;
}
