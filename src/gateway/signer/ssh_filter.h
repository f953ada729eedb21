/* Which messages of the ssh agent's protocol may pass. No I/O happens here. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

enum ssh_request {
    SSH_OTHER, /* adding, removing and locking keys, and whatever is not understood */
    SSH_LIST,
    SSH_BIND,    /* the client has proved which server its session is with */
    SSH_SIGN_IN, /* a signature for that very session */
    SSH_SIGN_UNBOUND,
    SSH_SIGN_FOR_GIT,
    SSH_SIGN_OTHER,
};

/* One connection's. Zero-initialise it, and free both. */
struct ssh_session {
    struct buf host_key;
    struct buf id;
};

/* `message` is without its length. SSH_BIND fills in the session. */
enum ssh_request ssh_filter_read(struct ssh_session *session, struct cursor message);
