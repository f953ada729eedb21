#include "inside/guard/wait.h"

#include "lib/base/io.h"
#include "lib/confine/kernel.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LOOK_EVERY_NS = 25000000,
};

static void only_interrupt(int number)
{
    (void)number;
}

static void mask_signal(int how)
{
    sigset_t set;
    (void)sigemptyset(&set);
    (void)sigaddset(&set, SIGRTMAX);
    (void)pthread_sigmask(how, &set, NULL);
}

int wait_prepare(void)
{
    mask_signal(SIG_BLOCK);
    return sigaction(SIGRTMAX, &(struct sigaction){.sa_handler = only_interrupt}, NULL);
}

/* Without a timer the operation still works; it just cannot be interrupted. */
static void set_timer(struct worker *worker, long period)
{
    if (!worker->has_timer) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX};
        event._sigev_un._tid = gettid();
        worker->has_timer = timer_create(CLOCK_MONOTONIC, &event, &worker->timer) == 0;
    }
    struct itimerspec setting = {.it_interval.tv_nsec = period, .it_value.tv_nsec = period};
    if (worker->has_timer)
        (void)timer_settime(worker->timer, 0, &setting, NULL);
    mask_signal(period ? SIG_UNBLOCK : SIG_BLOCK);
}

/* 0 to go on waiting. *seen holds the process's signals that were pending at the last look. */
static long interruption(const struct call *call, uint64_t *seen)
{
    struct caller_status status;
    if (caller_status(call, &status) < 0 || !call_is_live(call))
        return -ESRCH;
    /* Only a thread that is sure to handle a signal may get ERESTARTSYS; any other would see it. */
    if (status.own_signals || (status.shared_signals && status.threads == 1))
        return -KERNEL_ERESTARTSYS;
    /* No other thread took it, so the kernel chose one that waits for the guard. */
    bool unclaimed = status.shared_signals & *seen;
    *seen = status.shared_signals;
    return unclaimed ? -EINTR : 0;
}

long wait_for(struct call *call, long (*attempt)(void *), void *argument, int64_t timeout_ms)
{
    call_unlock(call);
    int64_t start = now_ms();
    uint64_t seen = 0;
    set_timer(call->worker, LOOK_EVERY_NS);
    long result = attempt(argument);
    while (result == -EINTR) {
        result = interruption(call, &seen);
        if (result == 0 && timeout_ms > 0 && now_ms() - start >= timeout_ms)
            result = -EAGAIN;
        if (result < 0)
            break;
        result = attempt(argument);
    }
    set_timer(call->worker, 0);
    return result;
}

long wait_for_socket(struct call *call, int socket, long (*attempt)(void *), void *argument)
{
    call_unlock(call);
    if (!call_is_live(call))
        return -ESRCH;
    if ((call->flags & MSG_DONTWAIT) || (fcntl(socket, F_GETFL) & O_NONBLOCK))
        return attempt(argument);
    struct timeval limit = {0};
    (void)getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof limit});
    return wait_for(call, attempt, argument, limit.tv_sec * 1000 + (limit.tv_usec + 999) / 1000);
}
