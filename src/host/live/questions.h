/* The connections and requests that wait for an answer, and the answers that last. */
#pragma once

#include "host/sandbox/sandbox.h"

enum {
    /* The gateway itself gives up after this long. */
    LONGEST_ASK_MS = 120000,
};

struct questions {
    /* The caller sets these before questions_open(). */
    void (*announce)(void *owner, const json_t *message); /* a "question" or a "settled" */
    void *owner;
    uint64_t timeout_ms;

    struct sandbox *sandbox;
    struct question {
        json_t *message;
        char *subject; /* HOST:PORT, then the request if there is one */
        int64_t deadline;
    } * waiting; /* oldest first */
    size_t count;
    struct strv approved; /* subjects */
    size_t unanswered;
    struct watch timer;
};

/* The struct must not move afterwards. */
void questions_open(struct questions *questions, struct sandbox *sandbox);
/* Takes the body of MSG_ASK. Returns false if it is to be refused without asking. */
bool questions_add(struct questions *questions, const json_t *asked);
/* Takes {id, answer}, where the answer is once, run, always or no. After a failure the question
 * still waits. */
MUST_USE int questions_answer(struct questions *questions, const json_t *message,
                              struct error *err);
void questions_close(struct questions *questions, struct buf *summary);
