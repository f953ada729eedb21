/* One word out of a few. */
#pragma once

#include "lib/base/error.h"

/* Refuses text that is none of the space-separated choices, and names the nearest. */
MUST_USE int check_choice(const char *text, const char *choices, struct error *err);
