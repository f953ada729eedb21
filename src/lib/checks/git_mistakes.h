/* Refuses what git would get wrong because it sees less than the host has. This is no boundary: it
 * goes by the caller's arguments. */
#pragma once

#include "lib/checks/op_check.h"

void check_git_mistakes(struct op_check *check);
