/* Mounts that hide a host path or stand in for its content. The kernel drops such a mount when the
 * host replaces the file, as editors do, so their directories are watched and it is made again. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct covers;

/* Takes the descriptor from devices_mount(): the covers are kept in that directory. */
MUST_USE int covers_open(int writable_dev, struct covers **covers, struct error *err);

/* A file becomes unreadable and a directory empty, now or whenever the path appears. */
MUST_USE int covers_hide(struct covers *covers, const char *path, struct error *err);
/* The same for a path that was absent a moment ago: covers_refresh() looks again. */
void covers_hide_later(struct covers *covers, const char *path);
/* Hides a directory and returns a descriptor through which to make mount points in it. */
MUST_USE int covers_hide_around(struct covers *covers, const char *path, struct error *err);
/* Shows a read-only file at a path that exists, that lies in a hidden directory, or that is in
 * PROVIDED_DIR. For any other path it does nothing until the path appears. */
MUST_USE int covers_provide(struct covers *covers, const char *path, const void *content,
                            size_t len, struct error *err);

/* Covers again whatever changed in the watched directory `fd`, or anywhere for -1, which also
 * starts the watching. A change raises SIGRTMIN with that descriptor in si_fd, or SIGIO if there
 * were too many; both must be blocked. */
MUST_USE int covers_refresh(struct covers *covers, int fd, struct error *err);
/* Whether some directory cannot be watched, so that covers_refresh(-1) is needed from time to
 * time. */
bool covers_need_polling(const struct covers *covers);
