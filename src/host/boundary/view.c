#include "host/boundary/view.h"

#include "host/boundary/staging.h"
#include "host/boundary/supervisor.h"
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

static int become_root(uid_t uid, gid_t gid, struct error *err)
{
    if (namespaces_map_as(0, 0, uid, gid, err) < 0)
        return -1;
    if (mounts_detach(err) < 0)
        return namespaces_explain(err);
    return unshare(CLONE_NEWNET) < 0 ? fail_errno(err, "cannot create a network namespace") : 0;
}

static int provide(struct view *view, struct error *err)
{
    const struct provisions *provisions = &view->provisions;
    for_each_string (path, &provisions->hidden) {
        if (covers_hide(view->covers, *path, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < provisions->file_count; i++) {
        const struct provided_file *file = &provisions->files[i];
        if (covers_provide(view->covers, file->path, file->content.data, file->content.len, err) <
            0)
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
    struct view *view = owner;
    struct signalfd_siginfo infos[32];
    while (happened && read(view->changes.fd, infos, sizeof infos) > 0) {
    }
    struct error err = {0};
    if (covers_refresh(view->covers, -1, &err) < 0)
        supervisor_fail(view->launch, &err);
    view->changes.deadline = covers_need_polling(view->covers) ? now_ms() + COVER_POLL_MS : 0;
}

static int watch_covers(struct view *view, struct error *err)
{
    sigset_t wanted;
    (void)sigemptyset(&wanted);
    (void)sigaddset(&wanted, SIGIO);
    (void)sigaddset(&wanted, SIGRTMIN);
    int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0)
        return fail_errno(err, "cannot keep hidden files hidden");
    view->changes = (struct watch){signals, POLLIN, 0, cover_again, view};
    loop_add(&view->loop, &view->changes);
    cover_again(view, 0);
    return 0;
}

static int set_up(struct view *view, const int *kept, size_t count, struct error *err)
{
    const struct launch *launch = view->launch;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_errno(err, "cannot tie the sandbox to its launcher");
    (void)umask(0);
    if (limits_enter(launch->limits, 0, err) < 0 || become_root(view->uid, view->gid, err) < 0 ||
        overlay_mount_stage(&launch->plan->workspace_stage, err) < 0 ||
        overlay_mount_stage(&launch->plan->home_stage, err) < 0 ||
        supervisor_detach(launch, kept, count, err) < 0 || staging_check_plan(launch, err) < 0 ||
        mounts_apply(launch->plan, &view->covers, err) < 0 ||
        proc_attach(proc_create(err), err) < 0 || make_scratch(err) < 0 ||
        provisions_receive(launch, &view->provisions, err) < 0 || provide(view, err) < 0)
        return -1;
    return chdir("/") < 0 ? fail_errno(err, "cannot enter /") : watch_covers(view, err);
}

pid_t view_fork(const struct launch *launch, const int *kept, size_t count, struct view *view,
                struct error *err)
{
    *view = (struct view){.launch = launch, .uid = geteuid(), .gid = getegid()};
    provisions_begin(launch, &view->provisions);
    pid_t child = namespaces_fork(true, err);
    if (child != 0)
        provisions_free(&view->provisions);
    else if (set_up(view, kept, count, err) < 0)
        supervisor_fail(launch, err);
    return child;
}
