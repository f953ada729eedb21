/* What kind of machine this is, and which settings it has. */
#pragma once

#include "lib/policy/policy.h"
#include "tools/findings/findings.h"

/* The kernel, WSL, a container, an outer bawn, and AppArmor's restriction. */
void describe_machine(bool has_namespaces, struct findings *found);
/* The files that the policy came from, and those of other tools that it could come from. */
void describe_settings(const struct policy *policy, struct findings *found);
