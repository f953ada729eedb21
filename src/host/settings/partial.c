#include "host/settings/partial.h"

#include "host/settings/loader.h"
#include "lib/base/mem.h"

int partial_find_workspace(const char *workspace, struct policy *policy, struct error *err)
{
    const struct settings_request request = {.workspace = workspace};
    struct loader loader = {&request, policy, .alone = true};
    return loader_end(&loader, workspace_find(&loader, err));
}

int partial_hide_dotenv(const char *workspace, struct policy *policy, struct error *err)
{
    const struct settings_request request = {.workspace = workspace};
    struct loader loader = {&request, policy, .alone = true};
    int result = workspace_find(&loader, err);
    if (result == 0 && policy->workspace)
        secret_files_hide(&loader);
    return loader_end(&loader, result);
}

void partial_hide_secrets(const struct policy *like, struct policy *policy)
{
    policy->home = xstrdup(like->home);
    policy->start = xstrdup(like->start);
    policy->workspace = like->workspace ? xstrdup(like->workspace) : NULL;
    const struct settings_request request = {0};
    struct loader loader = {&request, policy, .alone = true};
    stores_hide(&loader);
    variables_scrub(&loader);
    (void)loader_end(&loader, 0);
}
