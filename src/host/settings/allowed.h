/* The rules of `bawn allow`. They stand above the defaults and below every deny that someone wrote.
 */
#pragma once

#include "host/settings/settings.h"

#define ALLOWED_LAYER LAYER_PROFILE

/* Fills a zeroed rule from what the user typed, if `policy`, which `request` gave, would honour it.
 * A path is absolute, or starts with ~ or a variable. */
MUST_USE int allow_make_rule(const struct settings_request *request, const struct policy *policy,
                             enum key key, const char *value, struct rule *rule, struct error *err);

/* The settings file with what was allowed for good in the policy's workspace. It is in bawn's
 * state, so it needs no trust. The caller frees it. */
MUST_USE char *allowed_file(const struct policy *policy);

MUST_USE int allowed_keep(const char *file, const struct rule *rule, struct error *err);
