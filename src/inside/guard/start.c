/* Init's side of the guard: its shared state, from start to end. */
#include "inside/guard/state.h"
#include "inside/guard/wait.h"
#include "inside/landlock/view.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/checks/checker.h"
#include "lib/checks/undo_notices.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/kernel.h"
#include "lib/confine/landlock.h"
#include "lib/protocol/event.h"
#include "lib/protocol/msg.h"

static char *find_cover(void *view, const char *path)
{
    autospot struct view_spot spot = {0};
    view_locate(view, path, &spot);
    return spot.is_stand_in && spot.is_point ? steal(spot.real) : NULL;
}

int guard_start(const struct guard_config *config, int listener, struct guard **started,
                struct error *err)
{
    autoclose int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    autoclose int own_fds = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (proc < 0 || own_fds < 0)
        return fail_errno(err, "the guard cannot open /proc");
    if (wait_prepare() < 0)
        return fail_errno(err, "the guard cannot set up its signal");
    descriptors_raise_limit(); /* every waiting call and every socket bound inside holds one */
    /* Since Linux 6.6: caller and guard hand one CPU back and forth, which saves wake-ups. */
    (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);

    struct guard *guard = xmalloc(sizeof *guard);
    *guard = (struct guard){
        .config = *config,
        .checker = checker_new(config->policy, config->events, NULL),
        .listener = listener,
        .abi = landlock_abi(),
        .proc = steal_fd(&proc),
        .own_fds = steal_fd(&own_fds),
        .interlock_base = wall_clock_ns(),
        .replay_lock = PTHREAD_MUTEX_INITIALIZER,
        .directory_lock = PTHREAD_MUTEX_INITIALIZER,
        .sockets.lock = PTHREAD_MUTEX_INITIALIZER,
        .ipc_objects.lock = PTHREAD_MUTEX_INITIALIZER,
        .bound.lock = PTHREAD_MUTEX_INITIALIZER,
        .hard_links = {PTHREAD_MUTEX_INITIALIZER, json_object(), false},
    };
    if (config->view)
        checker_find_covers_by(guard->checker, find_cover, config->view);
    *started = guard;
    if (pool_start(guard) < 0)
        return fail_errno(err, "cannot start the guard's thread");
    return 0;
}

void guard_finish(struct guard *guard)
{
    checker_finish(guard->checker);
    /* The next command in a shared sandbox has a summary of its own. */
    for (size_t i = 0; i < REPORTED_SLOTS; i++)
        guard->reported[i] = 0;
}

void guard_widen(struct guard *guard, const struct policy *policy)
{
    checker_widen(guard->checker, policy);
    guard->config.policy = policy;
    hold_lock(&guard->hard_links.lock);
    guard->hard_links.counted = false;
}

void guard_pin(struct guard *guard, const char *path)
{
    checker_pin(guard->checker, path);
}

void guard_clean(struct guard *guard)
{
    ipc_objects_remove(&guard->ipc_objects);
    undo_notices_end(guard->checker);
}

bool guard_is_news(struct guard *guard, const char *kind, const char *target)
{
    uint64_t hash = text_digest(text_digest(0, kind), target);
    return atomic_exchange(&guard->reported[hash % REPORTED_SLOTS], hash) != hash;
}

void guard_report(struct guard *guard, const char *kind, const char *target,
                  const struct verdict *verdict)
{
    if (!guard_is_news(guard, kind, target))
        return;
    json_t *event = event_verdict(kind, target, verdict);
    /* Programs look for many files that are not there outside either. */
    if (target[0] == '/' && access(target, F_OK) < 0 && !strchr(event_text(event, "target"), '\\'))
        (void)json_object_set_new(event, UNSEEN_FIELD, json_true());
    event_send(guard->config.events, event);
}

bool guard_owns_thread(const struct guard *guard, pid_t thread)
{
    autofree char *path = xasprintf("self/task/%d", thread);
    struct stat status;
    return fstatat(guard->proc, path, &status, 0) == 0 || errno != ENOENT;
}

void guard_abort(struct guard *guard, const char *action)
{
    struct error err = {0};
    error_set(&err, errno, "the guard cannot %s", action);
    (void)!msg_send(guard->config.events, MSG_FAIL, &err, sizeof err); /* or the status tells */
    if (guard->config.before_exit)
        guard->config.before_exit(guard->config.owner);
    _exit(EXIT_BAWN);
}
