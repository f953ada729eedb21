/* A few pipes for splice(2), lent to whichever tunnels have bytes in flight. They are few because
 * the kernel counts their size against a quota that all of the user's programs share. */
#pragma once

#include "gateway/core/state.h"

struct pipe {
    SLIST_ENTRY(pipe) link;
    int ends[2];
    size_t len; /* bytes in it */
};

/* An empty pipe, or NULL if none can be had. */
struct pipe *pipe_borrow(struct gateway *gateway);
/* Takes *pipe, which may be NULL or hold bytes, and sets it to NULL. */
void pipe_return(struct gateway *gateway, struct pipe **pipe);
