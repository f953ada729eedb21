/* Changes that would make git run hooks from a new place, or check files out to one. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/op_check.h"
#include "lib/checks/survey.h"
#include "lib/git/config.h"

/* A link counts, since it could be turned later. */
static bool may_hold_hooks(const char *directory, const char *value)
{
    autofree char *joined = path_join(directory, value);
    autofree char *real = real_path(joined);
    path_clean(joined);
    if (!streq(real, joined))
        return true;
    /* With no budget, the walk fails at the first entry. */
    return walk_below(&(struct file_place){-1, real}, &(struct walk){.budget = 0}) < 0 &&
           errno != ENOENT && errno != ENOTDIR;
}

/* Judges what relative values find in a directory that is at `present` and goes to `future`. */
static void check_hooks(struct op_check *check, const struct repository *repository,
                        const char *present, const char *future, const struct strv *values)
{
    for_each_string (value, values) {
        if (**value == '/' || !may_hold_hooks(present, *value))
            continue;
        autofree char *path = path_join(future, *value);
        autofree char *own_hooks = path_join(repository->git_dir, "hooks");
        path_clean(path);
        if (streq(path, own_hooks) || streq(path, repository->git_dir) ||
            !write_grant_touches(check->checker->policy, path))
            continue;
        /* This is not about the content of the file that was asked for. */
        bool by_content = check->worst.by_content;
        struct write_facts facts = {WRITE_MKDIR, .moved = true, .path = path,
                                    .role = GIT_FOUND_HOOKS};
        if (target_is_tracked(repository, path))
            op_check_report(check, path, SAY(HOOKS_ALREADY_THERE));
        else
            (void)op_check_ask(check, facts);
        check->worst.by_content = by_content && !op_check_refused(check);
    }
}

static void check_configured_hooks(struct op_check *check, const struct repository *repository,
                                   const char *present, const char *future)
{
    autogittargets struct git_targets targets = {0};
    if (!survey_read_targets(repository, &targets))
        op_check_lacks_resources(check);
    check_hooks(check, repository, present, future, &targets.hooks);
}

/* The path by which a .git file or link will name its git directory, or NULL. */
static char *named_by_pointer(const struct op_check *check, const struct write_facts *facts)
{
    if (facts->kind == WRITE_SYMLINK)
        return check->op->link_text ? xstrdup(check->op->link_text) : NULL;
    return facts->content ? git_pointer_parse(facts->content) : NULL;
}

void check_new_dot_git(struct op_check *check, const struct write_facts *facts)
{
    struct checker *checker = check->checker;
    const char *dot_git = facts->path;
    autofree char *named = named_by_pointer(check, facts);
    if (op_check_refused(check) || (!named && facts->kind != WRITE_MKDIR))
        return;
    bool incomplete = false;
    autofree char *git_dir = named ? git_pointer_target(dot_git, named) : xstrdup(dot_git);
    autofree char *before = git_dir_behind(dot_git, &incomplete);
    if (before && streq(before, git_dir) && access(dot_git, F_OK) == 0)
        return;
    autofree char *tree = path_parent(dot_git);
    autofree char *common = git_common_dir(git_dir, &incomplete);
    struct repository repository = {checker, tree, git_dir, common, false};
    if (incomplete)
        op_check_lacks_resources(check);
    check_configured_hooks(check, &repository, tree, tree);
    /* A link made later can turn a .git file or link to one of the workspace's repositories. */
    for_each_string (own, &checker->git.own) {
        struct repository turned = {checker, tree, *own, *own, false};
        if (!streq(git_dir, dot_git) && !streq(*own, common))
            check_configured_hooks(check, &turned, tree, tree);
    }
    /* In the workspace's root, those are protected from the start. */
    if (!checker->policy->workspace || !streq(tree, checker->policy->workspace))
        check_hooks(check, &repository, tree, tree, &checker->policy->git_user_targets.hooks);
}

void check_new_git_dir(struct op_check *check, const char *present, const char *git_dir)
{
    struct checker *checker = check->checker;
    bool incomplete = false;
    autofree char *common = git_common_dir(git_dir, &incomplete);
    struct repository repository = {checker, NULL, git_dir, common, false};
    if (op_check_refused(check))
        return;
    if (incomplete)
        op_check_lacks_resources(check);
    check_configured_hooks(check, &repository, present, git_dir);
    check_hooks(check, &repository, present, git_dir, &checker->policy->git_user_targets.hooks);
}

static bool has_relative_path(const struct strv *paths)
{
    bool relative = false;
    for_each_string (path, paths)
        relative |= **path != '/';
    return relative;
}

