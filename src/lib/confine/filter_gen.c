/* Compiles the seccomp filters for this machine's architecture and writes them as C. */
#include "lib/base/macros.h"
#include "lib/confine/filter.h"
#include "lib/confine/kernel.h"

#include <errno.h>
#include <linux/btrfs.h>
#include <linux/filter.h>
#include <linux/fscrypt.h>
#include <linux/fsverity.h>
#include <linux/netlink.h>
#include <linux/prctl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#if !(defined(__x86_64__) && defined(__LP64__)) && !defined(__aarch64__)
#error "the filter knows the system calls of x86-64 and AArch64 only"
#endif

enum {
    /* mseal. Those after it include new ways to change a file's attributes. */
    NEWEST_KNOWN_CALL = 462,
    SOCKET_TYPE_MASK = 0xf,
};

enum trap {
    TRAP_ALWAYS,
    TRAP_OPEN,          /* with a flag that can write */
    TRAP_ADDRESSED,     /* with a destination */
    TRAP_ATTRIBUTES,    /* with a request that sets a file's attributes */
    TRAP_OTHERS_LIMITS, /* with another process and new limits */
    TRAP_NEW_USER,      /* with CLONE_NEWUSER */
    TRAP_CLONE,         /* with that, or with CLONE_FILES for another process */
    TRAP_SIGNAL,        /* with TRAPS_SIGNALS */
    TRAP_SIGNAL_OWNER,  /* the same, with F_SETOWN */
    TRAP_OTHER_PROCESS, /* with an id that is not 0 */
    TRAP_BY_PATH,       /* from the current directory */
    TRAP_UNMARKED,      /* without KERNEL_ANSWERS above its descriptor */
    TRAP_DATAGRAMS,     /* with that type */
    TRAP_IP_OPTION,     /* at the level of IP or IPv6 */
    TRAP_ABSENT,        /* the filter answers ENOSYS */
    TRAP_NEVER,
};

struct trapped {
    int call;
    enum trap when;
    const char *layout;
};

#define CALL(name, when, handler, layout, ...) {SYS_##name, TRAP_##when, layout},
static const struct trapped trapped_calls[] = {
#include "lib/confine/calls.def"
};
static const struct trapped process_calls[] = {
#include "lib/confine/process_calls.def"
};
static const struct trapped view_calls[] = {
#include "lib/confine/view_calls.def"
};
#undef CALL

/* Programs fall back from these to calls that the filter can see into. */
static const int absent_calls[] = {
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_clone3, SYS_add_key,
    SYS_request_key,    SYS_keyctl,
};

/* Most of these need a capability anyway. The rest reach much of the kernel for little use. */
static const int forbidden_calls[] = {
    SYS_bpf,           SYS_perf_event_open, SYS_userfaultfd,     SYS_open_by_handle_at,
    SYS_fanotify_init, SYS_kexec_load,      SYS_kexec_file_load, SYS_init_module,
    SYS_finit_module,  SYS_delete_module,   SYS_syslog,          SYS_acct,
    SYS_quotactl,      SYS_quotactl_fd,     SYS_swapon,          SYS_swapoff,
    SYS_reboot,        SYS_vhangup,
};

static const int mount_calls[] = {
    SYS_mount,  SYS_umount2,  SYS_pivot_root, SYS_chroot, SYS_setns,         SYS_open_tree,
    SYS_fsopen, SYS_fsconfig, SYS_fsmount,    SYS_fspick, SYS_mount_setattr, SYS_move_mount,
};

/* These type into a terminal, or load a line discipline. */
static const uint32_t terminal_requests[] = {TIOCSTI, TIOCLINUX, TIOCSETD};

