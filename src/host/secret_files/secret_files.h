/* Which files of the workspace are withheld by default: those that lib/policy/secret_file.h
 * describes, unless git tracks them or a sandbox made them. Each gets a read rule when the policy
 * is loaded.
 */
#pragma once

#include "host/secret_files/scan.h"
#include "lib/policy/secret_file.h"

/* Adds those of `paths`, which are in the workspace and may be links, that are to be withheld. */
void secret_files_choose(const struct policy *policy, const struct strv *paths,
                         struct strv *withheld);
/* Records that a sandbox wrote what these files hold now. Ordinary names are passed over. */
void secret_files_adopt(const struct policy *policy, const struct strv *paths);