static bool has_relative_hooks(struct checker *checker, const char *git_dir)
{
    autogittargets struct git_targets targets = {0};
    struct repository repository = {checker, NULL, git_dir, git_dir, false};
    return !survey_read_targets(&repository, &targets) || has_relative_path(&targets.hooks) ||
           has_relative_path(&checker->policy->git_user_targets.hooks);
}

/* A nested repository can be moved, so its submodules must move with it. */
static bool stays_with_its_owner(const struct checker *checker, const char *git_dir,
                                 const char *tree)
{
    const char *dot_git = strstr(git_dir, "/.git/");
    autofree char *top = dot_git ? xstrndup(git_dir, (size_t)(dot_git - git_dir)) : NULL;
    return is_in_own_git_dir(checker, git_dir) || (top && *top && path_within(tree, top));
}

/* Returns the real path of the work tree, or NULL if it cannot be held. */
static char *hold_work_tree(struct checker *checker, const char *git_dir, const char *value)
{
    autofree char *tree = path_join(git_dir, value);
    path_clean(tree);
    autofree char *real = real_path(tree);
    if (!streq(real, tree) || !stays_with_its_owner(checker, git_dir, tree))
        return NULL;
    survey_begin(checker);
    survey_hold_work_tree(checker, git_dir, tree);
    return survey_end(checker) == SURVEY_DONE ? steal(tree) : NULL;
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

/* For a config whose content is known: the key by which it would move the work tree or the hooks to
 * where nothing guards them, or NULL. If it names a new work tree, *tree receives that. */
static const char *misplacing_key(struct checker *checker, const struct write_facts *facts,
                                  char **tree)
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

/* Judges and protects the hooks in the work tree that a config is about to name. */
static void check_configured_work_tree(struct op_check *check, const char *git_dir,
                                       const char *tree)
{
    struct checker *checker = check->checker;
    struct repository repository = {checker, tree, git_dir, git_dir, false};
    autogittargets struct git_targets targets = {0};
    if (!survey_read_targets(&repository, &targets))
        op_check_lacks_resources(check);
    check_hooks(check, &repository, tree, tree, &targets.hooks);
    check_hooks(check, &repository, tree, tree, &checker->policy->git_user_targets.hooks);
    if (op_check_refused(check))
        return;
    survey_begin(checker);
    survey_relative_hooks(&repository, &targets.hooks, tree, git_dir);
    if (survey_end(checker) != SURVEY_DONE)
        op_check_lacks_resources(check);
}

/* git writes a .git file before it fills the directory that the file names, so a place among a git
 * directory's worktrees or modules counts too, and so does a free name: whatever becomes a git
 * directory there is judged then. A private path means another one outside. */
static bool names_guarded_git_dir(const struct checker *checker, const char *pointer,
                                  const char *named)
{
    autofree char *parent = path_parent(pointer);
    autofree char *joined = path_join(parent, named);
    autofree char *real = real_path(joined);
    path_clean(joined);
    if (reach_is_private(&checker->reach, real) || reach_is_private(&checker->reach, joined) ||
        path_within(joined, "/proc") || path_within(joined, "/dev/fd") ||
        !write_rule_covering(checker->policy, KEY_ALLOW_WRITE, real))
        return false;
    struct stat status;
    if (lstat(real, &status) < 0 && errno == ENOENT)
        return true;
    for (const char *at = real; at; at = strchr(at + 1, '/')) {
        if (!starts_with(at, "/worktrees/") && !starts_with(at, "/modules/"))
            continue;
        autofree char *owner = xstrndup(real, (size_t)(at - real));
        if (git_is_surely_guarded(owner))
            return true;
    }
    return git_is_surely_guarded(real);
}

bool check_with_content(struct op_check *check, struct write_facts facts)
{
    autofree char *tree = NULL;
    if (facts.role == GIT_CONFIG) {
        facts.misplacing_key = misplacing_key(check->checker, &facts, &tree);
    } else if (facts.role == GIT_COMMONDIR) {
        autofree char *owner = git_worktree_owner(facts.git_dir);
        facts.leads_to_git_dir = owner != NULL;
    } else if (facts.role == GIT_POINTER) {
        autofree char *named = named_by_pointer(check, &facts);
        facts.leads_to_git_dir = named && names_guarded_git_dir(check->checker, facts.path, named);
    }
    bool by_content = op_check_ask(check, facts);
    if (tree && !op_check_refused(check))
        check_configured_work_tree(check, facts.git_dir, tree);
    return by_content;
}
