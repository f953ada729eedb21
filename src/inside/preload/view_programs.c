/* The guard cannot run a program for its caller, so these ask it where the program really is, and
 * a script's interpreter too. The exec functions may be called after vfork(), and allocate nothing.
 */
#include "inside/preload/real_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

extern char **environ;
long syscall(long number, ...);
int open(const char *path, int flags, ...);
int access(const char *path, int mode);

int posix_spawnp(int *child, const char *name, const void *actions, const void *attributes,
                 char *const *argv, char *const *envp);

int execve(const char *path, char *const *argv, char *const *envp);
int execv(const char *path, char *const *argv);
int execvpe(const char *name, char *const *argv, char *const *envp);
int execvp(const char *name, char *const *argv);
int posix_spawn(int *child, const char *path, const void *actions, const void *attributes,
                char *const *argv, char *const *envp);

enum {
    MAY_RUN = 1,      /* X_OK */
    LINE_BYTES = 256, /* as in the kernel */
};

struct start {
    int *child; /* NULL to replace this program */
    const void *actions;
    const void *attributes;
    char *const *envp;
};

/* A program for a glibc before 2.34 has dlsym() only if it asked for libdl, and a small image may
 * lack that file. */
#pragma weak dlsym
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
void *_dl_sym(void *library, const char *name, void *caller) __attribute__((weak));

static __typeof__(posix_spawn) *spawn_of_libc(void)
{
    return dlsym ? dlsym(RTLD_NEXT, "posix_spawn")
                 : _dl_sym(RTLD_NEXT, "posix_spawn", spawn_of_libc);
}

/* Returns an errno or 0. */
static int run(const struct start *start, const char *real, char *const *argv)
{
    if (start->child)
        return spawn_of_libc()(start->child, real, start->actions, start->attributes, argv,
                               start->envp);
    (void)syscall(SYS_execve, real, argv, start->envp);
    return errno;
}

/* `option` may be empty. */
static int interpret(const struct start *start, const char *interpreter, const char *option,
                     const char *script, char *const *argv)
{
    char room[PATH_MAX];
    size_t count = 0;
    while (argv && argv[count])
        count++;
    const char **words = __builtin_alloca((count + 4) * sizeof *words);
    const char **next = words;
    *next++ = interpreter;
    if (*option)
        *next++ = option;
    *next++ = script;
    for (size_t i = 1; i < count; i++)
        *next++ = argv[i];
    *next = NULL;
    return run(start, really(interpreter, room), (char *const *)words);
}

static int run_or_interpret(const struct start *start, const char *path, const char *real,
                            char *const *argv)
{
    int code = run(start, real, argv);
    char line[LINE_BYTES] = "";
    bool may_be_script = (code == ENOENT || code == EACCES) && access(path, MAY_RUN) == 0;
    int fd = may_be_script ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return code;
    (void)syscall(SYS_read, fd, line, sizeof line - 1);
    (void)syscall(SYS_close, fd);
    if (line[0] != '#' || line[1] != '!')
        return code;
    char *end = line + strcspn(line, "\n");
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = '\0';
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    char *option = interpreter + strcspn(interpreter, " \t");
    if (*option)
        *option++ = '\0';
    return interpreter[0] == '/'
               ? interpret(start, interpreter, option + strspn(option, " \t"), path, argv)
               : code;
}

/* A relative path may be meant for a directory that the actions enter. */
static int run_path(const struct start *start, const char *path, char *const *argv)
{
    char room[PATH_MAX];
    return start->actions && path[0] != '/'
               ? run(start, path, argv)
               : run_or_interpret(start, path, really(path, room), argv);
}

int execve(const char *path, char *const *argv, char *const *envp)
{
    errno = run_path(&(struct start){.envp = envp}, path, argv);
    return -1;
}

int execv(const char *path, char *const *argv)
{
    return execve(path, argv, environ);
}

static int run_found(const struct start *start, const char *path, char *const *argv)
{
    int code = run_path(start, path, argv);
    return code == ENOEXEC && !start->child ? interpret(start, "/bin/sh", "", path, argv) : code;
}

static int search(const struct start *start, const char *name, char *const *argv)
{
    if (!*name || strchr(name, '/'))
        return run_found(start, name, argv);
    int failure = ENOENT;
    for (const char *entry = getenv("PATH") ?: "/bin:/usr/bin";; entry++) {
        char path[PATH_MAX];
        size_t len = strcspn(entry, ":");
        int code = ENOENT;
        if (len + strlen(name) + 2 <= sizeof path) {
            memcpy(path, entry, len);
            path[len] = '/';
            memcpy(path + len + (len > 0), name, strlen(name) + 1);
            code =
                path[0] == '/' && access(path, MAY_RUN) < 0 ? errno : run_found(start, path, argv);
        }
        if (code != ENOENT && code != ENOTDIR && code != EACCES && code != ESTALE &&
            code != ENODEV && code != ETIMEDOUT)
            return code;
        failure = code == EACCES ? code : failure;
        entry += len;
        if (!*entry)
            return failure;
    }
}

int execvpe(const char *name, char *const *argv, char *const *envp)
{
    errno = search(&(struct start){.envp = envp}, name, argv);
    return -1;
}

int execvp(const char *name, char *const *argv)
{
    return execvpe(name, argv, environ);
}

int posix_spawn(int *child, const char *path, const void *actions, const void *attributes,
                char *const *argv, char *const *envp)
{
    return run_path(&(struct start){child ?: &(int){0}, actions, attributes, envp}, path, argv);
}

int posix_spawnp(int *child, const char *name, const void *actions, const void *attributes,
                 char *const *argv, char *const *envp)
{
    return search(&(struct start){child ?: &(int){0}, actions, attributes, envp}, name, argv);
}
