/* The guard cannot enter a directory for its caller, so this asks it where the path really is. A
 * directory in /tmp then has two paths, and a program is told the kind that it went there by. */
#include "inside/preload/real_path.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, ...);
int chdir(const char *path);
char *getcwd(char *buffer, size_t size);
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
char *__getcwd_chk(char *buffer, size_t size, size_t room) __attribute__((weak));

static const char USUAL[] = "/tmp";
static const char SCRATCH[] = "/bawn-";

static enum {
    AS_PWD_SAYS,
    BY_USUAL_PATH,
    BY_OTHER_PATH
} entered;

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
    if (result == 0 && path[0] == '/')
        entered = is_usual(path) ? BY_USUAL_PATH : BY_OTHER_PATH;
    return result;
}

char *getcwd(char *buffer, size_t size)
{
    char path[PATH_MAX];
    char room[PATH_MAX];
    /* glibc's own finds a path of any length. */
    if (syscall(SYS_getcwd, path, sizeof path) < 0)
        return errno == ENAMETOOLONG && __getcwd_chk ? __getcwd_chk(buffer, size, size) : NULL;
    if (strstr(path, SCRATCH) && (entered ? entered == BY_USUAL_PATH : is_usual(getenv("PWD")))) {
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
