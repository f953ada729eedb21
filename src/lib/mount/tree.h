/* Single mounts, by descriptor, so that no link swapped in by another sandbox is followed. Each
 * returns -1 with errno set. Paths are real and absolute. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mount.h>

/* Before glibc 2.36 only the kernel's header has the new calls; from then on the two conflict. */
#ifndef MOUNT_ATTR_RDONLY
#include <linux/mount.h>
#endif

/* An O_PATH descriptor, of the link itself if the last component is one. */
MUST_USE int tree_open(const char *path);
/* A detached copy of everything mounted at and beneath the path, with MOUNT_ATTR_* flags added. */
MUST_USE int tree_copy(const char *path, uint64_t flags);
/* A writable, detached copy of a read-only mount that this namespace made. */
MUST_USE int tree_copy_writable(const char *path);
/* A detached copy of what this namespace made read-only, from a descriptor. */
MUST_USE int tree_copy_again(int source, bool writable);
/* Mounts a detached tree. */
MUST_USE int tree_attach(int tree, const char *path);
MUST_USE int tree_attach_on(int tree, int target);
MUST_USE int tree_bind(const char *source, const char *path, uint64_t flags);
/* Adds flags to the mount at the path and all beneath it. */
MUST_USE int tree_restrict(const char *path, uint64_t flags);
/* Creates `relative`, and the directories above it, to be mounted on. */
MUST_USE int tree_make_point(int directory, const char *relative, bool is_directory);
/* The same, but with a `target` it makes a symbolic link. */
MUST_USE int tree_make_place(int directory, const char *relative, bool is_directory,
                             const char *target);
