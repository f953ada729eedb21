#include "host/stage/review.h"

#include "host/git/paths.h"
#include "host/settings/workspace.h"
#include "host/stage/admit.h"
#include "host/stage/moves.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <limits.h>

enum {
    MOST_MANIFEST_BYTES = 4 << 20
};

static const char RUNS_BY_NAME[] = "settings or hook that a tool runs";

/* Patterns for "/" and a path within its tree; * also matches a slash. Each list ends in NULL. */
static const char *const DEPENDENCIES[] = {"*/node_modules/*", "*/site-packages/*",
                                           "*/__pycache__/*", NULL};
static const char *const BOOKKEEPING[] = {
    "*/objects/*",   "*/refs/*",         "*/logs/*",     "*/index",       "*HEAD",
    "*/reftable/*",  "*/sharedindex.*",  "*/AUTO_MERGE", "*/packed-refs", "*/COMMIT_EDITMSG",
    "*/description", "*/hooks/*.sample", NULL,
};
static const char *const NOT_BOOKKEEPING[] = {"*alternates", "*/config", "*/config.worktree", NULL};
static const char *const WORKFLOWS[] = {
    "*/.github/workflows/*",
    "*/.github/actions/*",
    "*/.gitlab-ci.yml",
    "*/.gitea/workflows/*",
    "*/.forgejo/workflows/*",
    "*/.circleci/*",
    "*/.buildkite/*",
    "*/.woodpecker*",
    "*/.travis.yml",
    "*/.drone.yml",
    "*/azure-pipelines.y*ml",
    "*/Jenkinsfile",
    "*/.ci/*",
    "*/bitbucket-pipelines.yml",
    NULL,
};
static const char *const PACKAGE_SCRIPTS[] = {
    "*/setup.py",
    "*/pyproject.toml",
    "*/build.rs",
    "*/.cargo/config*",
    "*/.npmrc",
    "*/.yarnrc*",
    "*/.pnpmfile.cjs",
    "*/binding.gyp",
    "*/Gemfile",
    "*.gemspec",
    "*/Rakefile",
    "*/[Mm]akefile",
    "*/GNUmakefile",
    "*/[Jj]ustfile",
    "*.gradle",
    "*.gradle.kts",
    "*/pom.xml",
    "*/composer.json",
    NULL,
};

static bool matches(const char *const *patterns, const char *path)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, path, 0) == 0)
            return true;
    return false;
}

/* NULL if the file cannot be parsed. */
static json_t *read_manifest(int root, const char *path, uint64_t mode)
{
    autobuf struct buf text = {0};
    if (!mode)
        return json_object();
    if (read_content(root, path, mode, MOST_MANIFEST_BYTES, &text) < 0)
        return NULL;
    return json_loadb(buf_text(&text), text.len, JSON_REJECT_DUPLICATES, NULL);
}

static bool changes_npm_scripts(const struct change *change)
{
    static const char *const keys[] = {"scripts", "bin"};
    if (!streq(path_name(change->path), "package.json"))
        return false;
    autojson json_t *before =
        read_manifest(change->tree->real, change->relative, change->real.mode);
    autojson json_t *after =
        read_manifest(change->tree->upper, change->relative, change->staged.mode);
    for_each_in (key, keys) {
        json_t *now = json_object_get(after, *key);
        if (now && !json_equal(json_object_get(before, *key), now))
            return true;
    }
    return !after;
}

static bool links_outside(const struct change *change)
{
    autobuf struct buf text = {0};
    if (!S_ISLNK(change->staged.mode) ||
        read_content(change->tree->upper, change->relative, S_IFLNK, PATH_MAX, &text) < 0)
        return false;
    autofree char *parent = path_parent(change->path);
    autofree char *target = path_join(parent, buf_text(&text));
    path_clean(target);
    return !path_within(target, change->tree->path);
}