/* These change a tree through a descriptor that is only open for reading, unseen by Landlock. */
static const uint32_t tree_requests[] = {
    FS_IOC_SETVERSION,
    _IOW('f', 4, long), /* EXT4_IOC_SETVERSION */
    FS_IOC_ENABLE_VERITY,
    FS_IOC_SET_ENCRYPTION_POLICY,
    FS_IOC_ADD_ENCRYPTION_KEY,
    FS_IOC_REMOVE_ENCRYPTION_KEY,
    BTRFS_IOC_SNAP_CREATE,
    BTRFS_IOC_SNAP_CREATE_V2,
    BTRFS_IOC_SUBVOL_CREATE,
    BTRFS_IOC_SUBVOL_CREATE_V2,
    BTRFS_IOC_SNAP_DESTROY,
    BTRFS_IOC_SNAP_DESTROY_V2,
    BTRFS_IOC_SUBVOL_SETFLAGS,
    _IOC(_IOC_WRITE, 0xbc, 16, 32), /* BCH_IOCTL_SUBVOLUME_CREATE */
    _IOC(_IOC_WRITE, 0xbc, 17, 32), /* BCH_IOCTL_SUBVOLUME_DESTROY */
};

static void check(int result, const char *action)
{
    if (result < 0) {
        (void)fprintf(stderr, "filter_gen: cannot %s: %s\n", action, strerror(-result));
        exit(EXIT_FAILURE);
    }
}

static void add_rule(scmp_filter_ctx filter, uint32_t action, int call,
                     const struct scmp_arg_cmp tests[2])
{
    unsigned count = (tests[0].op != 0) + (tests[1].op != 0);
    check(seccomp_rule_add_array(filter, action, call, count, tests), "add a rule");
}

/* The call meets the action if its arguments pass the tests, of which there are at most two. */
#define add(filter, action, call, ...)                                                             \
    add_rule(filter, action, call, (struct scmp_arg_cmp[2]){__VA_ARGS__})

static struct scmp_arg_cmp has_bit(unsigned argument, uint64_t bit)
{
    return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bit, bit);
}

/* The kernel ignores the upper half of an int argument, so the filter must too. */
static struct scmp_arg_cmp int_is(unsigned argument, uint32_t value)
{
    return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value);
}

static void refuse_calls(scmp_filter_ctx filter, int code, const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add(filter, SCMP_ACT_ERRNO(code), calls[i]);
}

static void refuse_requests(scmp_filter_ctx filter, int code, const uint32_t *requests,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        add(filter, SCMP_ACT_ERRNO(code), SYS_ioctl, int_is(1, requests[i]));
}

/* Only these four families are known to stay inside a network namespace. */
static void refuse_families(scmp_filter_ctx filter)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    for (uint32_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            add(filter, refuse, SYS_socket, SCMP_A0(SCMP_CMP_EQ, family, 0));
    add(filter, refuse, SYS_socket, SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0));
}

static bool has_guard(enum filter_kind kind)
{
    return kind < FILTER_WEAKER;
}

static void harden(scmp_filter_ctx filter, enum filter_kind kind)
{
    refuse_calls(filter, ENOSYS, absent_calls, ARRAY_LEN(absent_calls));
    refuse_calls(filter, EPERM, forbidden_calls, ARRAY_LEN(forbidden_calls));
    refuse_requests(filter, EPERM, terminal_requests, ARRAY_LEN(terminal_requests));
    refuse_requests(filter, EOPNOTSUPP, tree_requests, ARRAY_LEN(tree_requests));
    if (!has_guard(kind) || !(kind & TRAPS_VIEW))
        refuse_families(filter);
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_socketpair, SCMP_A0(SCMP_CMP_NE, AF_UNIX, 0));
    if (kind == FILTER_NESTED)
        return;
    refuse_calls(filter, EPERM, mount_calls, ARRAY_LEN(mount_calls));
    /* Every other kind of namespace needs a capability, which only this one gives. Where there is
     * a guard, it refuses these two. */
    if (has_guard(kind))
        return;
    add(filter, SCMP_ACT_ERRNO(EPERM), SYS_clone, has_bit(0, CLONE_NEWUSER));
    add(filter, SCMP_ACT_ERRNO(EPERM), SYS_unshare, has_bit(0, CLONE_NEWUSER));
}

