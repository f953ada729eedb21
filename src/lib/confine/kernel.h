/* Parts of the kernel's interface that are newer than the oldest headers bawn builds with. */
#pragma once

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP (1UL << 0)
#endif
#ifndef LANDLOCK_ACCESS_FS_REFER
#define LANDLOCK_ACCESS_FS_REFER (1ULL << 13)
#endif
#ifndef LANDLOCK_ACCESS_FS_RESOLVE_UNIX
#define LANDLOCK_ACCESS_FS_RESOLVE_UNIX (1ULL << 16)
#endif
#ifndef LANDLOCK_SCOPE_SIGNAL
#define LANDLOCK_SCOPE_SIGNAL (1ULL << 1)
#endif

#ifndef SECCOMP_ADDFD_FLAG_SEND
#define SECCOMP_ADDFD_FLAG_SEND (1UL << 1)
#endif

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif
#ifndef STATX_MNT_ID_UNIQUE
#define STATX_MNT_ID_UNIQUE 0x4000U
#endif

enum {
    /* Returned by a call that a signal interrupted: the kernel restarts it or makes it EINTR. */
    KERNEL_ERESTARTSYS = 512,
    /* O_TMPFILE without the O_DIRECTORY that the C library adds. */
    KERNEL_O_TMPFILE = O_TMPFILE & ~O_DIRECTORY,
    /* An open() with none of these only reads. */
    WRITING_FLAGS = O_ACCMODE | O_CREAT | O_TRUNC | KERNEL_O_TMPFILE,
    NOTIFICATION_ROOM = 256,
};

/* A newer kernel may read and write more of these than the headers declare. */
union notification {
    char room[NOTIFICATION_ROOM];
    struct seccomp_notif call;
    struct seccomp_notif_resp reply;
};