static bool is_executable(uint64_t mode)
{
    return S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static const char *risk_of(const struct change *change)
{
    const char *path = change->relative - 1;
    if (!change->staged.mode || S_ISDIR(change->staged.mode))
        return NULL;
    if (matches(WORKFLOWS, path))
        return "CI workflow";
    if (matches(PACKAGE_SCRIPTS, path) || changes_npm_scripts(change))
        return "package or build script";
    if (is_executable(change->staged.mode))
        return is_executable(change->real.mode) ? "changed executable" : "new executable";
    return links_outside(change) ? "link that leads out of the workspace" : NULL;
}

static struct review_item examine(struct admitter *admitter, const struct change *change)
{
    struct proposal proposal = {change->path,        -1,
                                change->real.mode,   change->staged.mode,
                                change->tree->upper, .source_path = change->relative};
    struct admission admission = admit_change(admitter, &proposal);
    struct review_item item = {change, RANK_RISKY, .refusal = admission.reason};
    if (admission.outcome == OUTCOME_REPORT && change->staged.mode)
        item.risk = RUNS_BY_NAME;
    if (item.risk || item.refusal)
        return item;
    const char *in_git = change->path + change->git_len;
    if (change->git_len && !S_ISLNK(change->staged.mode) && !change->error &&
        (S_ISDIR(change->real.mode | change->staged.mode) ||
         (matches(BOOKKEEPING, in_git) && !matches(NOT_BOOKKEEPING, in_git)))) {
        item.rank = RANK_BOOKKEEPING;
        return item;
    }
    item.risk = risk_of(change);
    item.rank = matches(DEPENDENCIES, change->relative - 1) ? RANK_DEPENDENCY
                : item.risk                                 ? RANK_RISKY
                                                            : RANK_ORDINARY;
    return item;
}

static int by_rank(const void *left_item, const void *right_item)
{
    const struct review_item *left = left_item;
    const struct review_item *right = right_item;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    return (left->change > right->change) - (left->change < right->change);
}

/* A directory that one rename moves gets one verdict, whatever it holds. */
static void clear_moved(const struct store *store, struct review *review)
{
    autochanges struct changes restated = {0};
    struct error ignored;
    if (scan_changes(store, &restated, &ignored) < 0)
        return;
    moves_mark(&restated);
    autojson json_t *carried = json_object();
    for_each_change (change, &restated) {
        if (change->real_path && change->kind == CHANGE_NONE && change->git_len)
            (void)set_add(carried, change->path);
    }
    for (struct review_item *item = review->items; item < review->items + review->count; item++) {
        if (item->refusal && set_has(carried, item->change->path)) {
            free(steal(item->refusal));
            item->rank = RANK_BOOKKEEPING;
        }
    }
}

void review_make(const struct policy *policy, const struct store *store,
                 const struct changes *changes, const struct strv *paths, struct review *review)
{
    struct admitter admitter = {checker_new(policy, -1, git_path_is_tracked), {.policy = policy}};
    bool refuses = false;
    review->items = xcalloc(changes->count + 1, sizeof *review->items);
    for_each_change (change, changes) {
        if (!change_is_shown(changes, change) || !path_is_selected(change->path, paths))
            continue;
        review->items[review->count] = examine(&admitter, change);
        refuses |= review->items[review->count++].refusal != NULL;
    }
    checker_free(admitter.checker);
    autostrv struct strv brought = {0};
    git_versions_end(&admitter.versions, &brought, NULL);
    if (refuses)
        clear_moved(store, review);
    qsort(review->items, review->count, sizeof *review->items, by_rank);
}

/* Adds the outermost changed directories that hold dependencies, or that git ignores. The rules
 * are the workspace's, so the command cannot hide a directory by ignoring it. */
static void list_folders(const struct policy *policy, const struct changes *changes,
                         struct review *review)
{
    autostrv struct strv asked = {0};
    autostrv struct strv found = {0};
    for (size_t i = 0; i < changes->count && changes->items[i].tree->number == 0;) {
        const struct change *change = &changes->items[i];
        autofree char *inside = xasprintf("%s/", change->relative - 1);
        bool is_dependency = matches(DEPENDENCIES, inside);
        bool plain = change->end > i + 1 && !change[1].git_len && !S_ISLNK(change->real.mode);
        if (plain)
            strv_add(is_dependency ? &found : &asked, inside + 1);
        i = plain && !is_dependency ? i + 1 : change->end;
    }
    autofree char *git_dir = workspace_git_directory(policy->workspace);
    const struct git_tree tree = {policy, policy->workspace, git_dir};
    struct error ignored;
    (void)!git_paths_ignored(&tree, &asked, &found, &ignored);
    strv_sort_unique(&found);
    autostrv struct strv outermost = {0};
    for_each_string (name, &found) {
        (*name)[strlen(*name) - 1] = '\0';
        if (outermost.count == 0 || !path_within(*name, outermost.items[outermost.count - 1]))
            strv_add(&outermost, *name);
    }
    autostrv struct strv tracked = {0};
    (void)!git_paths_tracked(&tree, &outermost, &tracked, &ignored);
    for_each_string (name, &outermost) {
        if (!strv_contains(&tracked, *name))
            (void)array_add(review->folders, review->folder_count,
                            (struct review_folder){.name = xstrdup(*name)});
    }
}

void review_fold(const struct policy *policy, const struct changes *changes,
                 const struct strv *paths, struct review *review)
{
    if (review->count == 0)
        return;
    list_folders(policy, changes, review);
    autojson json_t *folded = json_object();
    for (size_t i = 0; i < review->folder_count; i++) {
        autofree char *folder = path_join(policy->workspace, review->folders[i].name);
        bool named = false;
        for_each_string (path, paths)
            named |= path_within(*path, folder);
        if (!named)
            (void)json_object_set_new_nocheck(folded, folder, json_integer((json_int_t)i));
    }
    for (struct review_item *item = review->items; item < review->items + review->count; item++) {
        if (item->refusal || item->change->conflict || item->risk == RUNS_BY_NAME ||
            item->rank == RANK_BOOKKEEPING)
            continue;
        autofree char *above = xstrdup(item->change->path);
        while (*above && !json_object_get(folded, above))
            *strrchr(above, '/') = '\0';
        if (!*above)
            continue;
        struct review_folder *folder =
            &review->folders[json_integer_value(json_object_get(folded, above))];
        item->rank = RANK_FOLDED;
        folder->deleted += item->change->kind == CHANGE_DELETE;
        folder->written += item->change->kind != CHANGE_DELETE;
        folder->risky += item->risk != NULL;
    }
    qsort(review->items, review->count, sizeof *review->items, by_rank);
}

void review_free(struct review *review)
{
    for (size_t i = 0; i < review->count; i++)
        free(review->items[i].refusal);
    for (size_t i = 0; i < review->folder_count; i++)
        free(review->folders[i].name);
    free(review->items);
    free(review->folders);
}
