#include "host/boundary/view.h"

#include "host/boundary/staging.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"
#include "lib/mount/overlay.h"
#include "lib/mount/proc.h"
#include "lib/mount/tree.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

enum {
    COVER_POLL_MS = 100,
};

static int enter(const struct launch *launch, uid_t uid, gid_t gid, struct error *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_errno(err, "cannot tie the sandbox to its launcher");
    (void)umask(0);
    if (limits_enter(launch->limits, err) < 0 || namespaces_map_as(0, 0, uid, gid, err) < 0)
        return -1;
    if (mounts_detach(err) < 0)
        return namespaces_explain(err);
    return unshare(CLONE_NEWNET) < 0 ? fail_errno(err, "cannot create a network namespace") : 0;
}

static int provide(const struct provisions *provisions, struct covers *covers, struct error *err)
{
    for_each_string (path, &provisions->hidden) {
        if (covers_hide(covers, *path, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < provisions->file_count; i++) {
        const struct provided_file *file = &provisions->files[i];
        if (covers_provide(covers, file->path, file->content.data, file->content.len, err) < 0)
            return -1;
    }
    return 0;
}

static int make_scratch(struct error *err)
{
    autoclose int dev = tree_copy_writable("/dev");
    if (dev < 0 || tree_make_point(dev, path_below(VIEW_SCRATCH, "/dev"), true) < 0 ||
        mount("bawn", VIEW_SCRATCH, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700") < 0)
        return fail_errno(err, "cannot mount " VIEW_SCRATCH);
    return 0;
}

static void cover_again(void *owner, short happened)
{
    struct supervision *supervision = owner;
    struct signalfd_siginfo infos[32];
    while (happened && read(supervision->hidden_paths.fd, infos, sizeof infos) > 0) {
    }
    struct error err = {0};
    if (covers_refresh(supervision->covers, -1, &err) < 0)
        launch_fail(supervision->launch, &err);
    supervision->hidden_paths.deadline =
        covers_need_polling(supervision->covers) ? now_ms() + COVER_POLL_MS : 0;
}

static int watch_covers(struct supervision *supervision, struct error *err)
{
    sigset_t wanted;
    (void)sigemptyset(&wanted);
    (void)sigaddset(&wanted, SIGIO);
    (void)sigaddset(&wanted, SIGRTMIN);
    int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0)
        return fail_errno(err, "cannot keep hidden files hidden");
    supervision->hidden_paths = (struct watch){signals, POLLIN, 0, cover_again, supervision};
    loop_add(&supervision->loop, &supervision->hidden_paths);
    cover_again(supervision, 0);
    return 0;
}

static int set_up(struct supervision *supervision, struct error *err)
{
    const struct launch *launch = supervision->launch;
    if (overlay_mount_stage(&launch->plan->workspace_stage, err) < 0 ||
        overlay_mount_stage(&launch->plan->home_stage, err) < 0 ||
        supervisor_detach(supervision, err) < 0 || staging_check_plan(launch, err) < 0 ||
        mounts_apply(launch->plan, &supervision->covers, err) < 0 ||
        proc_attach(proc_create(err), err) < 0 || make_scratch(err) < 0 ||
        provisions_receive(launch, &supervision->provisions, err) < 0 ||
        provide(&supervision->provisions, supervision->covers, err) < 0)
        return -1;
    return chdir("/") < 0 ? fail_errno(err, "cannot enter /") : watch_covers(supervision, err);
}

pid_t view_fork(struct supervision *supervision, struct error *err)
{
    const struct launch *launch = supervision->launch;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    supervision->provisions = provisions_begin(launch->policy);
    pid_t child = namespaces_fork(true, err);
    if (child == 0 && (enter(launch, uid, gid, err) < 0 || set_up(supervision, err) < 0))
        launch_fail(launch, err);
    return child;
}
