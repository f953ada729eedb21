/* The links in /proc, followed for the caller and never with the guard's identity. */
#pragma once

#include "inside/guard/place.h"

/* For a place whose name is a link. Returns 0 if it is not in /proc, or a negative errno. Returns 1
 * after either writing what the link says to `text` (PATH_MAX bytes, zeroed) or setting *target to
 * a descriptor of what it leads to. */
MUST_USE int proclink_follow(struct call *call, struct place *place, char *text, int *target);

/* Whether the place is /proc/PID/fd/N of the caller. */
bool proclink_is_own_descriptor(struct call *call, const struct place *place);
