/* A running sandbox as its launcher holds it: the inside, the gateway, and the messages between. */
#pragma once

#include "base/loop.h"
#include "base/msg.h"
#include "sandbox/gateway.h"
#include "sandbox/launch.h"

struct box {
    /* The caller sets these after box_init(). */
    /* Starts the inside and returns the process whose end is the sandbox's. */
    pid_t (*start_inside)(const struct launch *launch, struct error *err);
    void (*on_event)(void *owner, const json_t *event);
    /* The body of MSG_ASK; reply with box_answer(). */
    void (*on_question)(void *owner, const json_t *question);
    /* The inside can take MSG_PROVIDE_*, and the command has not started. */
    void (*on_prepare)(void *owner);
    /* MSG_CLAIM or MSG_EDIT. */
    void (*on_write)(void *owner, const struct msg *msg);
    void *owner;

    bool ready;           /* the command may start */
    struct error failure; /* why the sandbox failed, if the text is not empty */
    struct strv provided; /* the changes that the gateway made to the environment */

    struct loop *loop;
    const struct policy *policy; /* the one in force */
    const struct limits *limits;
    pid_t inside;
    struct gateway_process gateway;
    struct watch from_inside;
    struct watch from_gateway;
    struct watch first_stream;
};

/* The box must not move afterwards. */
void box_init(struct box *box, struct loop *loop, const struct policy *policy);
/* Takes a launch without its sockets, and starts it. Returns the front's end of the job's channel.
 * Call box_stop() whether or not this succeeds. */
MUST_USE int box_start(struct box *box, struct launch launch, struct error *err);

/* Replaces the network rules. The policy must stay valid until the next call or box_stop(). */
MUST_USE int box_set_policy(struct box *box, const struct policy *policy, struct error *err);
void box_answer(struct box *box, json_int_t id, bool allow);

/* Covers a path with `content`, or hides it if that is NULL. The inside closes its copy of `done`,
 * which may be -1, when that has happened. */
void box_cover(struct box *box, const char *path, const struct buf *content, int done);
/* Takes what the inside has sent, or sends within that time. */
void box_listen(struct box *box, int patience_ms);

/* Ends the inside. The first such error becomes `failure`. */
void box_give_up(struct box *box, const struct error *err);
/* Waits until the guard has finished what is due, and takes the events up to then. */
void box_settle(struct box *box);

/* Ends whatever is left, takes the last events, and waits for both processes. With `orderly`, the
 * command has ended, and the gateway may still deliver what it sent. */
void box_stop(struct box *box, bool orderly);
