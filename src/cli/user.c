#include "cli/user.h"

#include "limits/user.h"

int cli_become_user(const struct settings_request *request, struct policy *policy,
                    struct error *err)
{
    int switched = user_switch(policy, err);
    if (switched <= 0)
        return switched;
    autopolicy struct policy before = *policy;
    *policy = (struct policy){0};
    if (settings_load(request, policy, err) < 0)
        return -1;
    return user_check_policy(&before, policy, err);
}

int cli_prepare_boundary(const struct settings_request *request, struct policy *policy,
                         const struct boundary **boundary, struct limits **limits,
                         struct error *err)
{
    const struct boundary *first = *boundary = boundary_choose(policy, err);
    if (!first || (!first->sets_limits && limits_create(policy, limits, err) < 0))
        return -1;
    if (!policy_get(policy, KEY_USER))
        return 0;
    /* The other user's policy may have another boundary, and other rules for it to refuse. */
    if (cli_become_user(request, policy, err) < 0 || !(*boundary = boundary_choose(policy, err)))
        return -1;
    return first->sets_limits && !(*boundary)->sets_limits ? limits_create(policy, limits, err) : 0;
}
