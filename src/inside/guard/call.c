#include "inside/guard/call.h"

#include "inside/guard/interlock.h"
#include "inside/guard/unseen.h"
#include "inside/landlock/lookup.h"
#include "lib/base/hash.h"
#include "lib/confine/landlock.h"

enum {
    /* Bounds the retries of a call that keeps losing races. */
    MOST_ROUNDS = 100,
};

#define CALL(name, when, handler, ...) [SYS_##name] = {.serve = handler, __VA_ARGS__},
static const struct handler handlers[] = {
#include "lib/confine/calls.def"
#include "lib/confine/process_calls.def"
};
static const struct handler view_handlers[] = {
#include "lib/confine/view_calls.def"
};
#undef CALL

static const struct handler *handler_of(const struct guard *guard, size_t number)
{
    if (guard->config.view && number < ARRAY_LEN(view_handlers) && view_handlers[number].serve)
        return &view_handlers[number];
    return number < ARRAY_LEN(handlers) && handlers[number].serve ? &handlers[number] : NULL;
}

static void decode(struct call *call, const __u64 *arguments, char room[2][PATH_MAX])
{
    const char *layout = call->handler->layout;
    size_t values = 0;
    call->flags = call->handler->flags;
    for (size_t i = 0; layout[i]; i++) {
        size_t which = layout[i] == 'D' || layout[i] == 'P';
        struct call_path *path = &call->paths[which];
        if (layout[i] == 'd' || layout[i] == 'D') {
            path->directory = (int)arguments[i];
        } else if (layout[i] == 'p' || layout[i] == 'P') {
            path->address = arguments[i];
            path->fault = caller_fetch_text(call, path->address, room[which], PATH_MAX);
            path->text = path->fault < 0 ? NULL : room[which];
        } else if (layout[i] == 'f') {
            call->by_fd = true;
            call->fd = (int)arguments[i];
        } else if (layout[i] == 'F') {
            call->flags = (int)arguments[i];
        } else {
            call->values[values++] = arguments[i];
        }
    }
}

static uint64_t fingerprint(const struct call *call, const struct seccomp_data *data)
{
    size_t count = strlen(call->handler->layout);
    uint64_t hash = hash_bytes(HASH_START, &data->nr, sizeof data->nr);
    hash = hash_bytes(hash, data->args, count * sizeof data->args[0]);
    for (size_t i = 0; i < ARRAY_LEN(call->paths); i++)
        if (call->paths[i].text)
            hash = hash_bytes(hash, call->paths[i].text, strlen(call->paths[i].text) + 1);
    return hash;
}

/* Waits while another worker still serves a call that this thread was taken away from. Returns
 * whether the thread is now the one that `serving` names. */
static bool await_turn(struct replay *replay, pid_t thread)
{
    for (;;) {
        pid_t found = 0;
        if (atomic_compare_exchange_strong(&replay->serving, &found, thread))
            return true;
        if (found != thread)
            return false; /* that one may wait for long */
        (void)nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

/* Forgets the thread's kept result, and gives it if it was kept for this call. */
static bool take_kept(const struct call *call, const struct seccomp_data *data,
                      struct replay *replay, long *result)
{
    if (replay->thread != call->thread || !call_is_live(call))
        return false;
    hold_lock(&call->guard->replay_lock);
    if (replay->thread != call->thread)
        return false;
    replay->thread = 0;
    *result = replay->result;
    return replay->fingerprint == fingerprint(call, data);
}

static long run(struct call *call)
{
    checker_settle(call->guard->checker);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        long result = call->handler->serve(call);
        call_unlock(call);
        if (result == -ENOENT && !call->only_reads)
            unseen_explain_write(call);
        if (result != CALL_AGAIN)
            return result;
    }
    return -EAGAIN;
}

/* Whether any signal takes a caller away from a call that the guard has begun. */
static bool is_interruptible(const struct call *call)
{
    return call->guard->abi < LANDLOCK_ABI_REFER;
}

static int reply(const struct call *call, long result)
{
    union notification response = {0};
    response.reply.id = call->id;
    if (result == CALL_CONTINUE)
        response.reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.reply.error = (int)result;
    else
        response.reply.val = result;
    /* The signal is pending when the call returns, as the kernel's would be, unless it would make
     * the caller start again and be signalled again. */
    if (call->signal && !is_interruptible(call) && call_is_live(call))
        (void)syscall(SYS_tkill, call->thread, call->signal);
    int sent = ioctl(call->guard->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    if (call->signal && is_interruptible(call) && sent == 0)
        (void)syscall(SYS_tkill, call->thread, call->signal);
    return sent;
}

void call_serve(struct worker *worker, const struct seccomp_notif *request)
{
    const struct seccomp_data *data = &request->data;
    struct call call = {
        .guard = worker->guard,
        .worker = worker,
        .handler = handler_of(worker->guard, (size_t)data->nr),
        .id = request->id,
        .number = data->nr,
        .thread = (pid_t)request->pid,
        .paths = {{.directory = AT_FDCWD}, {.directory = AT_FDCWD}},
    };
    if (!call.handler) {
        (void)reply(&call, -ENOSYS);
        return;
    }
    char room[2][PATH_MAX];
    decode(&call, data->args, room);
    struct replay *replay = &call.guard->replays[(size_t)call.thread % REPLAY_SLOTS];
    bool has_turn = is_interruptible(&call) && await_turn(replay, call.thread);
    long result = 0;
    if (!take_kept(&call, data, replay, &result))
        result = run(&call);
    if (result != CALL_ANSWERED && reply(&call, result) < 0 && result >= 0) {
        hold_lock(&call.guard->replay_lock);
        replay->thread = call.thread;
        replay->fingerprint = fingerprint(&call, data);
        replay->result = result;
    }
    if (has_turn)
        replay->serving = 0;
}

void call_lock(struct call *call)
{
    if (!call->locked)
        checker_lock(call->guard->checker, call->exclusive);
    call->locked = true;
}

void call_unlock(struct call *call)
{
    interlock_release(call);
    if (call->locked)
        checker_unlock(call->guard->checker);
    call->locked = call->has_end = false;
}

bool call_is_live(const struct call *call)
{
    return ioctl(call->guard->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

bool call_admit(struct call *call, struct file_op *op, long *result)
{
    *result = -ESRCH;
    if (!call_is_live(call))
        return false;
    op->caller = call->thread;
    op->exclusive = call->exclusive;
    int answer = lookup_refusal(call, op, false);
    enum checker_step step =
        answer < 0 ? CHECKER_ANSWERED : checker_admit(call->guard->checker, op, &answer);
    if (step == CHECKER_PROCEED)
        answer = lookup_refusal(call, op, true);
    *result = step == CHECKER_AGAIN ? call_again_exclusive(call) : answer;
    return step == CHECKER_PROCEED && answer == 0;
}
