/* bawn's own lines on standard error, escaped. */
#pragma once

#include "lib/base/error.h"

/* "bawn: TEXT". */
void say_notice(const char *text);
/* The same, with the fix on a second line. */
void say_failure(const struct error *err);
