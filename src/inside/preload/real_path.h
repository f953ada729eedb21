/* readlinkat() with this for its directory asks the guard of the landlock boundary where a path
 * really is. It gives the length of the answer, or 0 if the kernel would find the same file. */
#pragma once

#include <stdbool.h>

#define REAL_PATH_QUESTION (-0xba00)

/* With this, it lists the parts of the view: paths with a NUL each, after one of the marks below.
 * The longest that matches counts, and then the last. The root is the empty path. */
#define HOST_TREES_QUESTION (-0xba01)
/* With this for its directory, a call that tells of an absolute path is not trapped. */
#define NO_DIRECTORY (-1)

enum {
    TREE_WRITABLE = 'w', /* the host's own, at its own path */
    TREE_READ_ONLY = 'r',
    TREE_OTHER = '-',
    HOST_TREES_BYTES = 8192,
    LOOKUP_BYTES = 512, /* little, since a signal handler may open a file on a small stack */
};

enum host_lookup {
    HOST_UNSURE, /* the guard must answer */
    HOST_LACKS,  /* errno is ENOENT */
    HOST_HAS,    /* `real`, which has LOOKUP_BYTES, holds its real path */
};

/* What the kernel can tell of a path without the guard. */
__attribute__((visibility("hidden"))) enum host_lookup host_lookup(int at, const char *path,
                                                                   bool follows, char *real);

/* Returns `room`, which has PATH_MAX bytes, or the path itself. errno stays as it is. */
__attribute__((visibility("hidden"))) const char *really(const char *path, char *room);

/* The C library's function of this name, or NULL. */
__attribute__((visibility("hidden"))) void *of_libc(const char *name);

/* Whether these actions of posix_spawn() enter a directory. */
__attribute__((visibility("hidden"))) int actions_enter(const void *actions);

/* NULL, or the "PWD=..." that tells a program that is started with these actions and this PWD which
 * kind of path leads to its directory. Either may be NULL. */
__attribute__((visibility("hidden"))) const char *directory_variable(const void *actions,
                                                                     const char *pwd);
