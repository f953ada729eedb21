/* Resolves a caller's path as the kernel would for that caller, to descriptors and a real path.
 * Resolving takes the call's lock. Failures are negative errnos. */
#pragma once

#include "inside/guard/call.h"

#include <sys/stat.h>

/* Initialise it with PLACE_INIT. */
struct place {
    int directory; /* the parent; -1 for what was reached through a descriptor */
    char *name;    /* the last component; "/" for the root */
    bool slash;    /* the name had a slash after it */
    int object;    /* -1 if it does not exist, or was not looked for */
    /* The rest describes the object if there is one. Otherwise `path` is that of the name, and
     * `status` and `mount` are the parent's. */
    char *path;
    struct statx status;
    enum mount_kind mount;
    bool nameless;      /* unlinked, or something like a pipe that never had a name */
    bool lost_name;     /* `path` no longer leads to it, but another name does */
    bool held_open;     /* reached as /proc/self/fd/N, which is open for writing */
    bool held_readable; /* the same, for reading */
    bool is_open;       /* `object` is the caller's own open file, and not only a path */
    bool by_process;    /* the way led through a link in /proc */
    int links;          /* how many were followed on the way */
};

#define PLACE_INIT ((struct place){.directory = -1, .object = -1})
void place_free(struct place *place);
#define autoplace __attribute__((cleanup(place_free)))

/* For calls that make or remove a name: stops at the parent. */
MUST_USE int place_of_name(struct call *call, const struct call_path *path, struct place *place);
/* The same for a path that the kernel will resolve again, from a directory of the guard's. Until
 * the call unlocks, no sandbox can change where it leads, unless the place is `by_process`. */
MUST_USE int place_of_spelling(struct call *call, int start, const char *text, struct place *place);
/* Also finds the object, through links if `follow`. A missing last component is no error. */
MUST_USE int place_of_path(struct call *call, const struct call_path *path, bool follow,
                           struct place *place);
/* The existing object of a call: its descriptor or its first path, under AT_EMPTY_PATH and
 * AT_SYMLINK_NOFOLLOW. */
MUST_USE int place_of_object(struct call *call, int at_flags, struct place *place);

/* Whether the name is ".", ".." or the root, which no call can make or remove. */
bool place_is_dots(const struct place *place);
struct file_place place_end(const struct place *place);
/* call_admit() for an operation that changes the place's object, if it has one. That may be
 * replaced by a copy: see hard_links.h. */
MUST_USE bool place_admit(struct call *call, struct place *place, struct file_op op, long *result);

/* The name of a descriptor in guard->own_fds. Use it as place_fd_name(fd).text. */
struct fd_name {
    char text[16];
};
struct fd_name place_fd_name(int fd);

/* An O_PATH descriptor; -ELOOP if a symbolic link is on the way. */
MUST_USE int place_open_plain(int directory, const char *path, int flags);
/* Opens a descriptor of the guard's anew. The flags that concern its name are ignored. */
MUST_USE int place_reopen(const struct call *call, int fd, int flags);
MUST_USE int place_status(int fd, struct statx *status);
/* The kernel's name for a descriptor of the guard's. The caller frees *path. */
MUST_USE int place_kernel_path(const struct call *call, int fd, char **path);

/* What the kernel adds to a name that is gone. */
#define DELETED_SUFFIX " (deleted)"

/* These three see the mounts, or on the landlock boundary the table that stands for them. */
MUST_USE int place_real_path(const struct call *call, int fd, char **path);
MUST_USE int place_open(const struct call *call, int directory, const char *path, int flags);
enum mount_kind place_mount(const struct call *call, int fd, struct statx *status,
                            const char *path);
