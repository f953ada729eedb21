/* The guard cannot run a program for its caller, so these ask it where the program really is, and
 * a script's interpreter too. The exec functions may be called after vfork(), and allocate nothing.
 */
#include "inside/preload/real_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

extern char **environ;
long syscall(long number, ...);
int open(const char *path, int flags, ...);
int access(const char *path, int mode);
int posix_spawn(int *child, const char *path, const void *actions, const void *attributes,
                char *const *argv, char *const *envp);
__typeof__(posix_spawn) posix_spawnp;
int execve(const char *path, char *const *argv, char *const *envp);
int execv(const char *path, char *const *argv);
int execvpe(const char *name, char *const *argv, char *const *envp);
int execvp(const char *name, char *const *argv);

enum {
    MAY_RUN = 1,      /* X_OK */
    LINE_BYTES = 256, /* both as in the kernel */
    MOST_INTERPRETERS = 5,
    NO_SCRIPT = -1, /* in place of an errno */
};

struct start {
    int *child; /* NULL to replace this program */
    const void *actions;
    const void *attributes;
    char *const *envp;
    int depth;
};

/* A program for a glibc before 2.34 has dlsym() only if it asked for libdl, and a small image may
 * lack that file. */
#pragma weak dlsym
void *_dl_sym(void *library, const char *name, void *caller) __attribute__((weak));

void *of_libc(const char *name)
{
    return dlsym ? dlsym(RTLD_NEXT, name) : _dl_sym(RTLD_NEXT, name, of_libc);
}

static size_t count_of(char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

/* Returns an errno or 0. */
static int run(const struct start *start, const char *real, char *const *argv)
{
    size_t count = count_of(start->envp);
    size_t at = 0;
    while (at < count && strncmp(start->envp[at], "PWD=", strlen("PWD=")) != 0)
        at++;
    const char *variable =
        directory_variable(start->actions, at < count ? start->envp[at] + strlen("PWD=") : NULL);
    const char **changed = variable ? __builtin_alloca((count + 2) * sizeof *changed) : NULL;
    for (size_t i = 0; changed && i < count + 2; i++)
        changed[i] = i == at ? variable : i < count ? start->envp[i] : NULL;
    char *const *envp = changed ? (char *const *)changed : start->envp;
    __typeof__(posix_spawn) *spawn = start->child ? of_libc("posix_spawn") : NULL;
    if (spawn)
        return spawn(start->child, real, start->actions, start->attributes, argv, envp);
    (void)syscall(SYS_execve, real, argv, envp);
    return errno;
}

static int run_or_interpret(const struct start *start, const char *path, char *const *argv);

/* `option` may be empty. */
static int interpret(const struct start *start, const char *interpreter, const char *option,
                     const char *script, char *const *argv)
{
    struct start deeper = *start;
    size_t count = count_of(argv);
    const char **words = __builtin_alloca((count + 4) * sizeof *words);
    const char **next = words;
    *next++ = interpreter;
    if (*option)
        *next++ = option;
    *next++ = script;
    for (size_t i = 1; i < count; i++)
        *next++ = argv[i];
    *next = NULL;
    return ++deeper.depth > MOST_INTERPRETERS
               ? ELOOP
               : run_or_interpret(&deeper, interpreter, (char *const *)words);
}

/* Returns NO_SCRIPT unless the file may be run and names an interpreter. */
static int run_script(const struct start *start, const char *path, char *const *argv)
{
    char line[LINE_BYTES] = "";
    int fd = access(path, MAY_RUN) == 0 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return NO_SCRIPT;
    (void)syscall(SYS_read, fd, line, sizeof line - 1);
    (void)syscall(SYS_close, fd);
    if (line[0] != '#' || line[1] != '!')
        return NO_SCRIPT;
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
               : NO_SCRIPT;
}

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static int run_or_interpret(const struct start *start, const char *path, char *const *argv)
{
    char room[PATH_MAX];
    const char *real = really(path, room);
    /* A script may act on the name of the link by which it is run. */
    bool is_renamed = real != path && strcmp(last_name(real), last_name(path)) != 0;
    int as_script = is_renamed ? run_script(start, path, argv) : NO_SCRIPT;
    if (as_script != NO_SCRIPT)
        return as_script;
    int code = run(start, real, argv);
    /* The kernel may not have found the interpreter. */
    if (code == ENOENT || code == EACCES)
        as_script = run_script(start, path, argv);
    return as_script == NO_SCRIPT ? code : as_script;
}

/* A relative path is meant for the directory that the actions enter. */
static int run_path(const struct start *start, const char *path, char *const *argv)
{
    return actions_enter(start->actions) && path[0] != '/' ? run(start, path, argv)
                                                           : run_or_interpret(start, path, argv);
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
            code = (path[0] == '/' || !actions_enter(start->actions)) && access(path, MAY_RUN) < 0
                       ? errno
                       : run_found(start, path, argv);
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
    return run_path(&(struct start){child ?: &(int){0}, actions, attributes, envp, 0}, path, argv);
}

int posix_spawnp(int *child, const char *name, const void *actions, const void *attributes,
                 char *const *argv, char *const *envp)
{
    return search(&(struct start){child ?: &(int){0}, actions, attributes, envp, 0}, name, argv);
}
