/* The process that stays behind: it serves the plan's sockets and keeps the gateway program, both
 * under the plan's ID. When either ends so does the other, and the rules then lead nowhere. */
#pragma once

#include "tools/firewall/plan.h"

/* Returns a socket once it serves. It ends when that is closed, unless it got MSG_DETACH there. */
MUST_USE int daemon_start(const struct firewall_plan *plan, struct error *err);
