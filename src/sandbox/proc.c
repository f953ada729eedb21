#include "sandbox/proc.h"

#include "sandbox/tree.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

int proc_mount(struct error *err)
{
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0) {
        error_set(err, errno, "cannot mount a new /proc");
        return fail_with_fix(err, "a container that masks parts of /proc forbids this: start it "
                                  "with --security-opt systempaths=unconfined");
    }
    return 0;
}

int proc_freeze(struct error *err)
{
    /* Their mode bits let root write to these with no capability at all. */
    static const char *const settings[] = {
        "/proc/sys",  "/proc/sysrq-trigger", "/proc/irq",    "/proc/bus",          "/proc/fs",
        "/proc/acpi", "/proc/scsi",          "/proc/asound", "/proc/dynamic_debug"};
    struct stat status;
    if (stat("/proc/sys", &status) == 0 && status.st_uid != geteuid())
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        if (tree_bind(settings[i], settings[i], MOUNT_ATTR_RDONLY) < 0 && errno != ENOENT)
            return fail_errno(err, "cannot make %s read-only", settings[i]);
    }
    return 0;
}
