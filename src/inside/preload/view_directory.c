/* The guard cannot enter a directory for its caller, so this asks it where the path really is. A
 * directory in /tmp then has two paths, and a program is told the kind that it went there by. */
#include "inside/preload/real_path.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

int chdir(const char *path);
char *getcwd(char *buffer, size_t size);
int posix_spawn_file_actions_init(void *actions);
int posix_spawn_file_actions_addchdir_np(void *actions, const char *path);
int posix_spawn_file_actions_addfchdir_np(void *actions, int fd);
long syscall(long number, ...);
char *__getcwd_chk(char *buffer, size_t size, size_t room) __attribute__((weak));

static const char USUAL[] = "/tmp";
static const char SCRATCH[] = "/bawn-";
static const char NAME[] = "PWD=";

/* The last absolute path that was entered, after NAME; or empty. Only its start matters. */
struct entered {
    char variable[NAME_MAX];
};

static struct entered entered;
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    const void *actions; /* the last that enter a directory */
    struct entered entered;
} spawning;

static void note(struct entered *noted, const char *path)
{
    if (path[0] != '/')
        return;
    size_t len = strnlen(path, sizeof noted->variable - sizeof NAME);
    *noted = (struct entered){"PWD="};
    memcpy(noted->variable + strlen(NAME), path, len);
}

static const char *path_of(const struct entered *noted)
{
    return noted->variable[0] ? noted->variable + strlen(NAME) : NULL;
}

static bool is_within(const char *path, const char *directory)
{
    size_t len = strlen(directory);
    return path && strncmp(path, directory, len) == 0 && (!path[len] || path[len] == '/');
}

static bool is_usual(const char *path)
{
    return is_within(path, USUAL) && strncmp(path + strlen(USUAL), SCRATCH, strlen(SCRATCH)) != 0;
}

int chdir(const char *path)
{
    char room[PATH_MAX];
    int result = (int)syscall(SYS_chdir, really(path, room));
    if (result == 0)
        note(&entered, path);
    return result;
}

int posix_spawn_file_actions_init(void *actions)
{
    __typeof__(posix_spawn_file_actions_init) *begin = of_libc(__func__);
    spawning.actions = actions_enter(actions) ? NULL : spawning.actions;
    return begin(actions);
}

int posix_spawn_file_actions_addchdir_np(void *actions, const char *path)
{
    __typeof__(posix_spawn_file_actions_addchdir_np) *add = of_libc(__func__);
    char room[PATH_MAX];
    const char *real = actions_enter(actions) && path[0] != '/' ? path : really(path, room);
    spawning.actions = actions;
    spawning.entered = entered;
    note(&spawning.entered, path);
    return add ? add(actions, real) : ENOSYS;
}

int posix_spawn_file_actions_addfchdir_np(void *actions, int fd)
{
    __typeof__(posix_spawn_file_actions_addfchdir_np) *add = of_libc(__func__);
    spawning.actions = actions;
    spawning.entered = entered;
    return add ? add(actions, fd) : ENOSYS;
}

int actions_enter(const void *actions)
{
    return actions && actions == spawning.actions;
}

const char *directory_variable(const void *actions, const char *pwd)
{
    const struct entered *noted = actions_enter(actions) ? &spawning.entered : &entered;
    if (!is_within(path_of(noted), USUAL) || is_usual(path_of(noted)) == is_usual(pwd))
        return NULL;
    /* What a child of vfork() has entered is noted for its parent too. */
    char path[PATH_MAX];
    bool is_there =
        noted != &entered || (syscall(SYS_getcwd, path, sizeof path) > 0 && strstr(path, SCRATCH));
    return is_there ? noted->variable : NULL;
}

char *getcwd(char *buffer, size_t size)
{
    char path[PATH_MAX];
    char room[PATH_MAX];
    /* glibc's own finds a path of any length. */
    if (syscall(SYS_getcwd, path, sizeof path) < 0)
        return errno == ENAMETOOLONG && __getcwd_chk ? __getcwd_chk(buffer, size, size) : NULL;
    if (strstr(path, SCRATCH) && is_usual(path_of(&entered) ?: getenv("PWD"))) {
        const char *real = really(USUAL, room);
        if (is_within(path, real) && strlen(real) > strlen(USUAL)) {
            memmove(path + strlen(USUAL), path + strlen(real), strlen(path + strlen(real)) + 1);
            memcpy(path, USUAL, strlen(USUAL));
        }
    }
    size_t len = strlen(path) + 1;
    if (path[0] != '/' || ((buffer || size) && size < len)) {
        errno = path[0] != '/' ? ENOENT : size ? ERANGE : EINVAL;
        return NULL;
    }
    buffer = buffer ? buffer : malloc(size ? size : len);
    return buffer ? memcpy(buffer, path, len) : NULL;
}
