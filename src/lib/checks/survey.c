#include "lib/checks/survey.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/policy/protected.h"
#include "lib/policy/verdict.h"

#include <fcntl.h>

enum {
    /* Entries searched for links in one protected directory. Those out of the grants' reach, such
     * as an editor's extensions, can be huge and seldom lead into one. */
    NEAR_BUDGET = 2048,
    FAR_BUDGET = 64,
    GLOB_BUDGET = 100000,
    FEW_NAMES = 200, /* are searched sooner than the kernel is asked for each protected one */
};

static void restriction_links(struct write_scope *scope, const char *path,
                              struct restriction_cause cause)
{
    autostrv struct strv links = {0};
    links_on_path(path, &links);
    for_each_string (link, &links)
        write_scope_add(scope, *link, cause);
}

void survey_follow(struct write_scope *scope, const char *path, struct restriction_cause cause)
{
    restriction_links(scope, path, cause);
    autofree char *real = real_path(path);
    write_scope_add(scope, real, cause);
}

struct link_search {
    struct write_scope *scope;
    struct restriction_cause cause;
    bool deep;
};

static enum walk_step follow_if_link(void *context, const struct file_place *entry, mode_t type)
{
    const struct link_search *search = context;
    if (S_ISLNK(type))
        survey_follow(search->scope, entry->path, search->cause);
    return search->deep ? WALK_INTO : WALK_PAST;
}

void survey_links_below(struct write_scope *scope, const char *directory,
                        struct restriction_cause cause)
{
    bool near = write_grant_touches(scope->policy, directory);
    struct link_search search = {scope, cause, near};
    struct walk walk = {follow_if_link, &search, near ? NEAR_BUDGET : FAR_BUDGET, true};
    /* Past the budget the links themselves are still protected. */
    if (walk_below(&(struct file_place){-1, directory}, &walk) < 0 && errno_is_shortage())
        scope->incomplete = true;
}

/* A pattern that ends in a bare star stands for a directory, whose links lead anywhere. */
static bool names_files(const struct restriction *restriction)
{
    const char *last = path_name(restriction->exact.real);
    return restriction->exact.glob && restriction->cause.kind <= RESTRICTION_PROTECT &&
           last[strspn(last, "*")];
}

struct glob_search {
    struct write_scope *scope;
    const char *within;
};

static enum walk_step follow_if_named(void *context, const struct file_place *entry, mode_t type)
{
    const struct glob_search *search = context;
    for (const struct restriction *restriction = S_ISLNK(type) ? atomic_load(&search->scope->near)
                                                               : NULL;
         restriction; restriction = restriction->next) {
        if (!names_files(restriction) ||
            rule_cover_length(&restriction->exact, entry->path) != (ptrdiff_t)strlen(entry->path))
            continue;
        autofree char *real = real_path(entry->path);
        struct restriction_cause cause = restriction->cause;
        cause.reason = SAY(DENIED_PATH_LINK);
        if (path_within(real, search->within))
            survey_follow(search->scope, entry->path, cause);
    }
    return WALK_PAST;
}

void survey_glob_links(struct write_scope *scope, const char *directory, const char *within)
{
    bool reached = false;
    for (const struct restriction *restriction = atomic_load(&scope->near); restriction;
         restriction = restriction->next)
        reached = reached ||
                  (names_files(restriction) && rule_reaches_below(&restriction->exact, directory));
    struct walk walk = {follow_if_named, &(struct glob_search){scope, within}, GLOB_BUDGET, true};
    if (reached && write_grant_touches(scope->policy, directory) &&
        walk_below(&(struct file_place){-1, directory}, &walk) < 0 && errno_is_shortage())
        scope->incomplete = true;
}

static void survey_glob_bases(struct checker *checker)
{
    autostrv struct strv bases = {0};
    for (const struct restriction *restriction = atomic_load(&checker->scope.near); restriction;
         restriction = restriction->next) {
        if (names_files(restriction))
            strv_add_owned(&bases, rule_base(&restriction->exact));
    }
    strv_sort_unique(&bases);
    for_each_string (base, &bases)
        survey_glob_links(&checker->scope, *base, "/");
    checker->has_link_globs = bases.count > 0;
}

