/* Questions to the user, by way of the launcher (MSG_ASK, MSG_ANSWER). */
#pragma once

#include "gateway/core/conn.h"

typedef void ask_done(void *arg, bool allowed);

/* Asks about the connection's target, or about `request` unless that is NULL: "METHOD URL", and
 * whatever else the user must know. With `only_once` a yes may not outlast this request.
 * Calls `done` once, from the loop and never from this call. No answer in time means no. */
struct ask *ask_start(const struct conn *conn, const char *request, bool only_once, ask_done *done,
                      void *arg);
/* `done` is not called. Takes NULL too. */
void ask_cancel(struct ask *ask);
/* Takes the body of a MSG_ANSWER. */
void ask_answer(struct gateway *gateway, const json_t *answer);
