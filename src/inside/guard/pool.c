#include "inside/guard/pool.h"

#include "inside/guard/call.h"
#include "lib/base/thread.h"
#include "lib/confine/privilege.h"

#include <poll.h>
#include <sched.h>

enum {
    TICK_NS = 2000000,
    MOST_WORKERS = 4096,
    /* A second worker retires after so many calls in a row at whose end another was free. */
    MOST_SPARE_CALLS = 16,
};

static int poll_listener(const struct guard *guard, int timeout)
{
    struct pollfd entry = {.fd = guard->listener, .events = POLLIN};
    return poll(&entry, 1, timeout) > 0 ? entry.revents : 0;
}

static void *work(void *argument);

/* A new worker counts as free from the start, so that the monitor does not add another. */
static int add_worker(struct guard *guard)
{
    guard->pool.workers++;
    guard->pool.receiving++;
    if (thread_start(work, guard) == 0)
        return 0;
    guard->pool.workers--;
    guard->pool.receiving--;
    return -1;
}

static void sleep_until_called(struct pool *pool)
{
    pool->watching = false;
    /* The last free worker may have taken a call while it still saw the monitor awake. */
    if (pool->receiving == 0 && !atomic_exchange(&pool->watching, true))
        return;
    while (sem_wait(&pool->wake) < 0 && errno == EINTR)
        continue;
}

static void *monitor(void *argument)
{
    struct guard *guard = argument;
    struct pool *pool = &guard->pool;
    cpu_set_t usable;
    int cpus = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
    while (!pool->ended) {
        unsigned before = pool->received;
        (void)nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        bool quiet = pool->received == before;
        if (pool->receiving > 0) {
            if (quiet)
                sleep_until_called(pool);
        } else if (quiet ? pool->workers < MOST_WORKERS
                         : pool->workers < cpus && (poll_listener(guard, 0) & POLLIN)) {
            (void)add_worker(guard); /* at a limit on processes, the next tick tries again */
        }
    }
    return NULL;
}

static void wake_monitor(struct guard *guard)
{
    struct pool *pool = &guard->pool;
    if (pool->watching || atomic_exchange(&pool->watching, true))
        return;
    if (pool->has_monitor) {
        (void)sem_post(&pool->wake);
        return;
    }
    pool->has_monitor = true;
    if (thread_start(monitor, guard) < 0) {
        pool->has_monitor = false;
        pool->watching = false;
    }
}

static bool receive(struct guard *guard, union notification *request)
{
    for (;;) {
        *request = (union notification){0};
        if (ioctl(guard->listener, SECCOMP_IOCTL_NOTIF_RECV, request) == 0)
            return true;
        if (errno != ENOENT && errno != EINTR)
            guard_abort(guard, "receive a call");
        if (poll_listener(guard, 0) & POLLHUP) {
            guard->pool.ended = true;
            return false;
        }
    }
}

static void serve_until_spare(struct worker *worker)
{
    struct pool *pool = &worker->guard->pool;
    union notification request;
    for (int spare = 0; receive(worker->guard, &request);) {
        pool->receiving--;
        pool->received++;
        wake_monitor(worker->guard);
        call_serve(worker, &request.call);
        int others = pool->receiving;
        spare = others > 0 ? spare + 1 : 0;
        if (others > 1 || spare > MOST_SPARE_CALLS)
            return;
        pool->receiving++;
    }
}

static void *work(void *argument)
{
    struct worker worker = {.guard = argument, .thread = gettid()};
    if ((!worker.guard->config.view && unshare(CLONE_FS) < 0) || privilege_keep_ptrace(true) < 0)
        guard_abort(worker.guard, "give up its privileges");
    (void)umask(worker.umask);
    /* A reader that takes its descriptor wakes the worker. With the worker in this class the reader
     * keeps its processor, and the worker tidies up at the next call, which saves two switches. */
    if (worker.guard->config.view && sched_getscheduler(0) == SCHED_OTHER)
        (void)sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    serve_until_spare(&worker);
    worker.guard->pool.workers--;
    for_each_in (caller, worker.callers)
        caller_forget(caller);
    if (worker.has_timer)
        (void)timer_delete(worker.timer);
    return NULL;
}

int pool_start(struct guard *guard)
{
    struct seccomp_notif_sizes sizes;
    if (syscall(SYS_seccomp, SECCOMP_GET_NOTIF_SIZES, 0, &sizes) < 0)
        return -1;
    if (sizes.seccomp_notif > NOTIFICATION_ROOM || sizes.seccomp_notif_resp > NOTIFICATION_ROOM) {
        errno = EOVERFLOW;
        return -1;
    }
    return sem_init(&guard->pool.wake, 0, 0) < 0 ? -1 : add_worker(guard);
}
