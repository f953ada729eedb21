/* Works out the steps of a plan from a policy. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/protocol/plan.h"

/* Fills in a plan's root, its steps and its absent paths. Without the guard, only what exists is
 * granted, and the protected names that exist become read-only steps. */
MUST_USE int plan_make(const struct policy *policy, struct plan *plan, struct error *err);
/* What is where no step is. */
enum step_kind plan_root(const struct plan *plan);
/* The deepest step at or above a real path, or NULL. */
const struct step *plan_step_over(const struct plan *plan, const char *path);
/* Whether a path is in the sandbox's own /dev or /proc, in which rules only hide. */
bool plan_replaces(const char *path);
/* The value that the rules give a variable, or NULL. */
const char *plan_assigned_value(const struct policy *policy, const char *name);
