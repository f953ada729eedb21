#include "lib/checks/survey.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

#include <fcntl.h>

enum {
    /* Entries searched for links in one protected directory. Those out of the grants' reach, such
     * as an editor's extensions, can be huge and seldom lead into one. */
    NEAR_BUDGET = 2048,
    FAR_BUDGET = 64,
    GLOB_BUDGET = 100000,
    FEW_NAMES = 200, /* are searched sooner than the kernel is asked for each protected one */
};

void survey_walk(struct write_scope *scope, const char *directory, struct walk *walk)
{
    if (walk_below(&(struct file_place){-1, directory}, walk) < 0 && errno_is_shortage())
        scope->incomplete = true;
}

static void protect_links(struct write_scope *scope, const char *path,
                          struct restriction_cause cause)
{
    autostrv struct strv links = {0};
    links_on_path(path, &links);
    for_each_string (link, &links)
        write_scope_add(scope, *link, cause);
}

void survey_follow(struct write_scope *scope, const char *path, struct restriction_cause cause)
{
    protect_links(scope, path, cause);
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
    survey_walk(scope, directory, &walk);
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
    if (!S_ISLNK(type))
        return WALK_PAST;
    for (const struct restriction *each = search->scope->near; each; each = each->next) {
        if (!names_files(each) ||
            rule_cover_length(&each->exact, entry->path) != (ptrdiff_t)strlen(entry->path))
            continue;
        autofree char *real = real_path(entry->path);
        struct restriction_cause cause = each->cause;
        cause.reason = SAY(DENIED_PATH_LINK);
        if (path_within(real, search->within))
            survey_follow(search->scope, entry->path, cause);
    }
    return WALK_PAST;
}

void survey_glob_links(struct write_scope *scope, const char *directory, const char *within)
{
    bool reached = false;
    for (const struct restriction *each = scope->near; each; each = each->next)
        reached |= names_files(each) && rule_reaches_below(&each->exact, directory);
    struct walk walk = {follow_if_named, &(struct glob_search){scope, within}, GLOB_BUDGET, true};
    if (reached && write_grant_touches(scope->policy, directory))
        survey_walk(scope, directory, &walk);
}

static void survey_glob_bases(struct checker *checker)
{
    autostrv struct strv bases = {0};
    for (const struct restriction *each = checker->scope.near; each; each = each->next) {
        if (names_files(each))
            strv_add_owned(&bases, rule_base(&each->exact));
    }
    strv_sort_unique(&bases);
    for_each_string (base, &bases)
        survey_glob_links(&checker->scope, *base, "/");
    checker->has_link_globs = bases.count > 0;
}

void survey_links_at(struct write_scope *scope, const char *path, const char *reason)
{
    autofree char *real = real_path(path);
    if (!streq(real, path))
        survey_follow(scope, path, built_in_cause(reason));
    survey_links_below(scope, real, built_in_cause(reason));
}

static void survey_name(struct write_scope *scope, const char *directory, const char *name,
                        const char *reason, bool may_exist)
{
    if (scope->only_unseen_links && !may_exist)
        return;
    autofree char *path = path_join(directory, name);
    if (!scope->only_unseen_links)
        write_scope_add(scope, path, built_in_cause(reason));
    if (may_exist)
        survey_links_at(scope, path, SAY(PROTECTED_NAME_LINK));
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
        survey_name(scope, directory, entry->name, entry->reason, head_exists);
    }
}

static void survey_base_directory(struct write_scope *scope, const char *path, enum anchor anchor)
{
    autofree char *real = real_path(path);
    if (!streq(real, path))
        protect_links(scope, path, built_in_cause(SAY(LINK_LEADS_PROTECTED)));
    survey_anchor(scope, real, anchor);
}

/* `name` is in the home, and the variable can give it a second place. */
static void survey_xdg(struct write_scope *scope, const char *name, const char *variable,
                       enum anchor anchor)
{
    autofree char *usual = path_join(scope->policy->home, name);
    const char *chosen = policy_variable(scope->policy, variable);
    survey_base_directory(scope, usual, anchor);
    if (chosen && chosen[0] == '/' && !streq(chosen, usual))
        survey_base_directory(scope, chosen, anchor);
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
        survey_name(scope, *below ? real : parent, *below ? below : path_name(real), entry->reason,
                    true);
    }
}

/* Keeps in place the links by which a rule names its path. */
static void protect_spelling(struct write_scope *scope, const struct rule *rule,
                             struct restriction_cause cause)
{
    if (streq(rule->text, rule->real))
        return;
    autofree char *base = rule_base(&(struct rule){.real = rule->text, .glob = rule->glob});
    protect_links(scope, base, cause);
}

static void survey_rules(struct write_scope *scope)
{
    const struct policy *policy = scope->policy;
    for_each_rule (rule, policy, KEY_DENY_WRITE)
        protect_spelling(scope, rule, write_rule_cause(rule));
    for_each_rule (rule, policy, KEY_PROTECT)
        protect_spelling(scope, rule, write_rule_cause(rule));
    /* A read rule hides what its links lead to, so without them the next run would not. */
    for_each_rule (rule, policy, KEY_DENY_READ) {
        struct restriction_cause cause = {RESTRICTION_DENY, rule, SAY(LINK_LEADS_HIDDEN), NULL};
        if (!streq(rule->text, rule->real) &&
            verdict_read(policy, rule->real).outcome == OUTCOME_DENY)
            protect_spelling(scope, rule, cause);
    }
    for_each_rule (rule, policy, KEY_SECRET_FILE) {
        struct restriction_cause cause = {RESTRICTION_DENY, rule, SAY(FILE_HOLDS_MASKED), NULL};
        if (rule->text[0] == '/')
            survey_follow(scope, rule->text, cause);
    }
}

static void add_with_ancestors(struct strv *list, const char *path)
{
    for (char *at = path ? xstrdup(path) : NULL; at; at = streq(at, "/") ? NULL : path_parent(at))
        strv_add_owned(list, at);
}

void survey_names(struct write_scope *scope, struct strv *directories)
{
    const struct policy *policy = scope->policy;
    add_with_ancestors(directories, policy->workspace);
    add_with_ancestors(directories, policy->start);
    if (policy->home)
        strv_add(directories, policy->home);
    strv_sort_unique(directories);
    for_each_string (directory, directories)
        survey_anchor(scope, *directory, ANCHOR_PROJECT);
    if (!policy->home)
        return;
    survey_anchor(scope, policy->home, ANCHOR_HOME);
    for (const struct moved_directory *moved = moved_directories; moved->name; moved++)
        survey_moved(scope, moved);
    survey_xdg(scope, ".config", "XDG_CONFIG_HOME", ANCHOR_CONFIG);
    survey_xdg(scope, ".local/share", "XDG_DATA_HOME", ANCHOR_DATA);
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

void survey_begin(struct checker *checker)
{
    (void)pthread_mutex_lock(&checker->mutex);
    checker->scope.incomplete = checker->git.met_closed = false;
}

enum survey_result survey_end(struct checker *checker)
{
    enum survey_result result = checker->git.met_closed ? SURVEY_CLOSED : SURVEY_DONE;
    if (checker->scope.incomplete)
        result = SURVEY_SHORTAGE;
    (void)pthread_mutex_unlock(&checker->mutex);
    return result;
}
