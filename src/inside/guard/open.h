/* What open.c shares with openat2.c. */
#pragma once

#include "inside/guard/place.h"

/* Opens the place's object for the caller with the call's flags, and may wait for it. */
long open_special(struct call *call, const struct place *place);
