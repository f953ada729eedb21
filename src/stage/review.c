#include "stage/review.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "stage/admit.h"

#include <fnmatch.h>
#include <limits.h>

enum {
    MOST_MANIFEST_BYTES = 4 << 20
};

/* Patterns for "/" and a path within its tree; * also matches a slash. Each list ends in NULL. */
static const char *const DEPENDENCIES[] = {"*/node_modules/*", "*/site-packages/*",
                                           "*/__pycache__/*", NULL};
static const char *const BOOKKEEPING[] = {
    "*/objects/*",   "*/refs/*",         "*/logs/*",      "*/index",          "*HEAD",
    "*/packed-refs", "*/COMMIT_EDITMSG", "*/description", "*/hooks/*.sample", NULL,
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

static bool changes_npm_scripts(const struct tree_ends *ends, const struct change *change)
{
    static const char *const keys[] = {"scripts", "bin"};
    if (!streq(path_name(change->path), "package.json"))
        return false;
    autojson json_t *before = read_manifest(ends->real, change->relative, change->real.mode);
    autojson json_t *after = read_manifest(ends->upper, change->relative, change->staged.mode);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *now = json_object_get(after, keys[i]);
        if (now && !json_equal(json_object_get(before, keys[i]), now))
            return true;
    }
    return !after;
}

static bool links_outside(const struct tree_ends *ends, const struct change *change)
{
    autobuf struct buf text = {0};
    if (!S_ISLNK(change->staged.mode) ||
        read_content(ends->upper, change->relative, S_IFLNK, PATH_MAX, &text) < 0)
        return false;
    autofree char *root = xstrndup(change->path, (size_t)(change->relative - 1 - change->path));
    autofree char *parent = path_parent(change->path);
    autofree char *target = path_join(parent, buf_text(&text));
    path_clean(target);
    return !path_within(target, root);
}

static bool is_executable(uint64_t mode)
{
    return S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static const char *risk_of(const struct tree_ends *ends, const struct change *change)
{
    const char *path = change->relative - 1;
    if (!change->staged.mode || S_ISDIR(change->staged.mode))
        return NULL;
    if (matches(WORKFLOWS, path))
        return "CI workflow";
    if (matches(PACKAGE_SCRIPTS, path) || changes_npm_scripts(ends, change))
        return "package or build script";
    if (is_executable(change->staged.mode))
        return is_executable(change->real.mode) ? "changed executable" : "new executable";
    return links_outside(ends, change) ? "link that leads out of the workspace" : NULL;
}

static struct review_item examine(struct judge *judge, const struct changes *changes,
                                  const struct change *change)
{
    const struct tree_ends *ends = &changes->trees[change->tree];
    struct proposal proposal = {change->path,        -1,          change->real.mode,
                                change->staged.mode, ends->upper, change->relative};
    struct admission admission = admit_change(judge, &proposal);
    struct review_item item = {change, RANK_RISKY, NULL, admission.reason};
    if (admission.outcome == OUTCOME_REPORT && change->staged.mode)
        item.risk = "settings or hook that a tool runs";
    if (item.risk || item.refusal)
        return item;
    size_t git_len = change->git_len;
    const char *in_git = change->path + git_len;
    if (git_len && !S_ISLNK(change->staged.mode) && !change->error &&
        (S_ISDIR(change->real.mode | change->staged.mode) ||
         (matches(BOOKKEEPING, in_git) && !matches(NOT_BOOKKEEPING, in_git)))) {
        item.rank = RANK_BOOKKEEPING;
        return item;
    }
    item.risk = risk_of(ends, change);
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

void review_make(const struct policy *policy, const struct changes *changes,
                 const struct strv *paths, struct review *review)
{
    struct judge *judge = judge_new(policy, -1);
    review->items = xcalloc(changes->count + 1, sizeof *review->items);
    for_each_change (change, changes)
        if (change_is_shown(changes, change) && change_is_within(change, paths))
            review->items[review->count++] = examine(judge, changes, change);
    judge_free(judge);
    qsort(review->items, review->count, sizeof *review->items, by_rank);
}

void review_free(struct review *review)
{
    for (size_t i = 0; i < review->count; i++)
        free(review->items[i].refusal);
    free(review->items);
    *review = (struct review){0};
}
