/* Chooses the paths that a refusal's advice names with --allow-write. */
#pragma once

#include "lib/base/strv.h"
#include "lib/checks/checker.h"

/* Adds the narrowest grants with which the operation would succeed the next time. It adds none for
 * a temporary file in the home or the root: only a grant of everything would help, and programs try
 * those places to learn where they can write. */
void choose_grants(const struct policy *policy, const struct file_op *op, struct strv *grants);
