#include "judge/placement.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/git_facts.h"
#include "judge/survey.h"
#include "judge/tracked.h"
#include "policy/git_config.h"

static enum walk_step stop_at_once(void *context, const struct judge_end *entry, mode_t type)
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
    int found = walk_below(&(struct judge_end){-1, real}, &walk);
    return !streq(real, joined) || found > 0 || (found < 0 && errno != ENOENT && errno != ENOTDIR);
}

static void hear_hooks(struct hearing *hearing, const struct repository *repository,
                       const char *present, const char *future, const struct strv *values)
{
    struct judge *judge = hearing->judge;
    for_each_string (value, values) {
        if (**value == '/' || !may_hold_hooks(present, *value))
            continue;
        autofree char *path = path_join(future, *value);
        autofree char *own_hooks = path_join(repository->git_dir, "hooks");
        path_clean(path);
        if (streq(path, own_hooks) || streq(path, repository->git_dir) ||
            !write_grant_touches(judge->policy, path))
            continue;
        (void)pthread_mutex_lock(&judge->mutex);
        bool tracked = target_is_tracked(repository, path);
        (void)pthread_mutex_unlock(&judge->mutex);
        /* This is not about the content of the file that was asked for. */
        bool by_content = hearing->ruling->worst.by_content;
        if (tracked)
            hearing_report(hearing, path, GIT_FOUND_HOOKS_REASON);
        else
            (void)hearing_ask(hearing, (struct write_facts){.kind = WRITE_MKDIR,
                                                            .moved = true,
                                                            .path = path,
                                                            .role = GIT_FOUND_HOOKS});
        hearing->ruling->worst.by_content = by_content && !hearing_refused(hearing);
    }
}

static void hear_configured_hooks(struct hearing *hearing, const struct repository *repository,
                                  const char *present, const char *future)
{
    autogittargets struct git_targets targets = {0};
    if (!survey_read_targets(repository, &targets))
        hearing_lacks_resources(hearing);
    hear_hooks(hearing, repository, present, future, &targets.hooks);
}

void hear_new_work_tree(struct hearing *hearing, const char *dot_git, const char *git_dir)
{
    struct judge *judge = hearing->judge;
    bool incomplete = false;
    autofree char *work_tree = path_parent(dot_git);
    autofree char *before = git_dir_behind(dot_git, &incomplete);
    if (hearing_refused(hearing) ||
        (before && streq(before, git_dir) && access(dot_git, F_OK) == 0))
        return;
    autofree char *common = git_common_dir(git_dir, &incomplete);
    struct repository repository = {judge, work_tree, git_dir, common, false};
    if (incomplete)
        hearing_lacks_resources(hearing);
    hear_configured_hooks(hearing, &repository, work_tree, work_tree);
    /* A link made later can turn a .git file or link to one of the workspace's repositories. */
    for_each_string (own, &judge->git.own) {
        if (!streq(git_dir, dot_git) && !streq(*own, common))
            hear_configured_hooks(hearing,
                                  &(struct repository){judge, work_tree, *own, *own, false},
                                  work_tree, work_tree);
    }
    /* In the workspace's root, those are protected from the start. */
    if (!judge->policy->workspace || !streq(work_tree, judge->policy->workspace))
        hear_hooks(hearing, &repository, work_tree, work_tree, &judge->git.user.hooks);
}

void hear_new_git_dir(struct hearing *hearing, const char *present, const char *git_dir)
{
    struct judge *judge = hearing->judge;
    bool incomplete = false;
    autofree char *common = git_common_dir(git_dir, &incomplete);
    struct repository repository = {judge, NULL, git_dir, common, false};
    if (hearing_refused(hearing))
        return;
    if (incomplete)
        hearing_lacks_resources(hearing);
    hear_configured_hooks(hearing, &repository, present, git_dir);
    hear_hooks(hearing, &repository, present, git_dir, &judge->git.user.hooks);
}

static bool has_relative_hooks(struct judge *judge, const char *git_dir)
{
    autogittargets struct git_targets targets = {0};
    bool relative =
        !survey_read_targets(&(struct repository){judge, NULL, git_dir, git_dir, false}, &targets);
    const struct strv *lists[] = {&targets.hooks, &judge->git.user.hooks};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for_each_string (value, lists[i])
            relative |= **value != '/';
    }
    return relative;
}

/* A nested repository can be moved, so its submodules must move with it. */
static bool stays_with_its_owner(const struct judge *judge, const char *git_dir, const char *tree)
{
    for_each_string (own, &judge->git.own) {
        if (path_within(git_dir, *own))
            return true;
    }
    const char *dot_git = strstr(git_dir, "/.git/");
    autofree char *top = dot_git ? xstrndup(git_dir, (size_t)(dot_git - git_dir)) : NULL;
    return top && *top && path_within(tree, top);
}

/* Returns the real path of the work tree, or NULL if it cannot be held. */
static char *hold_work_tree(struct judge *judge, const char *git_dir, const char *value)
{
    autofree char *tree = path_join(git_dir, value);
    path_clean(tree);
    autofree char *real = real_path(tree);
    if (!streq(real, tree) || !stays_with_its_owner(judge, git_dir, tree))
        return NULL;
    (void)pthread_mutex_lock(&judge->mutex);
    judge->scope.incomplete = false;
    survey_hold_work_tree(judge, git_dir, tree);
    bool held = !judge->scope.incomplete;
    (void)pthread_mutex_unlock(&judge->mutex);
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

const char *misplacing_key(struct judge *judge, const struct write_facts *facts, char **tree)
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
            *tree = hold_work_tree(judge, facts->git_dir, has.last->value);
        if (!*tree)
            return "core.worktree";
    }
    has = setting_in(&after, "core.bare");
    /* git would then look for the hooks in whichever subdirectory it is started. */
    if (is_changed(setting_in(&before, "core.bare"), has) &&
        !(has.last->value && streq(has.last->value, "false")) &&
        ends_with(facts->git_dir, "/.git") && has_relative_hooks(judge, facts->git_dir))
        return "core.bare";
    return NULL;
}

void hear_configured_work_tree(struct hearing *hearing, const char *git_dir, const char *tree)
{
    struct judge *judge = hearing->judge;
    struct repository repository = {judge, tree, git_dir, git_dir, false};
    if (!tree || hearing_refused(hearing))
        return;
    hear_configured_hooks(hearing, &repository, tree, tree);
    hear_hooks(hearing, &repository, tree, tree, &judge->git.user.hooks);
    if (hearing_refused(hearing))
        return;
    (void)pthread_mutex_lock(&judge->mutex);
    judge->scope.incomplete = false;
    survey_relative_hooks(&repository);
    bool incomplete = judge->scope.incomplete;
    (void)pthread_mutex_unlock(&judge->mutex);
    if (incomplete)
        hearing_lacks_resources(hearing);
}