static void trap_call(scmp_filter_ctx filter, const struct trapped *entry, unsigned traits)
{
    static const uint32_t writing[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, KERNEL_O_TMPFILE};
    const uint32_t notify = SCMP_ACT_NOTIFY;
    int call = entry->call;
    switch (entry->when == TRAP_OPEN && (traits & TRAPS_READS) ? TRAP_ALWAYS : entry->when) {
    case TRAP_OPEN:
        for_each_in (flag, writing)
            add(filter, notify, call, has_bit((unsigned)strcspn(entry->layout, "F"), *flag));
        break;
    case TRAP_ADDRESSED:
        if (call == SYS_sendto && (traits & TRAPS_VIEW))
            add(filter, notify, call, SCMP_A3(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, 0),
                SCMP_A4(SCMP_CMP_NE, 0, 0));
        else
            add(filter, notify, call, SCMP_A4(SCMP_CMP_NE, 0, 0));
        break;
    case TRAP_ATTRIBUTES:
        add(filter, notify, call, int_is(1, FS_IOC_SETFLAGS));
        add(filter, notify, call, int_is(1, FS_IOC_FSSETXATTR));
        break;
    case TRAP_CLONE:
        add(filter, notify, call,
            SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_FILES | CLONE_THREAD, CLONE_FILES));
        /* fall through */
    case TRAP_NEW_USER:
        add(filter, notify, call, has_bit(0, CLONE_NEWUSER));
        break;
    case TRAP_OTHERS_LIMITS:
        add(filter, notify, call, SCMP_A0(SCMP_CMP_NE, 0, 0), SCMP_A2(SCMP_CMP_NE, 0, 0));
        break;
    case TRAP_SIGNAL_OWNER:
        if (traits & TRAPS_SIGNALS)
            add(filter, notify, call, int_is(1, F_SETOWN));
        break;
    case TRAP_OTHER_PROCESS:
        add(filter, notify, call, SCMP_A0(SCMP_CMP_NE, 0, 0));
        break;
    case TRAP_BY_PATH:
        add(filter, notify, call, int_is(0, (uint32_t)AT_FDCWD));
        break;
    case TRAP_UNMARKED:
        add(filter, notify, call, SCMP_A0(SCMP_CMP_LT, KERNEL_ANSWERS, 0));
        add(filter, notify, call, SCMP_A0(SCMP_CMP_GT, KERNEL_ANSWERS + UINT32_MAX, 0));
        break;
    case TRAP_DATAGRAMS:
        /* SOCK_RAW is another name for it, and differs in the last bit. */
        add(filter, notify, call, SCMP_A0(SCMP_CMP_EQ, AF_UNIX, 0),
            SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK & ~1, SOCK_DGRAM));
        break;
    case TRAP_IP_OPTION:
        add(filter, notify, call, int_is(1, IPPROTO_IP));
        add(filter, notify, call, int_is(1, IPPROTO_IPV6));
        break;
    case TRAP_ABSENT:
        add(filter, SCMP_ACT_ERRNO(ENOSYS), call);
        break;
    case TRAP_SIGNAL:
    case TRAP_ALWAYS:
        if (entry->when != TRAP_SIGNAL || (traits & TRAPS_SIGNALS))
            add(filter, notify, call);
        break;
    case TRAP_NEVER:
        break;
    }
}

/* The other ways to signal a process name it in memory, or by a directory of /proc. */
static void refuse_unseen_signals(scmp_filter_ctx filter)
{
    static const uint32_t requests[] = {FIOSETOWN, SIOCSPGRP};
    add(filter, SCMP_ACT_ERRNO(ENOSYS), SYS_pidfd_send_signal);
    add(filter, SCMP_ACT_ERRNO(EPERM), SYS_fcntl, int_is(1, F_SETOWN_EX));
    refuse_requests(filter, EPERM, requests, ARRAY_LEN(requests));
}

static void harden_for_view(scmp_filter_ctx filter)
{
    /* Fast Open connects without connect(). The kernel says this where it is turned off. */
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_sendto, has_bit(3, MSG_FASTOPEN));
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_sendmsg, has_bit(2, MSG_FASTOPEN));
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_sendmmsg, has_bit(3, MSG_FASTOPEN));
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_setsockopt, int_is(1, IPPROTO_TCP),
        int_is(2, TCP_FASTOPEN_CONNECT));
    /* The guard could read no call of a process that is not dumpable. */
    add(filter, SCMP_ACT_ERRNO(0), SYS_prctl, int_is(0, PR_SET_DUMPABLE));
}

static bool is_replaced(int call)
{
    for_each_in (entry, view_calls) {
        if (entry->call == call)
            return true;
    }
    return false;
}

