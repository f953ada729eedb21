/* The guard cannot run a program for its caller, so these ask it where the program really is, and
 * a script's interpreter too. They may be called after vfork(), and allocate nothing. */
#include "inside/preload/real_path.h"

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
int posix_spawnp(int *child, const char *name, const void *actions, const void *attributes,
                 char *const *argv, char *const *envp);

int execve(const char *path, char *const *argv, char *const *envp);
int execv(const char *path, char *const *argv);
int execvpe(const char *name, char *const *argv, char *const *envp);
int execvp(const char *name, char *const *argv);
int posix_spawn(int *child, const char *path, const void *actions, const void *attributes,
                char *const *argv, char *const *envp);

enum {
    LINE_BYTES = 256, /* as in the kernel */
};

struct start {
    int *child; /* NULL to replace this program */
    const void *actions;
    const void *attributes;
    char *const *envp;
};

/* Returns an errno or 0. */
static int run(const struct start *start, const char *real, char *const *argv)
{
    if (start->child)
        return posix_spawnp(start->child, real, start->actions, start->attributes, argv,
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
    bool may_be_script = (code == ENOENT || code == EACCES) &&
                         syscall(SYS_faccessat, AT_FDCWD, path, 1 /* X_OK */) == 0;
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

int execve(const char *path, char *const *argv, char *const *envp)
{
    char room[PATH_MAX];
    errno = run_or_interpret(&(struct start){.envp = envp}, path, really(path, room), argv);
    return -1;
}

int execv(const char *path, char *const *argv)
{
    return execve(path, argv, environ);
}

static int exec_or_shell(const char *path, char *const *argv, char *const *envp)
{
    (void)execve(path, argv, envp);
    return errno == ENOEXEC ? interpret(&(struct start){.envp = envp}, "/bin/sh", "", path, argv)
                            : errno;
}

int execvpe(const char *name, char *const *argv, char *const *envp)
{
    if (!*name || strchr(name, '/')) {
        errno = exec_or_shell(name, argv, envp);
        return -1;
    }
    int failure = ENOENT;
    for (const char *entry = getenv("PATH") ?: "/bin:/usr/bin";; entry++) {
        char path[PATH_MAX];
        size_t len = strcspn(entry, ":");
        int code = ENOENT;
        if (len + strlen(name) + 2 <= sizeof path) {
            memcpy(path, entry, len);
            path[len] = '/';
            memcpy(path + len + (len > 0), name, strlen(name) + 1);
            code = exec_or_shell(path, argv, envp);
        }
        bool goes_on = code == ENOENT || code == ENOTDIR || code == EACCES || code == ESTALE ||
                       code == ENODEV || code == ETIMEDOUT;
        failure = code == EACCES || !goes_on ? code : failure;
        entry += len;
        if (!goes_on || !*entry)
            break;
    }
    errno = failure;
    return -1;
}

int execvp(const char *name, char *const *argv)
{
    return execvpe(name, argv, environ);
}

/* A relative path may be meant for a directory that the actions enter. */
int posix_spawn(int *child, const char *path, const void *actions, const void *attributes,
                char *const *argv, char *const *envp)
{
    int unwanted = 0;
    const struct start start = {child ? child : &unwanted, actions, attributes, envp};
    char room[PATH_MAX] = "./";
    if (path[0] == '/')
        return run_or_interpret(&start, path, really(path, room), argv);
    if (!strchr(path, '/') && strlen(path) < sizeof room - 2)
        path = (char *)memcpy(room + 2, path, strlen(path) + 1) - 2;
    return run(&start, path, argv);
}
