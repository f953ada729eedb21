/* Says why git stumbles over a hidden path. No read is trapped, but git takes index.lock before it
 * adds files, and removes it when it fails. */
#include "lib/base/mem.h"
#include "lib/base/mount_table.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/state.h"
#include "lib/git/work_tree.h"
#include "lib/protocol/event.h"

enum {
    MOST_EXAMINED = 64,
};

/* Those that only a glob names are found where they are mount points. */
static void list_hidden_below(const struct policy *policy, const char *root, struct strv *points)
{
    for_each_rule (deny, policy, KEY_DENY_READ) {
        if (!deny->glob && path_within(deny->real, root) && points->count < MOST_EXAMINED)
            strv_add(points, deny->real);
    }
    automounts struct mount_table table = {0};
    struct error err;
    if (mount_table_read(&table, &err) < 0)
        return;
    for (size_t i = 0; i < table.count && points->count < MOST_EXAMINED; i++) {
        const char *below = path_below(table.entries[i].point, root);
        if (below && *below)
            strv_add(points, table.entries[i].point);
    }
    strv_sort_unique(points);
}

static void note_path(struct checker *checker, struct work_tree *tree, const char *path,
                      bool failed)
{
    struct verdict verdict = verdict_read(checker->policy, path);
    autofree char *cover = checker_cover_of(checker, path);
    struct stat status;
    if (verdict_allows(&verdict) || stat(cover ?: path, &status) < 0)
        return;
    bool is_directory = S_ISDIR(status.st_mode);
    if (is_directory ? access(cover ?: path, X_OK) < 0 : !failed)
        return;
    bool tracked = work_tree_tracks(tree, path);
    if (!tracked && (is_directory || work_tree_ignores(tree, path)))
        return;
    autobuf struct buf hint = {0};
    autofree char *pathspec = xasprintf(":/!%s", path_below(path, tree->root));
    buf_printf(&hint, "%s ", tracked ? SAY(LEAVE_IT_OUT) : SAY(IGNORE_OR_LEAVE_OUT));
    text_shell_quote(&hint, pathspec);
    verdict.hint = hint.data;
    verdict.reason = is_directory ? SAY(GIT_SEES_DELETIONS) : SAY(GIT_CANNOT_ADD);
    event_send(checker->events, event_verdict("read", path, &verdict));
}

void note_hidden_paths(struct checker *checker, const struct file_op *op)
{
    const char *workspace = checker->policy->workspace;
    autofree char *git_dir = path_parent(op->target.path);
    autofree char *parent = ends_with(git_dir, "/.git") ? path_parent(git_dir) : NULL;
    autoworktree struct work_tree tree = {.root = parent ? parent : workspace};
    if (checker->events < 0 || !tree.root ||
        !write_rules_reach_below(checker->policy, KEY_DENY_READ, tree.root) ||
        !caller_is_git(op->caller, TEXTS("add", "commit", "stash")))
        return;
    autofree char *dot_git = path_join(tree.root, ".git");
    tree.git_dir = git_dir_behind(dot_git, &(bool){false});
    autostrv struct strv points = {0};
    if (tree.git_dir && streq(tree.git_dir, git_dir))
        list_hidden_below(checker->policy, tree.root, &points);
    autofree char *exclude = work_tree_exclude_file(&tree);
    autofree char *cover = exclude ? checker_cover_of(checker, exclude) : NULL;
    tree.shown_exclude = cover;
    for_each_string (point, &points)
        note_path(checker, &tree, *point, op->kind == WRITE_REMOVE);
}
