/* A running sandbox as its launcher holds it: the inside, the gateway, and the messages between. */
#pragma once

#include "host/sandbox/gateway.h"
#include "host/sandbox/launch.h"
#include "lib/base/loop.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/service.h"

struct sandbox {
    /* The caller initialises these, and zeroes the rest. The struct must not move. */
    struct loop *loop;
    const struct policy *policy; /* the one in force */
    void (*on_event)(void *owner, const json_t *event);
    /* The body of MSG_ASK; reply with sandbox_answer(). */
    void (*on_question)(void *owner, const json_t *question);
    /* Any other message that is no failure. Its descriptors are closed afterwards. */
    void (*on_request)(void *owner, const struct msg *msg);
    void *owner;
    struct strv environment; /* the command's; sandbox_stop() frees it */

    bool ready;           /* the command may start */
    struct error failure; /* why the sandbox failed, if the text is not empty */
    struct strv provided; /* the changes that the gateway made to the environment */

    const struct limits *limits;
    pid_t inside;
    int end_signal; /* where no namespace ends with that process, it must live to end the rest */
    struct gateway_process gateway;
    struct watch from_inside;
    struct watch from_gateway;
    struct watch first_stream;
};

/* Takes a launch without its sockets, and starts the inside with a boundary's `start`. Returns the
 * launcher's end of the job's channel. Call sandbox_stop() whether or not this succeeds. */
MUST_USE int sandbox_start(struct sandbox *sandbox, struct launch launch,
                           pid_t (*start)(struct launch *, struct error *), struct error *err);
/* Lets the command start, now or once the gateway has provided what it needs. Cover what it must
 * not see first. */
MUST_USE int sandbox_admit_command(struct sandbox *sandbox, struct error *err);

/* Replaces the network rules. The policy must stay valid until the next call or sandbox_stop(). */
MUST_USE int sandbox_set_policy(struct sandbox *sandbox, const struct policy *policy,
                                struct error *err);
/* A listener on the host's loopback, for a port that is published. */
MUST_USE int sandbox_listen_for(uint16_t port, struct error *err);
void sandbox_answer(struct sandbox *sandbox, json_int_t id, bool allow);

/* Covers a path with `content`, or hides it if that is NULL. The inside closes its copy of `done`,
 * which may be -1, when that has happened. */
void sandbox_cover(struct sandbox *sandbox, const char *path, const struct buf *content, int done);
/* Takes what the inside has sent, or sends within that time. */
void sandbox_listen(struct sandbox *sandbox, int patience_ms);

/* Takes the gateway's messages until the command may start. False if it never will. */
bool sandbox_await_ready(struct sandbox *sandbox);
/* Ends the inside. The first such error becomes `failure`. */
void sandbox_give_up(struct sandbox *sandbox, const struct error *err);
/* Waits until the guard has finished what is due, and takes the events up to then. */
void sandbox_settle(struct sandbox *sandbox);

/* Ends whatever is left, takes the last events, and waits for both processes. With `orderly`, the
 * command has ended, and the gateway may still deliver what it sent. */
void sandbox_stop(struct sandbox *sandbox, bool orderly);
