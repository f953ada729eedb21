/* The ways out that the routing tables show. Nothing is sent. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

/* Adds "DESTINATION on DEVICE" for each unicast route, in any table, that is not on loopback. */
MUST_USE int routes_out(struct strv *routes, struct error *err);
