/* What counts as a credential or a way out, whatever the settings say. */
#pragma once

#include "lib/policy/policy.h"

/* Whether the rules of partial_hide_secrets() remove the variable for being a secret. `value` may
 * be NULL. */
bool hazards_is_secret(const struct policy *hazards, const char *name, const char *value);

/* Adds the usual sockets of container engines and hypervisors, whose clients are as good as root.
 */
void hazards_engine_sockets(const char *home, struct strv *paths);
/* Whether a path ends in the name of such a socket. */
bool hazards_is_engine_socket(const char *path);

/* Adds the directories of $PATH, and those that a login usually puts there. */
void hazards_program_directories(const char *home, struct strv *paths);
