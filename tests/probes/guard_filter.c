/* Makes each call that the seccomp filter has a rule for, with arguments that do no harm, and
 * prints its name and "ok" or the name of its errno. */
#include "lib/base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HIGH (1L << 32) /* the kernel ignores this bit of an int */

static const struct {
    const char *name;
    long call[4];
} calls[] = {
    {"io_uring", {SYS_io_uring_setup}},
    {"clone3", {SYS_clone3}},
    {"openat2", {SYS_openat2}},
    {"setxattrat", {463, -1}},
    {"keyctl", {SYS_keyctl, -1}},
    {"bpf", {SYS_bpf, -1}},
    {"perf", {SYS_perf_event_open}},
    {"userfaultfd", {SYS_userfaultfd, 1}},
    {"mount", {SYS_mount}},
    {"setns", {SYS_setns, -1}},
    {"landlock", {SYS_landlock_create_ruleset, 0, 0, 1}},
    {"listener", {SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER}},
    {"own-filter", {SYS_seccomp, SECCOMP_SET_MODE_FILTER}},
    {"tiocsti", {SYS_ioctl, -1, TIOCSTI}},
    {"tiocsti-high", {SYS_ioctl, -1, TIOCSTI | HIGH}},
    {"tioclinux", {SYS_ioctl, -1, TIOCLINUX}},
    {"tcgets", {SYS_ioctl, -1, TCGETS}},
    {"snapshot", {SYS_ioctl, -1, BTRFS_IOC_SNAP_CREATE_V2}},
    {"vsock", {SYS_socket, AF_VSOCK, SOCK_STREAM}},
    {"vsock-high", {SYS_socket, AF_VSOCK | HIGH, SOCK_STREAM}},
    {"packet", {SYS_socket, AF_PACKET, SOCK_RAW}},
    {"inet", {SYS_socket, AF_INET, SOCK_STREAM}},
    {"netlink", {SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
    {"clone-userns", {SYS_clone, CLONE_NEWUSER | CLONE_FS}},
    {"unshare-files", {SYS_unshare, CLONE_FILES}},
    {"unshare-userns", {SYS_unshare, CLONE_NEWUSER}},
#ifdef __x86_64__
    {"x32", {0x40000000 | SYS_getpid}},
#endif
};

int main(void)
{
    for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
        const long *call = calls[i].call;
        long result = syscall(call[0], call[1], call[2], call[3], 0, 0, 0);
        (void)printf("%s %s\n", calls[i].name, result < 0 ? strerrorname_np(errno) : "ok");
    }
    return 0;
}
