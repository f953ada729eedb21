#include "lib/checks/git_mistakes.h"

#include "lib/base/lock.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/git/files.h"
#include "lib/git/index.h"
#include "lib/policy/secret_file.h"

static bool is_unseen_work_tree(struct op_check *check, const char *git_dir)
{
    autofree char *owner = git_worktree_owner(git_dir);
    if (!owner || !caller_is_git(check->op->caller, TEXTS("worktree")) ||
        !caller_is_git(check->op->caller, TEXTS("prune", "remove")))
        return false;
    autofree char *pointer = git_follow_pointer(git_dir, "gitdir");
    return pointer && !policy_covers(check->checker->policy, KEY_ALLOW_WRITE, pointer) &&
           !launcher_ask_git(check->checker, GIT_ASK_GONE, git_dir, 0, NULL);
}

/* git takes a work tree that it cannot see for gone, and removes its index and HEAD. */
static void check_pruning(struct op_check *check)
{
    const char *path = check->op->target.path;
    const char *below = policy_below_workspace(check->checker->policy, path);
    for (const char *list = below ? below - 1 : path; (list = strstr(list, "/worktrees/"));
         list++) {
        const char *end = strchrnul(list + strlen("/worktrees/"), '/');
        autofree char *git_dir = xstrndup(path, (size_t)(end - path));
        if (is_unseen_work_tree(check, git_dir))
            op_check_refuse(check, git_dir, SAY(WORK_TREE_UNSEEN), SAY(DO_THAT_OUTSIDE));
    }
}

/* From a linked work tree, the main one is a .git beside which every file seems deleted. */
static void check_main_index(struct op_check *check)
{
    const struct policy *policy = check->checker->policy;
    const char *name =
        policy->shared_git ? path_below(check->op->target.path, policy->shared_git) : NULL;
    if (!name || !streq(name, "index.lock") || !ends_with(policy->shared_git, "/.git"))
        return;
    autofree char *tree = path_parent(policy->shared_git);
    autofree char *own = git_follow_pointer(policy->workspace, ".git");
    if (layout_find(&policy->layout, tree)->kind != AREA_HOST &&
        !(own && streq(own, policy->shared_git)))
        op_check_refuse(check, check->op->target.path, SAY(WORK_TREE_UNSEEN), SAY(DO_THAT_OUTSIDE));
}

struct added_search {
    const char *root;
    json_t *withheld; /* a set of paths from the root */
    const struct buf *before;
    char *found;
};

static bool is_added_copy(void *context, const char *name)
{
    struct added_search *search = context;
    if (set_has(search->withheld, name) && !git_index_holds(search->before, name))
        search->found = path_join(search->root, name);
    return search->found != NULL;
}

static void add_if_below(json_t *set, const char *path, const char *root)
{
    if (path_below(path, root))
        (void)set_add(set, path_below(path, root));
}

static json_t *withheld_below(struct checker *checker, const char *root)
{
    json_t *names = json_object();
    for_each_rule (deny, checker->policy, KEY_DENY_READ) {
        if (secret_files_is_rule(deny) && secret_files_governs(checker->policy, deny->real))
            add_if_below(names, deny->real, root);
    }
    hold_lock(&checker->mutex);
    for (void *at = json_object_iter(checker->pinned); at;
         at = json_object_iter_next(checker->pinned, at))
        add_if_below(names, json_object_iter_key(at), root);
    return names;
}

/* Once the copy of a withheld file is committed, a checkout outside puts it over the real one. */
static void check_added_copies(struct op_check *check)
{
    const struct file_op *op = check->op;
    if (!streq(path_name(op->target.path), "index") ||
        !caller_is_git(op->caller, TEXTS("add", "stage")))
        return;
    /* git works from the top of its work tree. */
    autofree char *link = xasprintf("/proc/%d/cwd", (int)op->caller);
    autofree char *root = real_path(link);
    autojson json_t *withheld = withheld_below(check->checker, root);
    autobuf struct buf before = {0};
    autobuf struct buf after = {0};
    if (json_object_size(withheld) == 0 || end_read(&op->source, GIT_INDEX_MOST_BYTES, &after) < 0)
        return;
    (void)!end_read(&op->target, GIT_INDEX_MOST_BYTES, &before);
    struct added_search search = {root, withheld, &before, NULL};
    if (git_index_find(&after, is_added_copy, &search))
        op_check_refuse(check, search.found, SAY(GIT_WOULD_ADD_COPY), SAY(IGNORE_IT));
    free(search.found);
}

void check_git_mistakes(struct op_check *check)
{
    if (check->checker->events < 0 || !check->op->caller)
        return;
    if (check->op->kind == WRITE_RENAME)
        check_added_copies(check);
    else if (check->op->kind == WRITE_REMOVE && check->checker->policy->layout.store)
        check_pruning(check);
    else if (check->op->kind == WRITE_OPEN)
        check_main_index(check);
}
