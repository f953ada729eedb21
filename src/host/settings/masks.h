#pragma once

#include "host/settings/loader.h"

/* Refuses a mask that would send its secret to several hosts without naming them. */
MUST_USE int masks_check(const struct loader *loader, struct error *err);
