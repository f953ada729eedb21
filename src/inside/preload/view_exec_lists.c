/* The C library's own would not come by view_programs.c. */
#include <stdarg.h>
#include <stdbool.h>
#include <unistd.h>

typedef int executer(const char *path, char *const *argv, char *const *envp);

static int execute_list(executer *execute, const char *path, const char *first, va_list rest,
                        bool has_envp)
{
    va_list counted;
    size_t count = 0;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    const char **argv = __builtin_alloca((count + 1) * sizeof *argv);
    argv[0] = first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, const char *);
    return execute(path, (char *const *)argv, has_envp ? va_arg(rest, char *const *) : environ);
}

#define LISTED(name, execute, has_envp)                                                            \
    int name(const char *path, const char *first, ...)                                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = execute_list(execute, path, first, rest, has_envp);                           \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

/* NOLINTBEGIN(readability-inconsistent-*): glibc's names are reserved ones */
LISTED(execl, execve, false)
LISTED(execle, execve, true)
LISTED(execlp, execvpe, false)
/* NOLINTEND(readability-inconsistent-*) */
