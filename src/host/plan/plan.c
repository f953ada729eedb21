#include "host/plan/plan.h"

#include "host/git/paths.h"
#include "host/git/untracked.h"
#include "host/plan/aliases.h"
#include "host/plan/read_index.h"
#include "host/plan/walk.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/reach.h"
#include "lib/checks/state.h"

#include <fcntl.h>
#include <sys/stat.h>

struct planner {
    const struct policy *policy;
    struct read_index *reads;
    struct plan *plan;
    struct reach reach;
    struct strv points;  /* every path at which the shape may change */
    struct strv forced;  /* hidden though no rule names them: link targets and aliases */
    struct strv links;   /* by which allow rules name their paths */
    struct strv frozen;  /* without the guard: protected, so read-only */
    struct strv anchors; /* above frozen and hidden paths, kept in place */
};

/* Sorts a directory's contents straight after it: "/a", "/a/b", "/a-b". */
static int compare_paths(const void *left_item, const void *right_item)
{
    const unsigned char *left = *(const unsigned char *const *)left_item;
    const unsigned char *right = *(const unsigned char *const *)right_item;
    while (*left && *left == *right) {
        left++;
        right++;
    }
    int left_rank = *left == '/' ? 1 : *left * 2;
    int right_rank = *right == '/' ? 1 : *right * 2;
    return left_rank - right_rank;
}

static void sort_paths(struct strv *paths)
{
    strv_sort_unique(paths);
    if (paths->count > 1)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
}

static bool sorted_contains(const struct strv *paths, const char *path)
{
    return paths->count > 0 &&
           bsearch(&path, paths->items, paths->count, sizeof *paths->items, compare_paths);
}

static bool sorted_holds(const struct strv *paths, const char *path)
{
    autofree char *prefix = xstrdup(path);
    for (char *end = strchr(prefix, '\0'); paths->count > 0 && end; end = strrchr(prefix, '/')) {
        *end = '\0';
        if (sorted_contains(paths, prefix))
            return true;
    }
    return false;
}

static bool is_hidden(const struct planner *planner, const char *path)
{
    return sorted_holds(&planner->forced, path) || read_index_hides(planner->reads, path);
}

/* Whether the host's file would be in view at the path if no rule hid it. */
static bool is_hosts(const struct planner *planner, const char *path)
{
    const struct layout *layout = &planner->policy->layout;
    return layout_shows_host(layout, path) || (layout_find(layout, path)->kind == AREA_PRIVATE &&
                                               !reach_is_private(&planner->reach, path));
}

static bool is_granted_within(const struct policy *policy, const char *path)
{
    static const enum key keys[] = {KEY_ALLOW_READ, KEY_ALLOW_WRITE};
    for_each_in (key, keys) {
        for_each_rule (rule, policy, *key) {
            if (path_within(rule->real, path))
                return true;
        }
    }
    return false;
}

static void add_rule_points(struct planner *planner, enum key key)
{
    for_each_rule (rule, planner->policy, key) {
        if (rule->glob)
            continue;
        /* Most credential stores are absent, and are looked for only when the covers are watched.
         */
        if (key == KEY_DENY_READ && rule->absent && rule->origin.layer == LAYER_DEFAULT &&
            !is_granted_within(planner->policy, rule->real)) {
            if (is_hosts(planner, rule->real))
                strv_add(&planner->plan->absent, rule->real);
            continue;
        }
        strv_add(&planner->points, rule->real);
        if (key == KEY_DENY_READ || streq(rule->real, rule->text))
            continue;
        autofree char *parent = path_parent(rule->text);
        autofree char *real_parent = real_path(parent);
        autofree char *link = path_join(real_parent, path_name(rule->text));
        strv_add(&planner->points, link);
        if (!streq(link, rule->real) && !read_index_hides(planner->reads, rule->real))
            strv_add(&planner->links, link);
    }
}

/* Some systems mount /home or /usr from beneath /var or /sysroot. A rule on those is not meant to
 * take the system away, nor a directory that a rule allows under its second path. */
static bool is_needed(const struct policy *policy, const char *alias)
{
    const char *needed[] = {"/usr/bin", "/etc/passwd", policy->home, policy->start};
    for (size_t i = 0; i < ARRAY_LEN(needed); i++) {
        if (needed[i] && path_within(needed[i], alias))
            return true;
    }
    return is_granted_within(policy, alias);
}

static int add_aliases(struct planner *planner, struct error *err)
{
    autostrv struct strv hidden = {0};
    strv_extend(&hidden, planner->forced.items);
    for_each_string (point, &planner->points) {
        if (read_index_hides(planner->reads, *point))
            strv_add(&hidden, *point);
    }
    automounts struct mount_table mounts = {0};
    if (mount_table_read(&mounts, err) < 0)
        return -1;
    autostrv struct strv aliases = {0};
    aliases_find(&mounts, &hidden, &aliases);
    for_each_string (alias, &aliases) {
        if (!is_needed(planner->policy, *alias))
            strv_add(&planner->forced, *alias);
    }
    return 0;
}

