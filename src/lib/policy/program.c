#include "lib/policy/program.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

static bool may_be_planted(const struct policy *policy, const char *directory, const char *path)
{
    autofree char *real_directory = real_path(directory);
    autofree char *real = real_path(path);
    if (policy->workspace && (path_within(directory, policy->workspace) ||
                              path_within(real_directory, policy->workspace)))
        return true;
    /* A grant such as / holds the system's programs, which only root could replace. */
    return policy_may_have_written(policy, real) &&
           !(path_within(real, "/usr") && access(real, W_OK) < 0);
}

char *program_find(const struct policy *policy, const char *name)
{
    const char *search = getenv("PATH");
    autostrv struct strv directories = {0};
    strv_split(&directories, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    for_each_string (directory, &directories) {
        autofree char *path = path_join(*directory, name);
        if (path[0] != '/' || access(path, X_OK) < 0)
            continue;
        path_clean(path);
        if (!policy || !may_be_planted(policy, *directory, path))
            return steal(path);
    }
    return NULL;
}
