/* What the launcher does for the inside over a stream of its own, which comes with MSG_SERVICE. */
#pragma once

#include "lib/protocol/msg.h"

enum service {
    SERVICE_UNDO,      /* the guard sends each struct undo_notice */
    SERVICE_SSH_AGENT, /* the ssh agent's protocol */
    /* The client sends words, each ended by a NUL, then any content, and shuts its side down. It
     * gets an exit status in a byte, what to print on stdout, a NUL, and what to print on stderr.
     */
    SERVICE_REQUEST,
};

/* Nothing is at these paths. The guard answers a connection to them. */
#define SSH_AGENT_PATH PROVIDED_DIR "/ssh-agent"
#define REQUESTS_PATH PROVIDED_DIR "/requests"

/* Beneath the prefix: the programs that make requests, and a gpg for users who have keys. */
#define INSIDE_DIRECTORY "libexec/bawn/inside"
#define INSIDE_GPG_DIRECTORY "libexec/bawn/inside-gpg"

/* The first word of a request. */
#define REQUEST_OPEN "open"     /* URL */
#define REQUEST_SIGN "sign"     /* KEY, and what git wants signed */
#define REQUEST_POLICY "policy" /* for `bawn why`; the whole reply is the policy */

/* What is about to happen to a path. */
enum undo_kind {
    UNDO_CREATE,   /* it does not exist. This one gets no answer */
    UNDO_METADATA, /* its content stays */
    UNDO_CHANGE,   /* its content is changed in place, or goes where it is not followed */
    UNDO_REMOVE,   /* it loses its name */
    UNDO_SPARED,   /* it has kept its name after all */
    UNDO_MOVE,     /* the source takes its place */
    UNDO_LINK,     /* it becomes another name of the source */
    UNDO_EXCHANGE,
};

/* The path and the source follow it. The answer is an int: 0 once the earlier version is kept, or
 * the errno that kept it from that. */
struct undo_notice {
    uint32_t kind;
    uint32_t path_len;
    uint32_t source_len;
    /* For UNDO_CREATE, whose directory may have changed by the time that this is read. */
    uint32_t parent_mode;
    uint64_t parent_modified;
    uint64_t time; /* ns */
};
