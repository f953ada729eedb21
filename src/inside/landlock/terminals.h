/* The pseudo-terminals of a sandbox whose /dev/pts is the host's. */
#pragma once

#include "inside/guard/place.h"

/* Whether it is a terminal that was made inside, or the device that makes them. */
bool terminals_are_own(const struct call *call, int fd);

/* Opens a character device for the caller, as if the caller had. */
long terminals_open_device(struct call *call, struct place *place);
