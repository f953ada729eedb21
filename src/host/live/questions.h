/* The connections and requests that wait for an answer, and the answers that last. */
#pragma once

#include "host/live/channel.h"
#include "host/sandbox/sandbox.h"

enum {
    /* The gateway itself gives up after this long. */
    LONGEST_ASK_MS = 120000,
};

struct questions {
    struct sandbox *sandbox;
    struct channel *control;
    uint64_t timeout_ms;
    int64_t alerted_at;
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

/* `control` is sent each "question" and "settled". While nobody reads it, the user is alerted
 * instead. A timeout of 0 is the longest. The struct must not move afterwards. */
void questions_open(struct questions *questions, struct sandbox *sandbox, struct channel *control,
                    uint64_t timeout_ms);
/* Takes the body of MSG_ASK. Returns false if it is to be refused without asking. */
bool questions_add(struct questions *questions, const json_t *asked);
/* Takes {id, answer}, where the answer is once, run, always or no. After a failure the question
 * still waits. */
MUST_USE int questions_answer(struct questions *questions, const json_t *message,
                              struct error *err);
void questions_close(struct questions *questions, struct buf *summary);
