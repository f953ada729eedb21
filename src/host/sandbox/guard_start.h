/* The descriptors and the file with which the guard is started. */
#pragma once

#include "host/sandbox/launch.h"

/* What the first process inherits. Zero-initialise it. */
struct inherited {
    int *list;
    size_t count;
    size_t borrowed; /* those from here on are the launch's; 0 until there are such */
};

/* Takes `fd`, and returns it. */
int inherited_add(struct inherited *inherited, int fd);

void inherited_free(struct inherited *inherited);

#define autoinherited __attribute__((cleanup(inherited_free)))

/* Adds all that the guard inherits, the launch's sockets last. Returns the file with its start. */
MUST_USE int guard_start_prepare(const struct launch *launch, int orders,
                                 struct inherited *inherited, struct error *err);

/* For the launcher's child: takes the limits, blocks every signal, and closes what is not listed.
 */
MUST_USE int guard_start_enter(const struct launch *launch, const struct inherited *inherited,
                               struct error *err);

/* Runs a program of libexec/bawn with no variables, and the number of `file` as its argument. */
MUST_USE int guard_start_exec(const char *program, int file, struct error *err);

/* Whether connections are steered by nftables, for lack of a guard. */
bool guard_start_redirects(const struct policy *policy);
