#include "lib/mount/namespaces.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

static bool setting_is(const char *path, const char *value)
{
    autobuf struct buf content = {0};
    struct error err;
    return read_file(AT_FDCWD, path, 64, &content, &err) == 0 &&
           starts_with(buf_text(&content), value);
}

static bool is_wsl1(void)
{
    struct utsname system;
    return uname(&system) == 0 && strstr(system.release, "-Microsoft");
}

int namespaces_explain(struct error *err)
{
    autofree char *profile = self_path("share/bawn/apparmor/bawn");
    if (getenv("BAWN_SANDBOX"))
        error_set_fix(err, "this is already inside bawn: run the command directly, or start the "
                           "outer sandbox with allowNestedUserNamespaces and --allow-weaker guard");
    else if (is_wsl1())
        error_set_fix(err, "WSL 1 has no user namespaces: run `wsl --set-version DISTRO 2`");
    else if (setting_is("/proc/sys/user/max_user_namespaces", "0\n"))
        error_set_fix(err, "sudo sysctl user.max_user_namespaces=15000");
    else if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        error_set_fix(err, "sudo sysctl kernel.unprivileged_userns_clone=1");
    else if (err->code == ENOSPC)
        error_set_fix(err, "a limit on namespaces was reached: see `sysctl user` and raise it");
    else if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
        error_set_fix(err,
                      "AppArmor restricts user namespaces: install bawn's .deb, or run `sudo "
                      "install -m 644 %s /etc/apparmor.d/bawn && sudo apparmor_parser -r "
                      "/etc/apparmor.d/bawn`",
                      profile);
    else if (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0)
        error_set_fix(err, "this container forbids user namespaces: start it with --security-opt "
                           "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
                           "systempaths=unconfined");
    else
        error_set_fix(err, "bawn needs unprivileged user namespaces, which a chroot, a seccomp "
                           "filter or a security module forbids here: run it outside of that");
    return -1;
}

pid_t namespaces_fork(bool own_pids, struct error *err)
{
    /* The network namespace is the slowest to make, so init makes it beside its other work. */
    long flags =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | (own_pids ? CLONE_NEWPID : 0);
    pid_t child = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (child >= 0)
        return child;
    error_set(err, errno, "cannot create the sandbox's namespaces");
    return err->code == EAGAIN || err->code == ENOMEM ? -1 : namespaces_explain(err);
}

int namespaces_map_as(uid_t inner_uid, gid_t inner_gid, uid_t uid, gid_t gid, struct error *err)
{
    autofree char *users = xasprintf("%u %u 1\n", inner_uid, uid);
    autofree char *groups = xasprintf("%u %u 1\n", inner_gid, gid);
    autoclose int self = open("/proc/self", O_PATH | O_CLOEXEC);
    if (self < 0)
        return fail_errno(err, "bawn needs /proc");
    /* gVisor has no setgroups, and does without. */
    if (write_control(self, "uid_map", users, err) == 0 &&
        (write_control(self, "setgroups", "deny", err) == 0 || err->code == ENOENT) &&
        write_control(self, "gid_map", groups, err) == 0)
        return 0;
    error_prefix(err, "cannot set up the sandbox's user namespace");
    return namespaces_explain(err);
}

int namespaces_map(uid_t uid, gid_t gid, struct error *err)
{
    return namespaces_map_as(uid, gid, uid, gid, err);
}
