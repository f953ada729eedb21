/* The process that reads and writes the user's real sign-in file for the confined gateway. It does
 * nothing else, and ends when its socket closes. A request is a JSON object whose "do" is one of:
 *
 *     "read"    answers with the "file", unless that is as it was at the last answer
 *     "lock"    the same, having taken the agent's lock for renewals; or answers "busy"
 *     "store"   puts the members of the token server's "reply" in the file, and answers with that;
 *               with "failure" too if it could not be written
 *     "unlock"
 */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

/* `how` is the agent's "signIn" and `directory` the user's. Returns the socket. */
MUST_USE int sign_in_file_start(const json_t *how, const char *directory, struct error *err);
