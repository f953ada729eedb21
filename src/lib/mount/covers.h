/* Mounts that hide a host path or stand in for its content. The kernel drops such a mount when the
 * host replaces the file, as editors do, so their directories are watched and it is made again. */
#pragma once

#include "lib/base/strv.h"
#include "lib/protocol/msg.h"

#include <stdbool.h>
#include <stddef.h>

struct covers;

/* Takes a descriptor through which /dev can be written: the covers are kept there. When the host
 * replaces a covered file in one of the `delegated` directories, which only init names, the sandbox
 * is paused until the new one is covered, if the kernel has delegations. */
MUST_USE int covers_open(int writable_dev, const struct strv *delegated, bool guarded,
                         struct covers **covers, struct error *err);

/* Names the socket to the guard, which pauses the sandbox. */
void covers_pause_through(struct covers *covers, int guard);

/* A file becomes unreadable and a directory empty, now or whenever the path appears. */
MUST_USE int covers_hide(struct covers *covers, const char *path, struct error *err);
/* The same for a path that was absent a moment ago: covers_refresh() looks again. */
void covers_hide_later(struct covers *covers, const char *path);
/* Takes the path's covers off for good, if it has any. */
void covers_forget(struct covers *covers, const char *path);
/* Hides a directory and returns a descriptor through which to make mount points in it. */
MUST_USE int covers_hide_around(struct covers *covers, const char *path, struct error *err);
/* Shows a read-only file at a path that exists, that lies in a hidden directory, or that is in
 * PROVIDED_DIR. For any other path it does nothing until the path appears. A second call changes
 * the content. A NUL must follow it. */
MUST_USE int covers_provide(struct covers *covers, const char *path, const void *content,
                            size_t len, struct error *err);
/* Acts on a MSG_PROVIDE_FILE or a MSG_PROVIDE_HIDE. */
MUST_USE int covers_obey(struct covers *covers, const struct msg *msg, struct error *err);
/* Sends MSG_COPY_READ for each copy that was read since the last call. */
void covers_report_reads(struct covers *covers, int events);

/* Covers again whatever changed in the watched directory `fd`, or anywhere for -1, which also
 * starts the watching. A change raises SIGRTMIN with that descriptor in si_fd, or SIGIO if there
 * were too many; both must be blocked. */
MUST_USE int covers_refresh(struct covers *covers, int fd, struct error *err);
/* Whether some directory or file cannot be watched now, so that covers_refresh(-1) is needed from
 * time to time. */
bool covers_need_polling(const struct covers *covers);
