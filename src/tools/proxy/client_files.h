/* What the clients of a standalone proxy need and cannot be given by a mount: the CA, the
 * variables that make programs trust it, and the stand-ins for secrets. None of it is a secret. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/msg.h"

#include <stdbool.h>

struct client_file {
    char *name; /* relative */
    struct buf content;
    bool is_masked; /* a copy of a file of the host's, which may hold more than stand-ins */
};

/* Zero-initialise it and set `seen_at`. */
struct client_files {
    const char *seen_at; /* the directory in which clients will have the files */
    struct buf plain, shell;
    struct client_file *items;
    size_t count;
};

/* Takes in a MSG_PROVIDE_*, and ignores other messages. MSG_PROVIDED adds the files "env"
 * (NAME=VALUE lines) and "env.sh" (for a shell). */
void client_files_add(struct client_files *files, const struct msg *msg);
/* `directory` is a real path. */
MUST_USE int client_files_write(const struct client_files *files, const char *directory,
                                struct error *err);
void client_files_free(struct client_files *files);