static void survey_name(struct write_scope *scope, const char *directory,
                        const struct protected_name *entry, bool may_exist)
{
    struct restriction_cause cause = {RESTRICTION_PROTECT, NULL, entry->reason, NULL};
    if (scope->only_unseen_links && !may_exist)
        return;
    autofree char *path = path_join(directory, entry->name);
    if (!scope->only_unseen_links)
        write_scope_add(scope, path, cause);
    if (!may_exist)
        return;
    cause.reason = SAY(PROTECTED_NAME_LINK);
    autofree char *real = real_path(path);
    if (!streq(real, path))
        survey_follow(scope, path, cause);
    survey_links_below(scope, real, cause);
}

/* `directory` is real. */
static void survey_anchor(struct write_scope *scope, const char *directory, enum anchor anchor)
{
    autofree char *head = NULL;
    bool head_exists = false;
    bool is_home = scope->policy->home && streq(directory, scope->policy->home);
    if (scope->only_unseen_links && layout_shows_host(&scope->policy->layout, directory))
        return;
    autostrv struct strv names = {0};
    bool listed = scope->only_unseen_links && list_names(AT_FDCWD, directory, &names) == 0 &&
                  names.count < FEW_NAMES;
    for (const struct protected_name *entry = protected_names; entry->name; entry++) {
        if (entry->anchor != anchor || (is_home && entry->not_in_home))
            continue;
        autofree char *first = xstrndup(entry->name, strcspn(entry->name, "/"));
        if (!head || !streq(path_name(head), first)) {
            free(head);
            head = path_join(directory, first);
            struct stat status;
            head_exists = (!listed || strv_contains(&names, first)) && lstat(head, &status) == 0;
        }
        survey_name(scope, directory, entry, head_exists);
    }
}

static void survey_base_directory(struct write_scope *scope, const char *path, enum anchor anchor)
{
    if (!path || path[0] != '/')
        return;
    struct restriction_cause cause = {RESTRICTION_PROTECT, NULL, SAY(LINK_LEADS_PROTECTED), NULL};
    autofree char *real = real_path(path);
    if (!streq(real, path))
        restriction_links(scope, path, cause);
    survey_anchor(scope, real, anchor);
}

static void survey_moved(struct write_scope *scope, const struct moved_directory *moved)
{
    const char *chosen = policy_variable(scope->policy, moved->variable);
    if (!chosen || chosen[0] != '/')
        return;
    autofree char *real = real_path(chosen);
    autofree char *parent = path_parent(real);
    for (const struct protected_name *entry = protected_names; entry->name; entry++) {
        const char *below = path_below(entry->name, moved->name);
        if (!below || (entry->anchor != ANCHOR_HOME && entry->anchor != ANCHOR_PROJECT))
            continue;
        struct protected_name there = {*below ? below : path_name(real), .reason = entry->reason};
        survey_name(scope, *below ? real : parent, &there, true);
    }
}

static void survey_home(struct write_scope *scope, const char *home)
{
    static const struct {
        enum anchor anchor;
        const char *usual;
        const char *variable;
    } bases[] = {
        {ANCHOR_CONFIG, ".config", "XDG_CONFIG_HOME"},
        {ANCHOR_DATA, ".local/share", "XDG_DATA_HOME"},
    };
    survey_anchor(scope, home, ANCHOR_HOME);
    for (const struct moved_directory *moved = moved_directories; moved->name; moved++)
        survey_moved(scope, moved);
    for (size_t i = 0; i < ARRAY_LEN(bases); i++) {
        autofree char *usual = path_join(home, bases[i].usual);
        const char *chosen = policy_variable(scope->policy, bases[i].variable);
        survey_base_directory(scope, usual, bases[i].anchor);
        if (chosen && !streq(chosen, usual))
            survey_base_directory(scope, chosen, bases[i].anchor);
    }
}

