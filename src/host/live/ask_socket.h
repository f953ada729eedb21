/* Where `bawn approve` finds the runs that ask. Each listens on an abstract SOCK_SEQPACKET socket.
 * No sandbox can reach one: abstract names belong to a network namespace, and the relay for listed
 * sockets makes only streams. Other users can, so both ends check the uid.
 *
 * A visitor receives a "hello", each waiting "question" and a "listed", and then gets an "ok" or
 * an "error" for each "answer". */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* Returns a non-blocking listener for this process. */
MUST_USE int ask_socket_listen(struct error *err);
/* Returns the next visitor if it is this user, else -1. */
MUST_USE int ask_socket_accept(int listener);

/* A new array of the questions that wait in this user's runs. Each has "id" as RUN.NUMBER, "host",
 * "port", "command", "workspace" and perhaps "request". */
MUST_USE json_t *ask_socket_questions(struct error *err);
MUST_USE int ask_socket_answer(const char *id, const char *answer, struct error *err);