static void trap(scmp_filter_ctx filter, unsigned traits)
{
    for (size_t i = 0; i < ARRAY_LEN(trapped_calls); i++) {
        if (!(traits & TRAPS_VIEW) || !is_replaced(trapped_calls[i].call))
            trap_call(filter, &trapped_calls[i], traits);
    }
    for (size_t i = 0; (traits & TRAPS_PROCESSES) && i < ARRAY_LEN(process_calls); i++)
        trap_call(filter, &process_calls[i], traits);
    for (size_t i = 0; (traits & TRAPS_VIEW) && i < ARRAY_LEN(view_calls); i++)
        trap_call(filter, &view_calls[i], traits);
    if (traits & TRAPS_SIGNALS)
        refuse_unseen_signals(filter);
    if (traits & TRAPS_VIEW)
        harden_for_view(filter);
    /* The guard would write past rules that the command puts on itself. This is the answer of a
     * kernel that was booted without Landlock. */
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_landlock_create_ruleset);
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_landlock_restrict_self);
    /* The kernel says the same while the guard lives. After it, a listener could take its place. */
    add(filter, SCMP_ACT_ERRNO(EBUSY), SYS_seccomp, has_bit(1, SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

static void refuse_unix(scmp_filter_ctx filter)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EACCES);
    add(filter, refuse, SYS_socket, int_is(0, AF_UNIX));
    /* One end of a datagram pair can send to any path. SOCK_RAW is another name for it. */
    add(filter, refuse, SYS_socketpair, SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_DGRAM));
    add(filter, refuse, SYS_socketpair, SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_RAW));
}

static scmp_filter_ctx build(enum filter_kind kind)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    check(filter ? 0 : -ENOMEM, "start a filter");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)),
          "refuse foreign ABIs");
    /* A binary tree: the kernel runs the filter for every call number when it is loaded. */
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "choose the layout");
    if (kind == FILTER_NO_UNIX)
        refuse_unix(filter);
    else
        harden(filter, kind);
    if (kind == FILTER_SELF)
        refuse_calls(filter, EPERM, (const int[]){SYS_execve, SYS_execveat}, 2);
    if (has_guard(kind))
        trap(filter, kind);
    return filter;
}

static void print_instruction(FILE *out, const struct sock_filter *step)
{
    (void)fprintf(out, "    {0x%x, %u, %u, 0x%x},\n", step->code, step->jt, step->jf, step->k);
}

static void print_filter(FILE *out, enum filter_kind kind)
{
    /* libseccomp has no rule for a range of calls. -1 is a call that a debugger cancelled. */
    static const struct sock_filter refuse_unknown[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, NEWEST_KNOWN_CALL, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UINT32_MAX, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    scmp_filter_ctx filter = build(kind);
    FILE *compiled = tmpfile();
    check(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -errno, "compile a filter");
    check(fseek(compiled, 0, SEEK_SET) < 0 ? -errno : 0, "read a filter");
    (void)fputs("{.filter = (struct sock_filter *)(const struct sock_filter[]){\n", out);
    for_each_in (step, refuse_unknown)
        print_instruction(out, step);
    size_t count = ARRAY_LEN(refuse_unknown);
    for (struct sock_filter step; fread(&step, sizeof step, 1, compiled) == 1; count++)
        print_instruction(out, &step);
    (void)fprintf(out, "}, .len = %zu},\n", count);
    (void)fclose(compiled);
    seccomp_release(filter);
}

int main(int argc, char **argv)
{
    check(argc == 2 ? 0 : -EINVAL, "tell where to write");
    /* The filters are for the kernel that runs bawn, whatever the one that builds it can do. */
    check(seccomp_api_set(6), "assume a kernel with listeners");
    FILE *out = fopen(argv[1], "we");
    check(out ? 0 : -errno, "create the output");
    (void)fputs("static const struct sock_fprog filters[] = {\n", out);
    for (int kind = 0; kind < FILTER_END; kind++)
        print_filter(out, kind);
    (void)fputs("};\n", out);
    check(ferror(out) || fclose(out) != 0 ? -EIO : 0, "write the output");
    return EXIT_SUCCESS;
}
