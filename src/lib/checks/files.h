/* How the checker looks at files that the command controls: no link is followed at the last name,
 * nothing blocks, and every size is bounded. Failures return -1 with errno set. */
#pragma once

#include "lib/checks/checker.h"

#include <signal.h>

/* Whether errno says that descriptors or memory ran out, which the command can bring about. Then
 * a file that could not be read must not count as absent. */
bool errno_is_shortage(void);

/* The arguments of an *at() call that names this end. */
int end_directory(const struct file_place *end);
const char *end_name(const struct file_place *end);

MUST_USE int end_stat(const struct file_place *end, struct stat *status);
/* Its type and permissions, or 0 if that fails. */
mode_t end_mode(const struct file_place *end);
/* Appends the content of a regular file. */
MUST_USE int end_read(const struct file_place *end, size_t limit, struct buf *out);

/* Ignored by every thread that does not wait for it. */
#define LEASE_SIGNAL SIGURG

/* Makes whoever opens the file wait until `fd` is closed. It fails while anyone else has the file
 * open, and on a filesystem without leases. */
MUST_USE bool lease_take(int fd);

/* Gives the name a new inode with this content, to which the command holds no descriptor. `flags`
 * are those of renameat2(). Unless `lease` is NULL, it gets a lease that is older than the name, or
 * -1. */
MUST_USE int end_install(const struct file_place *end, const struct buf *content, mode_t mode,
                         unsigned flags, int *lease);

/* The present path of a descriptor, which the caller frees, or NULL. */
MUST_USE char *descriptor_path(int fd);
/* Whether the filesystem at or above the path may treat names as equal that differ in case. */
bool path_ignores_case(const char *path);

enum walk_step {
    WALK_INTO,
    WALK_PAST,
    WALK_STOP,
};

struct walk {
    /* `type` is S_IFREG or the like. */
    enum walk_step (*visit)(void *context, const struct file_place *entry, mode_t type);
    void *context;
    size_t budget;        /* entries left; E2BIG when it is spent */
    bool skip_unreadable; /* instead of failing, unless errno_is_shortage() */
};

/* Visits what is beneath a directory, parents first. Returns 1 after WALK_STOP, else 0 or -1. */
MUST_USE int walk_below(const struct file_place *top, struct walk *walk);
