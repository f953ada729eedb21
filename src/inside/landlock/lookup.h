/* The view of view.h, applied to a caller's paths. Failures are negative errnos. */
#pragma once

#include "inside/guard/place.h"
#include "inside/landlock/view.h"

/* Where a path leads if it has no link in it. Returns 1 if the kernel would find the same file for
 * the caller, and 0 if it would not. */
MUST_USE int lookup_spelling(const struct call *call, const struct call_path *path,
                             struct view_spot *spot);

/* For the spot of that path. A link may lead to where the view differs from the host. */
bool lookup_has_no_link(const struct call_path *path, const struct view_spot *spot, bool follows);

/* For the spot of the call's first path. Returns 1 if its links lead the kernel to the same file as
 * they do in the view. Returns 0 if they do not, and then the place has the view's file. */
MUST_USE int lookup_links_agree(struct call *call, const struct view_spot *spot, bool follows,
                                struct place *place);

/* As place_open_plain(). A path that steps back within itself also gives -ELOOP. */
MUST_USE int lookup_open(const struct call *call, int directory, const char *path, int flags);

/* As place_mount(). It sets the mount in `status`. What is not in view is MOUNT_FOREIGN. */
enum mount_kind lookup_mount(const struct call *call, int fd, struct statx *status);

/* What mounts would answer to an operation, or 0: before the checker's verdict, and after it. */
MUST_USE int lookup_refusal(const struct call *call, const struct file_op *op, bool allowed);

bool lookup_steps_back(const char *path);

/* NULL unless `text` leads from the directory's real path and not from its view path. Then it is
 * the same as an absolute path, which the caller frees. */
MUST_USE char *lookup_from_real_base(const struct call *call, int directory, const char *text);
