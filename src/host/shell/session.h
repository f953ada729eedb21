/* Which Claude Code process a command belongs to, and where that was started. */
#pragma once

#include "lib/base/error.h"

struct session {
    char *project; /* a real path; never the model's choice */
    char *name;    /* of its sandbox */
};

MUST_USE int session_find(struct session *session, struct error *err);
void session_free(struct session *session);

#define autosession __attribute__((cleanup(session_free)))