/* A grant's directory that the view does not show is not mounted: only the granted file is. */
static void narrow_to_view(struct planner *planner)
{
    struct strv *writable = &planner->reach.writable;
    size_t before = writable->count;
    for (size_t i = writable->count; i-- > 0;) {
        if (!is_hosts(planner, writable->items[i]) ||
            layout_keeps(&planner->policy->layout, writable->items[i]))
            strv_remove(writable, i);
    }
    if (writable->count == before)
        return;
    for_each_rule (rule, planner->policy, KEY_ALLOW_WRITE) {
        if (!rule->glob &&
            streq(layout_find(&planner->policy->layout, rule->real)->path, rule->real))
            strv_add(writable, rule->real);
    }
    strv_sort_unique(writable);
}

/* With no guard to hold the rest of a directory, a grant is mounted exactly or not at all. */
static int narrow_to_mounts(struct planner *planner, struct error *err)
{
    strv_free(&planner->reach.writable);
    for_each_rule (rule, planner->policy, KEY_ALLOW_WRITE) {
        if (!rule->glob && !path_within(rule->real, "/proc") && access(rule->real, F_OK) == 0)
            strv_add(&planner->reach.writable, rule->real);
    }
    strv_sort_unique(&planner->reach.writable);
    /* The protected paths are real, but the last name may be a link that leads to one. */
    struct checker *checker = checker_new(planner->policy, -1, git_path_is_tracked);
    int result = existing_collect(checker, true, &planner->frozen, err);
    /* A home that cannot be written stops no run. */
    (void)!untracked_record(&checker->git.untracked, &(struct error){0});
    checker_free(checker);
    sort_paths(&planner->frozen);
    return result;
}

/* A mount moves with a directory above it, and the next run would not find what it covered. The
 * guard refuses that for the paths that a rule names. */
static void add_anchors(struct planner *planner, bool guarded)
{
    const struct strv *paths = guarded ? &planner->forced : &planner->points;
    for_each_string (path, paths) {
        if (guarded ? read_index_hides(planner->reads, *path)
                    : !sorted_contains(&planner->frozen, *path) && !is_hidden(planner, *path))
            continue;
        autofree char *parent = path_parent(*path);
        for (; strlen(parent) > 1 && reach_is_writable(&planner->reach, parent);
             *strrchr(parent, '/') = '\0') {
            if (!is_hidden(planner, parent))
                strv_add(&planner->anchors, parent);
        }
    }
    sort_paths(&planner->anchors);
    strv_extend(&planner->points, planner->anchors.items);
}

static enum step_kind wanted_at(const struct planner *planner, const char *path,
                                enum step_kind around)
{
    if ((around == STEP_HIDDEN || around == STEP_PRIVATE) && strv_contains(&planner->links, path))
        return STEP_LINK;
    if (reach_is_private(&planner->reach, path))
        return STEP_PRIVATE;
    if (is_hidden(planner, path))
        return around == STEP_PRIVATE ? STEP_PRIVATE : STEP_HIDDEN;
    bool writable = reach_is_writable(&planner->reach, path);
    return writable && !sorted_holds(&planner->frozen, path) ? STEP_WRITABLE : STEP_READ_ONLY;
}

