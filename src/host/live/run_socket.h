/* Where `bawn approve`, `bawn allow` and `bawn status` find the runs. Each listens on an abstract
 * SOCK_SEQPACKET socket. No sandbox can reach one: abstract names belong to a network namespace,
 * and the relay for listed sockets makes only streams. Other users can, so both ends check the uid.
 *
 * A visitor receives a "hello", each waiting "question" and a "listed", and then gets an "ok" or
 * an "error" for each "answer" or "allow". */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* Returns a non-blocking listener for this process. */
MUST_USE int run_socket_listen(const char *run, struct error *err);
/* Returns the next visitor if it is this user, else -1. */
MUST_USE int run_socket_accept(int listener);

/* A new array of this user's runs, each with "run", "pid", "command", "workspace" and "boundary".
 */
MUST_USE json_t *run_socket_list(struct error *err);
/* Sends a message, and waits for its "ok". */
MUST_USE int run_socket_send(const char *run, const json_t *message, struct error *err);
/* A new array of the questions that wait in this user's runs. Each has "id" as RUN.NUMBER, "host",
 * "port", "command", "workspace" and perhaps "request". */
MUST_USE json_t *run_socket_questions(struct error *err);
MUST_USE int run_socket_answer(const char *id, const char *answer, struct error *err);
