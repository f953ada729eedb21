/* Whether a hooks directory or an include is part of what git tracks, so that checkouts must be
 * able to write it. The command can write the index, so what was once untracked stays so. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/survey.h"
#include "lib/git/index.h"

/* NULL outside the repository's work trees. git tracks nothing in .git, whatever an index says. */
static const char *name_in_tree(const struct repository *repository, const char *path)
{
    const char *name = repository->work_tree ? path_below(path, repository->work_tree) : NULL;
    if (!name && ends_with(repository->common, "/.git")) {
        autofree char *main_tree = path_parent(repository->common);
        name = path_below(path, main_tree);
    }
    return name && !path_within(name, ".git") ? name : NULL;
}

/* A line of the record is "GIT_DIR: NAME". Nested repositories can be renamed, so they share the
 * lines of the workspace or grant that holds them, which have a star for its last component. */
static char *record_line(const char *place, bool nested, const char *name)
{
    autofree char *plain = xasprintf("%s%s: %s", place, nested ? "/*" : "", name);
    struct buf line = {0};
    text_escape(&line, plain, strlen(plain));
    return buf_take(&line);
}

static bool is_recorded(const struct checker *checker, const char *place, bool nested,
                        const char *name)
{
    autofree char *line = record_line(place, nested, name);
    return strv_contains(&checker->policy->git_untracked, line) ||
           strv_contains(&checker->git.untracked, line);
}

static bool was_untracked(const struct repository *repository, const char *name)
{
    bool found = is_recorded(repository->checker, repository->common, false, name);
    autofree char *above = xstrdup(repository->common);
    for (char *end = strrchr(above, '/'); end && !found; end = strrchr(above, '/')) {
        *end = '\0';
        found = !streq(repository->common + (end - above), "/.git") &&
                is_recorded(repository->checker, above, true, name);
    }
    return found;
}

static void remember(const struct repository *repository, const char *name)
{
    struct checker *checker = repository->checker;
    const struct rule *grant =
        write_rule_covering(checker->policy, KEY_ALLOW_WRITE, repository->git_dir);
    if (!grant || was_untracked(repository, name))
        return;
    autofree char *base = rule_base(grant);
    bool in_workspace = policy_below_workspace(checker->policy, repository->common);
    const char *top = in_workspace ? checker->policy->workspace : base;
    const char *below = path_below(repository->common, top);
    bool nested = below && *below && !streq(below, ".git") &&
                  !strv_contains(&checker->git.own, repository->common);
    /* The line would also hold for the workspace's clones, which must check that name out. */
    if (nested && strv_contains(&checker->git.tracked, name))
        return;
    char *line = record_line(nested ? (top[1] ? top : "") : repository->common, nested, name);
    strv_add_owned(&checker->git.untracked, line);
    if (checker->events >= 0)
        (void)!msg_send(checker->events, MSG_UNTRACKED, line, strlen(line));
}

/* Leaves errno at ENOENT if there is no index. */
static bool index_holds(struct checker *checker, const char *git_dir, const char *name)
{
    autofree char *path = path_join(git_dir, "index");
    autobuf struct buf index = {0};
    if (end_read(&(struct file_place){-1, path}, GIT_INDEX_MOST_BYTES, &index) < 0) {
        checker->scope.incomplete |= errno_is_shortage();
        return false;
    }
    errno = 0;
    return git_index_holds(&index, name);
}

/* The search above misses most of a split index. */
static bool git_says_tracked(const struct repository *repository, const char *name)
{
    const struct policy *policy = repository->checker->policy;
    const char *tree = repository->work_tree;
    if (!tree || !policy->workspace || !streq(tree, policy->workspace))
        return false;
    autofree char *path = path_join(tree, name);
    if (repository->checker->events >= 0)
        return launcher_ask_git(repository->checker, GIT_ASK_TRACKED, path, 0, NULL);
    return repository->checker->is_tracked && repository->checker->is_tracked(policy, path);
}

static bool name_is_tracked(const struct repository *repository, const char *name)
{
    struct checker *checker = repository->checker;
    /* husky rewrites its folder at every install. A package in a subdirectory has it there. */
    autofree char *components = xasprintf("/%s/", name);
    if (!*name || strstr(components, "/.husky/"))
        return true;
    if (was_untracked(repository, name))
        return false;
    if (!streq(repository->git_dir, repository->common) &&
        index_holds(checker, repository->common, name))
        return true;
    /* A clone of the workspace gets its index last. */
    if (index_holds(checker, repository->git_dir, name))
        return true;
    if (errno == ENOENT)
        return !repository->own && strv_contains(&checker->git.tracked, name);
    return git_says_tracked(repository, name);
}

bool target_is_tracked(const struct repository *repository, const char *path)
{
    hold_lock(&repository->checker->mutex);
    const char *name = name_in_tree(repository, path);
    return name && name_is_tracked(repository, name);
}

bool target_note_if_tracked(const struct repository *repository, const char *path)
{
    struct checker *checker = repository->checker;
    const char *name = name_in_tree(repository, path);
    bool tracked = name && name_is_tracked(repository, name);
    if (tracked && repository->own)
        strv_add(&checker->git.tracked, name);
    if (name && !tracked && !checker->scope.incomplete)
        remember(repository, name);
    return tracked;
}
