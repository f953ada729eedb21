#include "lib/mount/proc.h"

#include "lib/base/mem.h"
#include "lib/mount/tree.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int proc_create(struct error *err)
{
    autoclose int context = (int)syscall(SYS_fsopen, "proc", FSOPEN_CLOEXEC);
    int proc =
        context < 0 ||
                syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", "proc", 0) < 0 ||
                syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
            ? -1
            : (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
                           MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    if (proc >= 0)
        return proc;
    error_set(err, errno, "cannot mount a new /proc");
    return fail_with_fix(err, "a container that masks parts of /proc forbids this: start it "
                              "with --security-opt systempaths=unconfined");
}

int proc_attach(int proc, struct error *err)
{
    autoclose int taken = proc;
    if (taken < 0)
        return -1;
    return tree_attach(taken, "/proc") < 0 ? fail_errno(err, "cannot mount a new /proc") : 0;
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