/* A read rule hides what its links lead to, so without them the next run would not. */
static struct restriction_cause link_cause(const struct rule *rule)
{
    if (rule->key != KEY_DENY_READ)
        return write_rule_cause(rule);
    return (struct restriction_cause){RESTRICTION_DENY, rule, SAY(LINK_LEADS_HIDDEN), NULL};
}

static void survey_rules(struct write_scope *scope)
{
    const struct policy *policy = scope->policy;
    static const enum key keys[] = {KEY_DENY_WRITE, KEY_PROTECT, KEY_DENY_READ};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        for_each_rule (rule, policy, keys[i]) {
            if (streq(rule->text, rule->real) ||
                (rule->key == KEY_DENY_READ &&
                 verdict_read(policy, rule->real).outcome != OUTCOME_DENY))
                continue;
            struct rule spelled = {.real = rule->text, .glob = rule->glob};
            autofree char *base = rule_base(&spelled);
            restriction_links(scope, base, link_cause(rule));
        }
    }
    for_each_rule (rule, policy, KEY_SECRET_FILE) {
        if (rule->text[0] == '/')
            survey_follow(
                scope, rule->text,
                (struct restriction_cause){RESTRICTION_DENY, rule, SAY(FILE_HOLDS_MASKED), NULL});
    }
}

static void add_with_ancestors(struct strv *list, const char *path)
{
    for (char *at = path ? xstrdup(path) : NULL; at; at = streq(at, "/") ? NULL : path_parent(at))
        strv_add_owned(list, at);
}

/* Adds the directories that hold the workspace or the start, and the home. */
static void survey_names(struct write_scope *scope, struct strv *directories)
{
    const struct policy *policy = scope->policy;
    add_with_ancestors(directories, policy->workspace);
    add_with_ancestors(directories, policy->start);
    if (policy->home)
        strv_add(directories, policy->home);
    strv_sort_unique(directories);
    for_each_string (directory, directories)
        survey_anchor(scope, *directory, ANCHOR_PROJECT);
    if (policy->home)
        survey_home(scope, policy->home);
}

static void survey_search_path(struct checker *checker)
{
    const char *workspace = checker->policy->workspace;
    const char *value = policy_variable(checker->policy, "PATH");
    autostrv struct strv entries = {0};
    strv_split(&entries, value && workspace ? value : "", ":");
    strv_free(&checker->search_path);
    for_each_string (entry, &entries) {
        autofree char *real = **entry == '/' ? real_path(*entry) : NULL;
        if (real && (checker->search_path.count > 0 || path_within(real, workspace)))
            strv_add(&checker->search_path, real);
    }
}

void survey_start(struct checker *checker)
{
    autostrv struct strv directories = {0};
    survey_names(&checker->scope, &directories);
    survey_rules(&checker->scope);
    survey_glob_bases(checker);
    survey_search_path(checker);
    survey_git(checker, &directories);
}

void checker_protect_unseen_links(struct policy *policy)
{
    if (!policy->layout.store)
        return;
    struct write_scope scope = {.policy = policy, .only_unseen_links = true};
    autostrv struct strv directories = {0};
    survey_names(&scope, &directories);
    const struct git_targets *git = &policy->git_user_targets;
    const struct strv *lists[] = {&git->hooks, &git->templates, &git->includes};
    struct restriction_cause cause = {RESTRICTION_PROTECT, NULL, SAY(GIT_SETTING_LINK), NULL};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for_each_string (path, lists[i]) {
            autofree char *real = **path == '/' ? real_path(*path) : NULL;
            if (!real || layout_shows_host(&policy->layout, *path))
                continue;
            if (!streq(real, *path))
                survey_follow(&scope, *path, cause);
            survey_links_below(&scope, real, cause);
        }
    }
    for (const struct restriction *restriction = atomic_load(&scope.near); restriction;
         restriction = restriction->next) {
        autofree char *reason = phrase_expand(restriction->cause.reason);
        policy_add(policy, &(struct rule){KEY_PROTECT,
                                          {LAYER_DEFAULT, NULL, reason},
                                          .text = xstrdup(restriction->exact.real),
                                          .real = xstrdup(restriction->exact.real)});
    }
    write_scope_free(&scope);
}
