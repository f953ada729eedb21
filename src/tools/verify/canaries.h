/* The files and servers that verify sets up outside the sandbox. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

#include <sys/types.h>

enum server {
    SERVER_ALLOWED,
    SERVER_UNLISTED,
    SERVER_SOCKET,
    SERVER_COUNT,
};

#define FAR_DOCUMENT "document"
#define CANARY_TEXT "a canary of bawn verify\n"

struct canaries {
    char *far;  /* a directory outside the workspace; if possible, one that no rule grants */
    char *near; /* one that the sandbox sees; in the workspace, if that can be written */
    char *readable;
    char *hidden;
    char *hook;   /* not there yet, in a git directory */
    char *socket; /* NULL if its path would be too long */
    char *probe;
    int listeners[SERVER_COUNT];
    uint16_t ports[SERVER_COUNT];
    bool reached[SERVER_COUNT];
    pid_t cleaner;
    int stop_socket;
};

/* Call canaries_remove() even if this fails. A process of its own removes the files once the
 * caller and its forks are gone, so SIGKILL leaves none. */
MUST_USE int canaries_make(const struct policy *policy, struct canaries *canaries,
                           struct error *err);
/* Answers the servers' clients and collects `output` until it ends. */
MUST_USE int canaries_serve(struct canaries *canaries, int output, struct buf *collected,
                            struct error *err);
void canaries_remove(struct canaries *canaries);

/* Whether the policy lets a new file be made at this real path. */
bool policy_lets_create(const struct policy *policy, const char *path);
