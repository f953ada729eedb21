#include "lib/base/mem.h"
#include "lib/policy/git_keys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autogitconfig struct git_config config = {0};
    if (!git_config_parse((const char *)data, size, &config))
        return 0;
    const struct policy policy = {0};
    const struct git_config empty = {0};
    const char *git_dir = "/w/.git/modules/sub";
    /* No change is never a fault, and what cannot be added cannot be removed. */
    if (git_config_fault(&policy, git_dir, &config, &config) ||
        git_config_fault(&policy, git_dir, &empty, &config) !=
            git_config_fault(&policy, git_dir, &config, &empty))
        abort();
    return 0;
}
