/* What the judge needs to know about git, and cannot read from inside a sandbox. */
#include "base/text.h"
#include "policy/verdict.h"
#include "settings/git_reader.h"
#include "settings/loader.h"
#include "settings/untracked.h"

static bool user_config_is_out_of_sight(const struct policy *policy)
{
    const struct rule *boundary = policy_get(policy, KEY_BOUNDARY);
    bool hidden = policy->layout.store || (boundary && !streq(boundary->text, "native"));
    autostrv struct strv files = {0};
    git_user_files(policy->home, &files);
    for_each_string (file, &files)
        hidden = hidden || verdict_read(policy, *file).outcome == OUTCOME_DENY;
    return hidden;
}

int git_state_read(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    if (user_config_is_out_of_sight(policy) &&
        !git_read_user_targets(policy->home, &policy->git_user_targets))
        return fail(err, "cannot read git's settings: out of descriptors or memory");
    return untracked_read(&policy->git_untracked, err);
}
