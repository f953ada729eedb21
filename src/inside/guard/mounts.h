/* Tells the sandbox's mounts from others. A descriptor that was inherited or received can lead to
 * a mount of the host's, which is not read-only and whose paths mean something else. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum mount_kind {
    MOUNT_FOREIGN, /* the host's, or the kernel's own for pipes, sockets and memory files */
    MOUNT_TREE,
    MOUNT_PROC,
    MOUNT_TERMINALS,
};

enum {
    MOUNT_SLOTS = 16,
};

/* Zero-initialise it. */
struct mounts {
    struct {
        uint64_t id;
        enum mount_kind kind;
    } slots[MOUNT_SLOTS];
    size_t next;
};

/* The kind of the mount `id`, on which the kernel says that something is at `path`. */
enum mount_kind mounts_kind(struct mounts *known, uint64_t id, const char *path);
