/* What the clients of a standalone proxy need and cannot be given by a mount: the CA, the
 * variables that make programs trust it, and the stand-ins for secrets. None of it is a secret. */
#pragma once

#include "base/error.h"
#include "base/msg.h"

#include <stdbool.h>

struct handout_file {
    char *name; /* relative */
    struct buf content;
    bool is_masked; /* a copy of a file of the host's, which may hold more than stand-ins */
};

/* Zero-initialise it and set `seen_at`. */
struct handout {
    const char *seen_at; /* the directory in which clients will have the files */
    struct buf plain, shell;
    struct handout_file *files;
    size_t count;
};

/* Takes in a MSG_PROVIDE_*, and ignores other messages. */
void handout_add(struct handout *handout, const struct msg *msg);
/* Adds the files "env" (NAME=VALUE lines) and "env.sh" (for a shell). */
void handout_finish(struct handout *handout);
/* `directory` is a real path. */
MUST_USE int handout_write(const struct handout *handout, const char *directory, struct error *err);
void handout_free(struct handout *handout);