bool plan_replaces(const char *path)
{
    return path_within(path, "/proc") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

/* Init cannot search a directory of another group that its owner has closed, but the command could
 * open it again. Returns whether the path is behind one, which is then hidden whole. */
static bool hide_closed_parent(struct plan *plan, const char *path)
{
    autofree char *directory = xstrdup(path);
    struct stat status = {0};
    while (lstat(directory, &status) < 0 && errno == EACCES)
        *strrchr(directory, '/') = '\0';
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return false;
    array_add(plan->steps, plan->count,
              (struct step){.kind = STEP_HIDDEN, .path = steal(directory), .is_directory = true});
    return true;
}

/* For an area that is not the host's. Links and copies in the workspace's home are files there. */
static void place_area(struct plan *plan, const struct area *area, enum step_kind around)
{
    struct step step = {STEP_OWN, .is_directory = area->is_directory};
    struct stat status;
    if (area->kind == AREA_ABSENT) {
        if (lstat(area->path, &status) < 0 || S_ISLNK(status.st_mode))
            return;
        step = (struct step){STEP_HIDDEN, .is_directory = S_ISDIR(status.st_mode)};
    } else if (area->kind == AREA_PRIVATE) {
        step.kind = STEP_PRIVATE;
    } else if (area->kind == AREA_LINK) {
        if (around != STEP_ABSENT && around != STEP_HIDDEN && around != STEP_PRIVATE)
            return;
        step.kind = STEP_LINK;
        step.source = xstrdup(area->source);
    } else if (area->source) {
        step.kind = area->kind == AREA_COPY ? STEP_READ_ONLY : STEP_OWN;
        step.source = xstrdup(area->source);
        step.is_cache = area->kind == AREA_CACHE;
    } else {
        return;
    }
    step.path = xstrdup(area->path);
    array_add(plan->steps, plan->count, step);
}

static void place(struct planner *planner, const char *path, enum step_kind around)
{
    const struct area *area = layout_find(&planner->policy->layout, path);
    bool hosts = is_hosts(planner, path);
    if (streq(area->path, path) && !streq(path, "/") && (!hosts || area->kind == AREA_CACHE)) {
        place_area(planner->plan, area, around);
        return;
    }
    if (!hosts || (area->kind == AREA_CACHE && around == STEP_OWN && !is_hidden(planner, path)))
        return;
    enum step_kind kind = wanted_at(planner, path, around);
    if (kind == around && !sorted_contains(&planner->anchors, path))
        return;
    struct step step = {.kind = kind, .is_directory = true};
    struct stat status;
    if (plan_replaces(path) || (kind != STEP_PRIVATE && lstat(path, &status) < 0)) {
        bool closed = !plan_replaces(path) && errno == EACCES;
        if (kind == STEP_HIDDEN && !streq_any(path, "/proc", "/dev") &&
            !(closed && hide_closed_parent(planner->plan, path)))
            strv_add(&planner->plan->absent, path);
        return;
    }
    if (kind != STEP_PRIVATE) {
        step.is_directory = S_ISDIR(status.st_mode);
        if (S_ISLNK(status.st_mode) != (kind == STEP_LINK) &&
            !sorted_contains(&planner->frozen, path))
            return;
    }
    if (kind == STEP_LINK)
        step.source = real_path(path);
    step.path = xstrdup(path);
    array_add(planner->plan->steps, planner->plan->count, step);
}

static int place_all(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    if (is_hidden(planner, "/")) {
        error_set(err, 0, "a read rule hides all of /, so no command could start");
        return fail_with_fix(err, "deny the directories to hide, such as /home, one by one");
    }
    plan->root_closed = !is_hosts(planner, "/");
    plan->root_writable = strv_contains(&planner->reach.writable, "/");
    autofree size_t *enclosing = xcalloc(planner->points.count, sizeof *enclosing);
    size_t depth = 0;
    for_each_string (path, &planner->points) {
        while (depth > 0 && !path_within(*path, plan->steps[enclosing[depth - 1]].path))
            depth--;
        size_t before = plan->count;
        place(planner, *path, depth > 0 ? plan->steps[enclosing[depth - 1]].kind : plan_root(plan));
        if (plan->count > before)
            enclosing[depth++] = before;
    }
    strv_sort_unique(&plan->absent);
    return 0;
}

static int collect_points(struct planner *planner, bool guarded, struct error *err)
{
    struct strv *points = &planner->points;
    reach_find(planner->policy, &planner->reach);
    narrow_to_view(planner);
    for_each_area (area, &planner->policy->layout)
        strv_add(points, area->path);
    add_rule_points(planner, KEY_DENY_READ);
    add_rule_points(planner, KEY_ALLOW_READ);
    add_rule_points(planner, KEY_ALLOW_WRITE);
    if ((!guarded && narrow_to_mounts(planner, err) < 0) ||
        walk_read_globs(planner->policy, planner->reads, points, &planner->forced, err) < 0 ||
        add_aliases(planner, err) < 0)
        return -1;
    sort_paths(&planner->forced);
    strv_extend(points, planner->forced.items);
    strv_extend(points, planner->frozen.items);
    strv_extend(points, planner->reach.writable.items);
    strv_extend(points, planner->reach.shown.items);
    add_anchors(planner, guarded);
    if (planner->policy->workspace)
        strv_add(points, planner->policy->workspace);
    strv_extend(points, (char *const *)private_directories);
    sort_paths(points);
    return 0;
}

enum step_kind plan_root(const struct plan *plan)
{
    if (plan->root_closed)
        return STEP_ABSENT;
    return plan->root_writable ? STEP_WRITABLE : STEP_READ_ONLY;
}

const struct step *plan_step_over(const struct plan *plan, const char *path)
{
    for (size_t i = plan->count; i-- > 0;) {
        if (path_within(path, plan->steps[i].path))
            return &plan->steps[i];
    }
    return NULL;
}

const char *plan_assigned_value(const struct policy *policy, const char *name)
{
    const char *value = NULL;
    for_each_rule (rule, policy, KEY_SET_ENV) {
        if (starts_with(rule->text, name) && rule->text[strlen(name)] == '=')
            value = rule->text + strlen(name) + 1;
    }
    return value;
}

int plan_make(const struct policy *policy, struct plan *plan, struct error *err)
{
    bool guarded = policy_is_guarded(policy);
    *plan = (struct plan){0};
    struct planner planner = {.policy = policy, .reads = read_index_new(policy), .plan = plan};
    int result = collect_points(&planner, guarded, err) < 0 ? -1 : place_all(&planner, err);
    read_index_free(planner.reads);
    reach_free(&planner.reach);
    strv_free(&planner.points);
    strv_free(&planner.forced);
    strv_free(&planner.links);
    strv_free(&planner.frozen);
    strv_free(&planner.anchors);
    return result;
}
