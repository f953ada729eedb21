#include "gateway/core/confine.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The C library's modules and settings, and the data of the usual name services. */
static const char *const system_paths[] = {
    "/etc",         "/usr",
    "/lib",         "/lib64",
    "/nix/store",   "/gnu/store",
    "/run/systemd", "/run/resolvconf",
    "/var/lib/sss", "/var/lib/libvirt/dnsmasq",
    "/dev/urandom", "/sys/devices/system/cpu",
};

/* These may be links into a directory where the file is replaced while the gateway runs. */
static const char *const linked_files[] = {"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"};

static void allow_reading(int ruleset, const char *path)
{
    autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    struct landlock_path_beneath_attr rule = {
        .parent_fd = fd,
        .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE |
                          (S_ISDIR(status.st_mode) ? LANDLOCK_ACCESS_FS_READ_DIR : 0),
    };
    /* A path that cannot be added stays unreadable, which is the safe side. */
    (void)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* The first ABI's rights are enough: the filter refuses the calls that later ones are about. */
static int restrict_files(const struct strv *readable, struct error *err)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0)
        return 0;
    struct landlock_ruleset_attr all = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_SYM * 2 - 1};
    autoclose int ruleset = (int)syscall(SYS_landlock_create_ruleset, &all, sizeof all, 0);
    if (ruleset < 0)
        return fail_errno(err, "cannot make the gateway's Landlock rules");
    for_each_in (path, system_paths)
        allow_reading(ruleset, *path);
    for_each_in (file, linked_files) {
        autofree char *real = real_path(*file);
        autofree char *directory = path_parent(real);
        allow_reading(ruleset, streq(directory, "/") ? real : directory);
    }
    for_each_string (path, readable)
        allow_reading(ruleset, *path);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "cannot put the gateway under Landlock");
    return 0;
}

#if defined(__x86_64__) && defined(__LP64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#error "the gateway's filter knows the system calls of x86-64 and AArch64 only"
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))
#define PERMIT_IF(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), PERMIT
#define CALL(name) PERMIT_IF(SYS_##name)
/* The steps after the name judge that call, and must end by permitting or refusing it. */
#define CALL_WITH(name, ...)                                                                       \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0,                                             \
             ARRAY_LEN(((struct sock_filter[]){__VA_ARGS__}))),                                    \
        __VA_ARGS__
#define IF_ANY_BIT(bits, then, otherwise)                                                          \
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1), then, otherwise

/* What is not listed fails with ENOSYS, from which libraries fall back to older calls. */
/* clang-format off */
static const struct sock_filter filter[] = {
    LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0), REFUSE(ENOSYS),
    LOAD(nr),
    /* Calls whose arguments matter come first, since the kernel caches the answer for the rest. */
    CALL_WITH(ioctl, LOAD(args[1]), PERMIT_IF(FIONBIO), PERMIT_IF(FIONREAD), PERMIT_IF(SIOCOUTQ),
              PERMIT_IF(SIOCOUTQNSD), PERMIT_IF(SIOCGIFINDEX), REFUSE(ENOTTY)),
    CALL_WITH(socket, LOAD(args[0]), PERMIT_IF(AF_INET), PERMIT_IF(AF_INET6), PERMIT_IF(AF_UNIX),
              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_NETLINK, 0, 3), LOAD(args[2]),
              PERMIT_IF(NETLINK_ROUTE), REFUSE(EAFNOSUPPORT)),
    CALL_WITH(openat, LOAD(args[2]),
              IF_ANY_BIT(O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, REFUSE(EACCES), PERMIT)),
    CALL_WITH(clone, LOAD(args[0]), IF_ANY_BIT(CLONE_THREAD, PERMIT, REFUSE(EPERM))),
    CALL_WITH(fcntl, LOAD(args[1]), PERMIT_IF(F_GETFD), PERMIT_IF(F_SETFD), PERMIT_IF(F_GETFL),
              PERMIT_IF(F_SETFL), PERMIT_IF(F_DUPFD_CLOEXEC), PERMIT_IF(F_SETPIPE_SZ),
              REFUSE(EPERM)),
    /* Descriptors */
    CALL(read), CALL(readv), CALL(pread64), CALL(write), CALL(writev), CALL(splice), CALL(close),
    CALL(lseek), CALL(pipe2), CALL(memfd_create), CALL(epoll_create1), CALL(epoll_ctl),
    CALL(epoll_pwait), CALL(ppoll), CALL(pselect6),
    /* Sockets. bind is for netlink, on which the C library lists addresses. */
    CALL(connect), CALL(accept4), CALL(bind), CALL(socketpair), CALL(shutdown), CALL(recvfrom),
    CALL(recvmsg), CALL(sendto), CALL(sendmsg), CALL(sendmmsg), CALL(getsockopt), CALL(setsockopt),
    CALL(getsockname), CALL(getpeername),
    /* Looking at files */
    CALL(fstat), CALL(newfstatat), CALL(statx), CALL(getdents64), CALL(faccessat), CALL(readlinkat),
    /* Memory and threads */
    CALL(brk), CALL(mmap), CALL(munmap), CALL(mremap), CALL(mprotect), CALL(madvise), CALL(mlock),
    CALL(munlock), CALL(futex), CALL(set_robust_list), CALL(rseq), CALL(sched_yield),
    CALL(sched_getaffinity), CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn),
    CALL(sigaltstack), CALL(restart_syscall), CALL(exit), CALL(exit_group),
    /* Facts */
    CALL(clock_gettime), CALL(clock_getres), CALL(clock_nanosleep), CALL(gettimeofday),
    CALL(getrandom), CALL(getpid), CALL(gettid), CALL(getuid), CALL(geteuid), CALL(getgid),
    CALL(getegid), CALL(uname), CALL(sysinfo),
#ifdef __x86_64__
    CALL(epoll_wait), CALL(poll), CALL(select), CALL(stat), CALL(lstat), CALL(access),
    CALL(readlink), CALL(time),
    CALL_WITH(open, LOAD(args[1]),
              IF_ANY_BIT(O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, REFUSE(EACCES), PERMIT)),
#endif
    REFUSE(ENOSYS),
};
/* clang-format on */

int confine(const struct strv *readable, struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){0}) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
        return fail_errno(err, "cannot drop the gateway's privileges");
    if (restrict_files(readable, err) < 0)
        return -1;
    struct sock_fprog program = {ARRAY_LEN(filter), (struct sock_filter *)filter};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        return fail_errno(err, "cannot load the gateway's seccomp filter");
    return 0;
}
