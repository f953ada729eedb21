/* One trapped call, from its arguments to its reply. Unlike the rest of bawn, the functions that
 * serve a call return a negative errno, since that is what the caller gets. */
#pragma once

#include "inside/guard/state.h"
#include "lib/checks/checker.h"
#include "lib/confine/kernel.h"

#include <limits.h>

/* Results that are no errno. */
enum {
    /* The kernel runs the call and reads its arguments anew. Return this only where Landlock
     * refuses whatever else they could have been changed to, or nothing can change what matters. */
    CALL_CONTINUE = -5000,
    CALL_AGAIN = -5001,    /* serve it once more from the start */
    CALL_ANSWERED = -5002, /* the caller has its reply */
};

struct call_path {
    int directory; /* the caller's descriptor, or AT_FDCWD */
    uint64_t address;
    const char *text; /* the guard's copy; NULL if it could not be read */
    int fault;        /* why not */
};

/* A row of calls.def. */
struct handler {
    long (*serve)(struct call *call);
    const char *layout;
    int flags;
};

/* The arguments are sorted as the layout in calls.def says. */
struct call {
    struct guard *guard;
    struct worker *worker;
    uint64_t id;
    int number; /* SYS_... */
    pid_t thread;
    struct call_path paths[2];
    bool by_fd; /* the call has `fd` and no path */
    int fd;
    int flags;
    uint64_t values[4];
    const struct handler *handler;
    int signal; /* to raise in the caller with the reply, or 0 */
    bool only_reads;
    bool locked;
    bool has_end;           /* a real path has been read under the lock */
    bool exclusive;         /* how call_lock() locks */
    struct flock interlock; /* what is held of it; nothing if l_len is 0 */
};

#define CALL(name, when, handler, ...) long handler(struct call *call);
#include "lib/confine/calls.def"
#include "lib/confine/process_calls.def"
#include "lib/confine/view_calls.def"
#undef CALL

void call_serve(struct worker *worker, const struct seccomp_notif *request);

/* The checker's lock, which keeps real paths true. Both may be repeated, and the end of a call
 * unlocks. */
void call_lock(struct call *call);
void call_unlock(struct call *call);

/* Whether the caller still waits. Only then was its thread id its own when the arguments were
 * read, so ask after reading them and before acting on them. */
bool call_is_live(const struct call *call);

/* Asks the checker. Returns true to go ahead; else *result is the handler's. */
MUST_USE bool call_admit(struct call *call, struct file_op *op, long *result);

/* For a handler to return: it is served once more, under the exclusive lock. */
static inline long call_again_exclusive(struct call *call)
{
    call->exclusive = true;
    return CALL_AGAIN;
}

/* The result of a system call that the guard made, as the caller's. */
static inline long call_result(long result)
{
    return result < 0 ? -errno : result;
}
