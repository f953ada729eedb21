/* What open.c shares with openat2.c and the landlock boundary. */
#pragma once

#include "inside/guard/place.h"

/* Opens the place's object for the caller with the call's flags, and may wait for it. */
long open_special(struct call *call, const struct place *place);

/* Installs a copy of `fd` in the caller, with the call's O_CLOEXEC. Returns the call's result. */
long open_hand_over(struct call *call, int fd);

/* --learn: reports a read that the view refuses. */
void open_watch_read(struct call *call);
