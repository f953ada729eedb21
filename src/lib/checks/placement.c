#include "lib/checks/placement.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/survey.h"
#include "lib/checks/tracked.h"
#include "lib/git/config.h"

static enum walk_step stop_at_once(void *context, const struct file_place *entry, mode_t type)
{
    (void)context;
    (void)entry;
    (void)type;
    return WALK_STOP;
}

/* A link counts, since it could be turned later. */
static bool may_hold_hooks(const char *directory, const char *value)
{
    autofree char *joined = path_join(directory, value);
    autofree char *real = real_path(joined);
    path_clean(joined);
    struct walk walk = {stop_at_once, NULL, 1, false};
    int found = walk_below(&(struct file_place){-1, real}, &walk);
    return !streq(real, joined) || found > 0 || (found < 0 && errno != ENOENT && errno != ENOTDIR);
}

static void check_hooks(struct op_check *op_check, const struct repository *repository,
                        const char *present, const char *future, const struct strv *values)
{
    struct checker *checker = op_check->checker;
    for_each_string (value, values) {
        if (**value == '/' || !may_hold_hooks(present, *value))
            continue;
        autofree char *path = path_join(future, *value);
        autofree char *own_hooks = path_join(repository->git_dir, "hooks");
        path_clean(path);
        if (streq(path, own_hooks) || streq(path, repository->git_dir) ||
            !write_grant_touches(checker->policy, path))
            continue;
        (void)pthread_mutex_lock(&checker->mutex);
        bool tracked = target_is_tracked(repository, path);
        (void)pthread_mutex_unlock(&checker->mutex);
        /* This is not about the content of the file that was asked for. */
        bool by_content = op_check->op_verdict->worst.by_content;
        if (tracked)
            op_check_report(op_check, path, GIT_FOUND_HOOKS_REASON);
        else
            (void)op_check_ask(op_check, (struct write_facts){.kind = WRITE_MKDIR,
                                                              .moved = true,
                                                              .path = path,
                                                              .role = GIT_FOUND_HOOKS});
        op_check->op_verdict->worst.by_content = by_content && !op_check_refused(op_check);
    }
}

static void check_configured_hooks(struct op_check *op_check, const struct repository *repository,
                                   const char *present, const char *future)
{
    autogittargets struct git_targets targets = {0};
    if (!survey_read_targets(repository, &targets))
        op_check_lacks_resources(op_check);
    check_hooks(op_check, repository, present, future, &targets.hooks);
}

void check_new_work_tree(struct op_check *op_check, const char *dot_git, const char *git_dir)
{
    struct checker *checker = op_check->checker;
    bool incomplete = false;
    autofree char *work_tree = path_parent(dot_git);
    autofree char *before = git_dir_behind(dot_git, &incomplete);
    if (op_check_refused(op_check) ||
        (before && streq(before, git_dir) && access(dot_git, F_OK) == 0))
        return;
    autofree char *common = git_common_dir(git_dir, &incomplete);
    struct repository repository = {checker, work_tree, git_dir, common, false};
    if (incomplete)
        op_check_lacks_resources(op_check);
    check_configured_hooks(op_check, &repository, work_tree, work_tree);
    /* A link made later can turn a .git file or link to one of the workspace's repositories. */
    for_each_string (own, &checker->git.own) {
        if (!streq(git_dir, dot_git) && !streq(*own, common))
            check_configured_hooks(op_check,
                                   &(struct repository){checker, work_tree, *own, *own, false},
                                   work_tree, work_tree);
    }
    /* In the workspace's root, those are protected from the start. */
    if (!checker->policy->workspace || !streq(work_tree, checker->policy->workspace))
        check_hooks(op_check, &repository, work_tree, work_tree, &checker->git.user.hooks);
}

void check_new_git_dir(struct op_check *op_check, const char *present, const char *git_dir)
{
    struct checker *checker = op_check->checker;
    bool incomplete = false;
    autofree char *common = git_common_dir(git_dir, &incomplete);
    struct repository repository = {checker, NULL, git_dir, common, false};
    if (op_check_refused(op_check))
        return;
    if (incomplete)
        op_check_lacks_resources(op_check);
    check_configured_hooks(op_check, &repository, present, git_dir);
    check_hooks(op_check, &repository, present, git_dir, &checker->git.user.hooks);
}

