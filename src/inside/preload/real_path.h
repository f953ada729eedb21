/* readlinkat() with this for its directory asks the guard of the landlock boundary where a path
 * really is. It gives the length of the answer, or 0 if the kernel would find the same file. */
#pragma once

#define REAL_PATH_QUESTION (-0xba00)

/* With this, it gives 0 if the path exists and has no link in it, and fails with ENOENT if a name
 * is missing before any link. Any other result tells nothing. */
#define NO_LINKS_QUESTION (-0xba01)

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
