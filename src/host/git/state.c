/* What the judge needs to know about git, and cannot read from inside a sandbox. */
#include "host/git/untracked.h"
#include "host/settings/loader.h"
#include "lib/git/targets_reader.h"
#include "lib/policy/protected.h"

#include <stdlib.h>

static void keep_variable(struct policy *policy, const char *name)
{
    if (getenv(name))
        strv_printf(&policy->variables, "%s=%s", name, getenv(name));
}

int git_state_read(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    keep_variable(policy, "PATH");
    keep_variable(policy, "XDG_CONFIG_HOME");
    keep_variable(policy, "XDG_DATA_HOME");
    for (const struct moved_directory *moved = moved_directories; moved->name; moved++)
        keep_variable(policy, moved->variable);
    if (!git_read_user_targets(policy->home, &policy->git_user_targets))
        return fail(err, "cannot read git's settings: out of descriptors or memory");
    return untracked_read(&policy->git_untracked, err);
}