static bool has_relative_hooks(struct checker *checker, const char *git_dir)
{
    autogittargets struct git_targets targets = {0};
    bool relative = !survey_read_targets(
        &(struct repository){checker, NULL, git_dir, git_dir, false}, &targets);
    const struct strv *lists[] = {&targets.hooks, &checker->git.user.hooks};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for_each_string (value, lists[i])
            relative |= **value != '/';
    }
    return relative;
}

/* A nested repository can be moved, so its submodules must move with it. */
static bool stays_with_its_owner(const struct checker *checker, const char *git_dir,
                                 const char *tree)
{
    for_each_string (own, &checker->git.own) {
        if (path_within(git_dir, *own))
            return true;
    }
    const char *dot_git = strstr(git_dir, "/.git/");
    autofree char *top = dot_git ? xstrndup(git_dir, (size_t)(dot_git - git_dir)) : NULL;
    return top && *top && path_within(tree, top);
}

/* Returns the real path of the work tree, or NULL if it cannot be held. */
static char *hold_work_tree(struct checker *checker, const char *git_dir, const char *value)
{
    autofree char *tree = path_join(git_dir, value);
    path_clean(tree);
    autofree char *real = real_path(tree);
    if (!streq(real, tree) || !stays_with_its_owner(checker, git_dir, tree))
        return NULL;
    (void)pthread_mutex_lock(&checker->mutex);
    checker->scope.incomplete = false;
    survey_hold_work_tree(checker, git_dir, tree);
    bool held = !checker->scope.incomplete;
    (void)pthread_mutex_unlock(&checker->mutex);
    return held ? steal(tree) : NULL;
}

struct setting {
    const struct git_entry *last; /* the one that git uses, or NULL */
    size_t count;
};

static struct setting setting_in(const struct git_config *config, const char *key)
{
    struct setting setting = {0};
    for (size_t i = 0; i < config->count; i++) {
        if (streq(config->entries[i].key, key))
            setting = (struct setting){&config->entries[i], setting.count + 1};
    }
    return setting;
}

static bool is_changed(struct setting before, struct setting after)
{
    return after.last && !(before.last && git_entry_same(before.last, after.last));
}

const char *misplacing_key(struct checker *checker, const struct write_facts *facts, char **tree)
{
    autogitconfig struct git_config before = {0};
    autogitconfig struct git_config after = {0};
    if (!facts->content || !facts->previous ||
        !git_config_parse(facts->content->data, facts->content->len, &after))
        return NULL;
    (void)!git_config_parse(facts->previous->data, facts->previous->len, &before);
    struct setting had = setting_in(&before, "core.worktree");
    struct setting has = setting_in(&after, "core.worktree");
    /* Later runs read only the first few values. */
    if (has.count > 1 && has.count > had.count)
        return "core.worktree";
    if (is_changed(had, has)) {
        if (has.last->value && !has.last->older_value)
            *tree = hold_work_tree(checker, facts->git_dir, has.last->value);
        if (!*tree)
            return "core.worktree";
    }
    has = setting_in(&after, "core.bare");
    /* git would then look for the hooks in whichever subdirectory it is started. */
    if (is_changed(setting_in(&before, "core.bare"), has) &&
        !(has.last->value && streq(has.last->value, "false")) &&
        ends_with(facts->git_dir, "/.git") && has_relative_hooks(checker, facts->git_dir))
        return "core.bare";
    return NULL;
}

void check_configured_work_tree(struct op_check *op_check, const char *git_dir, const char *tree)
{
    struct checker *checker = op_check->checker;
    struct repository repository = {checker, tree, git_dir, git_dir, false};
    if (!tree || op_check_refused(op_check))
        return;
    check_configured_hooks(op_check, &repository, tree, tree);
    check_hooks(op_check, &repository, tree, tree, &checker->git.user.hooks);
    if (op_check_refused(op_check))
        return;
    (void)pthread_mutex_lock(&checker->mutex);
    checker->scope.incomplete = false;
    survey_relative_hooks(&repository);
    bool incomplete = checker->scope.incomplete;
    (void)pthread_mutex_unlock(&checker->mutex);
    if (incomplete)
        op_check_lacks_resources(op_check);
}
