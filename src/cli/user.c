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
