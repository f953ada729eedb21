/* Takes the secrets out of a script in any language, and leaves its syntax as it is. */
#pragma once

#include "lib/base/buf.h"

/* Adds the text with an empty string for each secret. Returns how many there were. */
int filter_script(const char *text, struct buf *out);
