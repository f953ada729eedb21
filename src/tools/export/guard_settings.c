#include "tools/export/guard_settings.h"

#include "tools/export/portable.h"

bool guard_settings_hold(enum key key)
{
    return key == KEY_DENY_READ || key == KEY_ALLOW_READ || key == KEY_DENY_WRITE ||
           key == KEY_PROTECT || key == KEY_UNPROTECT || key == KEY_REPORT ||
           key == KEY_ALLOW_GIT_CONFIG || key == KEY_DENY_ENV;
}

static const char *no_objection(const struct rule *rule)
{
    (void)rule;
    return NULL;
}

json_t *guard_settings(const struct policy *policy, struct export_result *result)
{
    return export_settings(policy, guard_settings_hold, no_objection, result);
}
