/* The protected paths that exist now. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/op_check.h"

enum {
    MOST_SEARCHED = 200000, /* entries, for each glob */
    MOST_GIT_ENTRIES = 20000,
    MOST_ALIAS_ENTRIES = 20000,
};

struct search {
    struct checker *checker;
    const struct rule *glob;
    struct strv *paths;
};

/* The path, or the closed directory that stands before it, since the command could open that.
 * NULL if nothing is there. The caller frees it. */
static char *find_present(const char *path, struct stat *status)
{
    if (lstat(path, status) == 0)
        return xstrdup(path);
    if (errno != EACCES)
        return NULL;
    autofree char *parent = path_parent(path);
    return find_present(parent, status);
}

/* A hidden path has a mount of its own. */
static void add_if_refused(const struct search *search, const char *path)
{
    struct stat status;
    const struct reach *reach = &search->checker->reach;
    autofree char *present = reach_is_writable(reach, path) ? find_present(path, &status) : NULL;
    if (!present || !reach_is_writable(reach, present) ||
        verdict_read(search->checker->policy, path).outcome == OUTCOME_DENY)
        return;
    struct file_op change = {WRITE_TRUNCATE, .target = {-1, path}};
    autocheck struct op_check check = op_check_run(search->checker, &change);
    /* A .git that is a directory is no pointer. What it holds is listed name by name. */
    if (check.role == GIT_POINTER && S_ISDIR(status.st_mode) && !check.worst.restricted)
        return;
    if (!verdict_allows(&check.worst.verdict) && !check.worst.ungranted)
        strv_add(search->paths, present);
}

static enum walk_step visit_for_glob(void *context, const struct file_place *entry, mode_t type)
{
    const struct search *search = context;
    if (rule_covers(search->glob, entry->path)) {
        add_if_refused(search, entry->path);
        return WALK_PAST;
    }
    return S_ISDIR(type) && rule_reaches_below(search->glob, entry->path) ? WALK_INTO : WALK_PAST;
}

static int search_glob(struct search search, const struct restriction *restriction,
                       struct error *err)
{
    search.glob = &restriction->exact;
    struct walk walk = {visit_for_glob, &search, MOST_SEARCHED, true};
    for_each_string (grant, &search.checker->reach.writable) {
        if (!rule_reaches_below(search.glob, *grant) ||
            walk_below(&(struct file_place){-1, *grant}, &walk) >= 0)
            continue;
        autofree char *rule = rule_describe(restriction->cause.rule);
        error_set(err, 0, "%s cannot be held without the guard: the search is too large", rule);
        return fail_with_fix(err, "name the paths, or start the pattern in a smaller directory");
    }
    return 0;
}

/* Also enters the git directories of submodules and linked worktrees. */
static enum walk_step visit_git_dir(void *context, const struct file_place *entry, mode_t type)
{
    const char *name = path_name(entry->path);
    autofree char *parent = path_parent(entry->path);
    if (!git_is_guarded(parent))
        return WALK_INTO;
    if (git_role_of(name) != GIT_ORDINARY)
        add_if_refused(context, entry->path);
    return S_ISDIR(type) && streq_any(name, "modules", "worktrees") ? WALK_INTO : WALK_PAST;
}

int existing_collect(struct checker *checker, bool thorough, struct strv *paths, struct error *err)
{
    struct search search = {checker, NULL, paths};
    if (!checker_prepare(checker))
        return fail(err, "cannot list the protected paths: out of descriptors or memory");
    for_each_string (grant, &checker->reach.writable)
        add_if_refused(&search, *grant);
    if (checker->policy->workspace) {
        autofree char *pointer = path_join(checker->policy->workspace, ".git");
        if (S_ISREG(end_mode(&(struct file_place){-1, pointer})))
            add_if_refused(&search, pointer);
    }
    for (const struct restriction *each = checker->scope.near; each; each = each->next) {
        struct walk walk = {visit_git_dir, &search, MOST_GIT_ENTRIES, true};
        const char *path = each->exact.real;
        if (each->cause.kind == RESTRICTION_GIT_DIR) {
            if (walk_below(&(struct file_place){-1, path}, &walk) < 0 &&
                (thorough || errno_is_shortage()))
                return fail_errno(err, "cannot list the hooks and config files in %s", path);
        } else if (!each->exact.glob) {
            if (each->cause.kind != RESTRICTION_NO_LINK)
                add_if_refused(&search, path);
        } else if (thorough && each->cause.kind != RESTRICTION_REPORT &&
                   search_glob(search, each, err) < 0) {
            return -1;
        }
    }
    strv_sort_unique(paths);
    return 0;
}

static enum walk_step note_if_linked(void *context, const struct file_place *entry, mode_t type)
{
    struct stat status;
    if (S_ISREG(type) && end_stat(entry, &status) == 0 && status.st_nlink > 1)
        strv_add(context, entry->path);
    return WALK_INTO;
}

/* The command cannot link a protected file, so one search is enough. */
static bool find_linked(struct checker *checker, struct strv *linked)
{
    autostrv struct strv paths = {0};
    struct walk walk = {note_if_linked, linked, MOST_ALIAS_ENTRIES, true};
    struct error err;
    if (existing_collect(checker, false, &paths, &err) < 0)
        return false;
    for_each_string (path, &paths) {
        struct file_place top = {-1, *path};
        (void)note_if_linked(linked, &top, end_mode(&top));
        if (walk_below(&top, &walk) < 0 && errno_is_shortage())
            return false;
    }
    return true;
}

bool protected_alias(struct checker *checker, const struct stat *file, const char **alias)
{
    if (!atomic_load(&checker->linked_known)) {
        autostrv struct strv linked = {0};
        if (!find_linked(checker, &linked))
            return false;
        hold_lock(&checker->mutex);
        if (!atomic_load(&checker->linked_known)) {
            checker->linked = linked;
            linked = (struct strv){0};
            atomic_store(&checker->linked_known, true);
        }
    }
    for_each_string (path, &checker->linked) {
        struct stat status;
        if (lstat(*path, &status) == 0 && same_inode(&status, file))
            *alias = *path;
    }
    return true;
}
