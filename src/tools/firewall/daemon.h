/* The process that stays behind: it serves the plan's sockets and keeps the gateway program, both
 * under the plan's ID. When either ends so does the other, and the rules then lead nowhere. */
#pragma once

#include "tools/firewall/plan.h"

/* Returns once it serves, with a socket for daemon_release(). If that is closed first, it ends. */
MUST_USE int daemon_start(const struct firewall_plan *plan, struct error *err);
/* Lets it outlive the caller. */
MUST_USE int daemon_release(int starter, struct error *err);
