/* The hooks and includes that git's settings name. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/survey.h"
#include "lib/git/targets_reader.h"

enum {
    MOST_MODULE_ENTRIES = 20000,
};

/* `lasts_with` is what the restrictions of a nested repository go with. */
static void protect_target(const struct repository *repository, const char *path,
                           const char *reason, const char *lasts_with)
{
    struct write_scope *scope = &repository->checker->scope;
    autofree char *real = real_path(path);
    autofree char *parent = path_parent(real);
    /* A git directory's own hooks have their rules already. */
    if (streq(path_name(real), "hooks") && git_is_guarded(parent))
        return;
    bool tracked = target_note_if_tracked(repository, real);
    struct restriction_cause cause = {tracked ? RESTRICTION_REPORT : RESTRICTION_PROTECT, NULL,
                                      reason, repository->own ? NULL : lasts_with};
    survey_follow(scope, path, cause);
    survey_links_below(scope, real, cause);
}

static void protect_absolute(const struct repository *repository, const struct git_targets *targets)
{
    const char *common = repository->common;
    for_each_string (path, &targets->includes)
        protect_target(repository, *path, SAY(GIT_CONFIG_INCLUDES), common);
    for_each_string (path, &targets->templates)
        protect_target(repository, *path, SAY(GIT_COPIES_HOOKS), common);
    for_each_string (path, &targets->hooks) {
        if (**path == '/')
            protect_target(repository, *path, SAY(HOOKS_PATH), common);
    }
}

static void protect_values(const struct repository *repository, const struct strv *values,
                           const char *directory, const char *lasts_with)
{
    for_each_string (value, values) {
        autofree char *path = **value == '/' ? NULL : path_join(directory, *value);
        autofree char *real = path ? real_path(path) : NULL;
        /* git could not work with all of its directory protected. */
        if (real && !streq(real, repository->git_dir))
            protect_target(repository, path, SAY(HOOKS_PATH), lasts_with);
    }
}

void survey_relative_hooks(const struct repository *repository, const struct strv *hooks,
                           const char *directory, const char *lasts_with)
{
    const struct policy *policy = repository->checker->policy;
    protect_values(repository, hooks, directory, lasts_with);
    protect_values(repository, &policy->git_user_targets.hooks, directory, lasts_with);
}

/* A link made later can turn any .git file or link to one of the workspace's repositories. */
static void protect_as_if_own(struct checker *checker, const char *dot_git)
{
    autofree char *work_tree = path_parent(dot_git);
    for_each_string (own, &checker->git.own) {
        struct repository repository = {checker, work_tree, *own, *own, false};
        autogittargets struct git_targets targets = {0};
        checker->scope.incomplete |= !survey_read_targets(&repository, &targets);
        protect_values(&repository, &targets.hooks, work_tree, dot_git);
    }
}

static void protect_linked_parts(const struct repository *repository)
{
    struct write_scope *scope = &repository->checker->scope;
    struct restriction_cause cause = {RESTRICTION_PROTECT, NULL, SAY(GIT_HOOK_CONFIG),
                                      repository->own ? NULL : repository->common};
    const char *const parts[][2] = {{repository->common, "config"},
                                    {repository->git_dir, "config.worktree"},
                                    {repository->common, "hooks"}};
    autofree char *real = NULL;
    for_each_in (part, parts) {
        autofree char *path = path_join((*part)[0], (*part)[1]);
        free(real);
        real = real_path(path);
        if (!streq(real, path))
            survey_follow(scope, path, cause);
    }
    cause.reason = SAY(GIT_HOOK_LINK);
    survey_links_below(scope, real, cause);
}

bool survey_read_targets(const struct repository *repository, struct git_targets *targets)
{
    const char *home = repository->checker->policy->home;
    autofree char *shared = path_join(repository->common, "config");
    autofree char *single = path_join(repository->git_dir, "config.worktree");
    return git_read_targets(shared, home, targets) && git_read_targets(single, home, targets);
}

bool is_in_own_git_dir(const struct checker *checker, const char *path)
{
    for_each_string (own, &checker->git.own) {
        if (path_within(path, *own))
            return true;
    }
    return false;
}

void survey_hold_work_tree(struct checker *checker, const char *git_dir, const char *tree)
{
    write_scope_add(&checker->scope, tree,
                    (struct restriction_cause){RESTRICTION_NO_LINK, NULL,
                                               SAY(SUBMODULE_THROUGH_LINK), git_dir});
}

