/* without WHAT COMMAND...: runs the command on a machine that lacks something.
 *
 *     landlock, seccomp   that call does not exist
 *     namespaces          as under Docker's default profile, which also refuses pidfd_getfd
 *     capabilities        as under Ubuntu's AppArmor: a user namespace can be made, but not used
 *     proc                as in rootless podman: no new filesystem context, and so no new /proc */
#include "lib/base/text.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *what;
    unsigned call;
    unsigned bits; /* of the first argument, or 0 for any */
    unsigned code;
} refusals[] = {
    {"landlock", SYS_landlock_create_ruleset, 0, ENOSYS},
    {"seccomp", SYS_seccomp, 0, ENOSYS},
    {"namespaces", SYS_clone, CLONE_NEWUSER, EPERM},
    {"namespaces", SYS_unshare, 0, EPERM},
    {"namespaces", SYS_mount, 0, EPERM},
    {"namespaces", SYS_pidfd_getfd, 0, EPERM},
    {"capabilities", SYS_unshare, CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWUTS, EPERM},
    {"capabilities", SYS_mount, 0, EACCES},
    {"capabilities", SYS_open_tree, 0, EPERM},
    {"capabilities", SYS_fsopen, 0, EPERM},
    {"proc", SYS_fsmount, 0, EPERM},
};

int main(int argc, char **argv)
{
    if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return EXIT_BAWN;
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++) {
        struct sock_filter filter[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusals[i].call, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
            BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, refusals[i].bits, 0, refusals[i].bits ? 1 : 0),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusals[i].code),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        if (streq(refusals[i].what, argv[1]) &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){ARRAY_LEN(filter), filter}) < 0)
            return EXIT_BAWN;
    }
    execv(argv[2], argv + 2);
    return EXIT_NOT_FOUND;
}
