/* Finds the workspace and its git directory, without running git. */
#include "host/settings/workspace.h"

#include "host/settings/dirs.h"
#include "host/settings/loader.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/git/files.h"
#include "lib/policy/git_dir.h"

#include <sys/stat.h>

static bool has_entry(const char *directory, const char *name)
{
    autofree char *path = path_join(directory, name);
    return access(path, F_OK) == 0;
}

/* The git directory of the work tree rooted at `directory`, or NULL. */
static char *git_directory_of(struct loader *loader, const char *directory)
{
    autofree char *entry = path_join(directory, ".git");
    autolocation struct location location = resolver_locate(&loader->resolver, entry);
    if (!location.mode)
        return NULL;
    autofree char *found =
        S_ISDIR(location.mode) ? steal(location.real) : git_follow_pointer(directory, ".git");
    return found && has_entry(found, "HEAD") ? steal(found) : NULL;
}

char *workspace_git_directory(const char *root)
{
    autofree char *entry = path_join(root, ".git");
    char *named = git_follow_pointer(root, ".git");
    return named ? named : steal(entry);
}

/* Anything inside can write the workspace's pointer, so only the far end can vouch for it. */
static void check_link_back(struct loader *loader)
{
    const char *workspace = loader->policy->workspace;
    const char *own = loader->git_directory;
    autofree char *entry = path_join(workspace, ".git");
    loader->git_common = xstrdup(own);
    if (streq(own, entry))
        return;
    autofree char *common = git_follow_pointer(own, "commondir");
    if (common) {
        autofree char *back = git_follow_pointer(own, "gitdir");
        autofree char *holder = path_parent(own);
        autofree char *expected = path_join(common, "worktrees");
        loader->git_links_back = back && streq(back, entry) && streq(holder, expected) &&
                                 has_entry(common, "HEAD") && has_entry(common, "objects");
        free(loader->git_common);
        loader->git_common = steal(common);
        return;
    }
    autofree char *config = path_join(own, "config");
    autofree char *named = git_config_value(config, "core.worktree");
    autofree char *joined = named ? path_join(own, named) : NULL;
    autofree char *back = joined ? real_path(joined) : NULL;
    loader->git_links_back = back && streq(back, workspace);
}

static bool may_be_workspace(const struct policy *policy, const char *directory)
{
    return !path_within(policy->home, directory) && !path_within(directory, "/proc") &&
           !path_within(directory, "/sys") && !streq_any(directory, "/dev", "/home");
}

/* Anyone could have made a repository in a directory such as /tmp. */
static bool is_shared(const char *directory)
{
    struct stat status;
    return stat(directory, &status) < 0 || (status.st_mode & S_ISVTX) != 0;
}

bool workspace_may_enclose(const struct policy *policy, const char *directory)
{
    return may_be_workspace(policy, directory) && !is_shared(directory);
}

/* A sandbox can break its own repository, as by removing HEAD. The search must end there all the
 * same, or the next run would get the repository above. An empty .git is some tool's marker. */
static bool has_broken_repository(const char *directory)
{
    autofree char *entry = path_join(directory, ".git");
    struct stat status;
    if (lstat(entry, &status) < 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        return status.st_size > 0;
    autofree char *config = path_join(entry, "config");
    return lstat(config, &status) == 0 || errno != ENOENT;
}

static void find_enclosing(struct loader *loader)
{
    struct policy *policy = loader->policy;
    autofree char *directory = xstrdup(policy->start);
    for (; may_be_workspace(policy, directory); *strrchr(directory, '/') = '\0') {
        autofree char *git = git_directory_of(loader, directory);
        if ((git || has_broken_repository(directory)) &&
            (streq(directory, policy->start) || !is_shared(directory))) {
            loader->git_directory = steal(git);
            policy->workspace = steal(directory);
            return;
        }
    }
    if (may_be_workspace(policy, policy->start))
        policy->workspace = xstrdup(policy->start);
}

static int take_named(struct loader *loader, const char *named, struct error *err)
{
    struct policy *policy = loader->policy;
    bool tilde = streq(named, "~") || starts_with(named, "~/");
    autofree char *path =
        tilde ? xasprintf("%s%s", policy->home, named + 1) : path_join(policy->start, named);
    struct stat status;
    if (*named == '\0')
        return fail(err, "--workspace: the path is empty");
    policy->workspace = real_path(path);
    if (stat(policy->workspace, &status) < 0)
        return fail_errno(err, "--workspace %s", named);
    if (!S_ISDIR(status.st_mode))
        return fail(err, "--workspace %s: not a directory", named);
    resolver_learn(&loader->resolver, policy->workspace);
    loader->git_directory = git_directory_of(loader, policy->workspace);
    return 0;
}

int workspace_find(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    policy->start = getcwd(NULL, 0);
    if (!policy->start) {
        error_set(err, errno, "cannot find the current directory");
        return fail_with_fix(err, "change to a directory that exists");
    }
    resolver_learn(&loader->resolver, policy->start);
    autofree char *home = settings_home();
    policy->home = resolve_path(&loader->resolver, home, NULL);
    if (!loader->request->workspace)
        find_enclosing(loader);
    else if (take_named(loader, loader->request->workspace, err) < 0)
        return -1;
    if (loader->git_directory)
        check_link_back(loader);
    if (loader->git_links_back && !path_within(loader->git_common, policy->workspace) &&
        !path_within(policy->home, loader->git_common))
        policy->shared_git = xstrdup(loader->git_common);
    return 0;
}