/* `dot_git` is NULL for a git directory that was found by itself. */
static void survey_git_dir(struct checker *checker, const char *git_dir, const char *dot_git,
                           bool own)
{
    autofree char *common = git_common_dir(git_dir, &checker->scope.incomplete);
    autofree char *work_tree = dot_git ? path_parent(dot_git) : NULL;
    struct repository repository = {checker, work_tree, git_dir, common, own};
    autogittargets struct git_targets targets = {0};
    checker->scope.incomplete |= !survey_read_targets(&repository, &targets);
    if (own) {
        strv_add(&checker->git.own, common);
        write_scope_add(&checker->scope, common,
                        (struct restriction_cause){RESTRICTION_GIT_DIR, NULL,
                                                   SAY(WORKSPACE_GIT_DIRECTORY), NULL});
        protect_absolute(&repository, &checker->policy->git_user_targets);
    }
    if (work_tree)
        survey_relative_hooks(&repository, &targets.hooks, work_tree, dot_git);
    autofree char *tree = NULL;
    for_each_string (value, &targets.work_trees) {
        autofree char *joined = path_join(git_dir, *value);
        free(tree);
        tree = real_path(joined);
        repository.work_tree = work_tree ? work_tree : tree;
        survey_hold_work_tree(checker, git_dir, tree);
        if (!work_tree || !streq(tree, work_tree))
            survey_relative_hooks(&repository, &targets.hooks, tree, common);
    }
    /* The hooks of a push run in the git directory. */
    survey_relative_hooks(&repository, &targets.hooks, git_dir, common);
    protect_absolute(&repository, &targets);
    protect_linked_parts(&repository);
}

static enum walk_step note_directory(void *context, const struct file_place *entry, mode_t type)
{
    if (S_ISDIR(type))
        strv_add(context, entry->path);
    return WALK_PAST;
}

static void list_directories(struct checker *checker, const char *directory, const char *name,
                             struct walk *walk)
{
    autofree char *path = path_join(directory, name);
    survey_walk(&checker->scope, path, walk);
}

/* A repository lists its submodules and linked work trees, so finding them takes no scan. A linked
 * one has settings of its own only in config.worktree. */
static void survey_dependents(struct checker *checker, const char *git_dir)
{
    autostrv struct strv linked = {0};
    autostrv struct strv modules = {0};
    struct walk walk = {note_directory, &linked, MOST_MODULE_ENTRIES, true};
    list_directories(checker, git_dir, "worktrees", &walk);
    walk.context = &modules;
    list_directories(checker, git_dir, "modules", &walk);
    for_each_string (directory, &linked) {
        autofree char *config = path_join(*directory, "config.worktree");
        if (access(config, F_OK) == 0)
            survey_git_dir(checker, *directory, NULL, false);
        list_directories(checker, *directory, "modules", &walk);
    }
    for (size_t i = 0; i < modules.count; i++) {
        /* The name of a submodule can have slashes. */
        bool is_module = git_is_surely_guarded(modules.items[i]);
        if (is_module)
            survey_git_dir(checker, modules.items[i], NULL, false);
        list_directories(checker, modules.items[i], is_module ? "modules" : "", &walk);
    }
}

static void survey_work_tree(struct checker *checker, const char *dot_git, bool own)
{
    struct stat status;
    if (lstat(dot_git, &status) < 0)
        return;
    if (own && !S_ISDIR(status.st_mode))
        write_scope_add(&checker->scope, dot_git, built_in_cause(SAY(DECIDES_WORKSPACE)));
    if (!own && !S_ISDIR(status.st_mode))
        protect_as_if_own(checker, dot_git);
    autofree char *git_dir = git_dir_behind(dot_git, &checker->scope.incomplete);
    if (!git_dir)
        return;
    autofree char *config = path_join(git_dir, "config");
    checker->git.met_closed |= !own && !streq(git_dir, dot_git) &&
                               write_grant_touches(checker->policy, git_dir) &&
                               lstat(config, &status) < 0 && errno == EACCES;
    survey_git_dir(checker, git_dir, dot_git, own);
    survey_dependents(checker, git_dir);
    if (own && !streq(git_dir, dot_git))
        strv_add(&checker->git.repositories, git_dir);
}

void survey_repository(struct checker *checker, const char *path)
{
    if (ends_with(path, "/.git")) {
        survey_work_tree(checker, path, false);
        return;
    }
    survey_git_dir(checker, path, NULL, false);
    survey_dependents(checker, path);
}

void survey_git(struct checker *checker, const struct strv *directories)
{
    const struct policy *policy = checker->policy;
    bool in_repository = false;
    for_each_string (directory, directories) {
        autofree char *dot_git = path_join(*directory, ".git");
        if (access(dot_git, F_OK) < 0)
            continue;
        survey_work_tree(checker, dot_git, true);
        strv_add(&checker->git.repositories, dot_git);
        in_repository |= policy->workspace && streq(*directory, policy->workspace);
    }
    if (in_repository)
        return;
    /* A repository may yet be made in the workspace. */
    autofree char *git_dir = path_join(policy->workspace ? policy->workspace : "/dev", ".git");
    struct repository future = {checker, policy->workspace, git_dir, git_dir, true};
    if (checker->git.own.count == 0)
        protect_absolute(&future, &policy->git_user_targets);
    if (policy->workspace)
        survey_relative_hooks(&future, &(struct strv){0}, policy->workspace, NULL);
}
