#include "inside/vm_init/step.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

int must(long result, const char *action, const char *object)
{
    if (result >= 0)
        return (int)result;
    (void)dprintf(STDERR_FILENO, "cannot %s %s: %s\n", action, object, strerror(errno));
    (void)tcdrain(STDERR_FILENO);
    (void)reboot(RB_AUTOBOOT);
    _exit(EXIT_BAWN);
}

void must_mount(const char *source, const char *target, const char *type, unsigned long flags,
                const char *options)
{
    (void)must(mount(source, target, type, flags, options), "mount", target);
}

void must_set(const char *path, const char *format, ...)
{
    int file = must(open(path, O_WRONLY | O_CLOEXEC), "open", path);
    va_list arguments;
    va_start(arguments, format);
    int written = vdprintf(file, format, arguments);
    va_end(arguments);
    (void)must(written, "write", path);
    (void)close(file);
}
