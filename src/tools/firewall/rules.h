/* The firewall's nftables table. Each change of it is one transaction, and no other table is
 * touched. */
#pragma once

#include "tools/firewall/plan.h"

/* Replaces the table by one that follows the plan or, for NULL, lets nothing in or out. */
MUST_USE int rules_load(const struct firewall_plan *plan, struct error *err);
MUST_USE int rules_remove(struct error *err);
