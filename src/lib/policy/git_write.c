#include "lib/policy/git_write.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/git_keys.h"

static const char hook_reason[] = "git runs its hooks outside the sandbox";
static const char hook_hint[] = "to install hooks (husky, pre-commit, lefthook), run this once "
                                "outside the sandbox";
static const char config_reason[] = "git runs what its config names";

static const char *config_fault(const struct policy *policy, const struct write_facts *facts,
                                struct write_verdict *result)
{
    if (!facts->content || !facts->previous) {
        result->verdict.hint = "use `git config`, which can set the keys that run nothing";
        return config_reason;
    }
    autogitconfig struct git_config before = {0};
    autogitconfig struct git_config after = {0};
    if (!git_config_parse(facts->content->data, facts->content->len, &after))
        return "this is not valid git config";
    if (!git_config_parse(facts->previous->data, facts->previous->len, &before))
        git_config_free(&before);
    const struct git_entry *entry = git_config_fault(policy, facts->git_dir, &before, &after);
    if (!entry && facts->misplacing_key) {
        result->detail = xstrdup(facts->misplacing_key);
        result->verdict.hint = "set it outside the sandbox";
        return "git would check files out, or look for hooks, where nothing guards them";
    }
    if (!entry)
        return NULL;
    result->detail = xstrdup(entry->key);
    result->verdict.hint = streq(entry->key, "core.hookspath")
                               ? hook_hint
                               : "set it outside the sandbox, or for one command with `git -c`";
    return "this git setting is not among those known to run nothing";
}

static const char *lfs_hook_fault(const struct write_facts *facts, struct write_verdict *result)
{
    const char *name = path_name(facts->folded);
    bool stock = facts->previous && git_hook_is_stock(name, facts->previous);
    if (facts->kind == WRITE_OPEN)
        stock = stock && facts->content && facts->content->len > 0 &&
                git_hook_is_stock(name, facts->content);
    if (stock)
        return NULL;
    result->verdict.hint = hook_hint;
    return hook_reason;
}

static const char *pointer_fault(const struct write_facts *facts)
{
    bool as_git_writes = facts->role == GIT_POINTER ||
                         (facts->content && facts->content->len == strlen(GIT_COMMONDIR_TEXT) &&
                          streq(facts->content->data, GIT_COMMONDIR_TEXT));
    /* git skips an empty .git, which some tools use to end its search. */
    bool empty = facts->role == GIT_POINTER && facts->content && facts->content->len == 0;
    if (empty || (as_git_writes && facts->leads_to_git_dir))
        return NULL;
    return "git follows this to its hooks and config, so it must name a guarded git directory";
}

/* A nested repository can be taken apart. */
static const char *removal_fault(const struct write_facts *facts, bool own,
                                 struct write_verdict *result)
{
    if (!own)
        return NULL;
    if (facts->role == GIT_LFS_HOOK)
        return lfs_hook_fault(facts, result);
    result->verdict.hint = facts->role == GIT_HOOK ? hook_hint : NULL;
    return "the workspace's repository keeps its hooks and config";
}

/* Today's git only reads these, and makes their directory at most. */
static const char *remote_file_fault(const struct write_facts *facts, struct write_verdict *result)
{
    if (facts->kind == WRITE_REMOVE || facts->kind == WRITE_METADATA ||
        (facts->kind == WRITE_MKDIR && !facts->moved))
        return NULL;
    result->verdict.hint = "use `git remote add`";
    return "git takes a remote's URL from this file, and a URL can name a program";
}

const char *git_write_fault(const struct policy *policy, const struct write_facts *facts, bool own,
                            struct write_verdict *result)
{
    enum write_op kind = facts->kind;
    enum git_role role = facts->role;
    if (role == GIT_ORDINARY || role == GIT_TODO)
        return NULL;
    if (role == GIT_REMOTES || role == GIT_REMOTE)
        return remote_file_fault(facts, result);
    if (kind == WRITE_REMOVE)
        return removal_fault(facts, own, result);
    result->by_content = kind == WRITE_OPEN && git_role_has_content(role);
    switch (role) {
    case GIT_CONFIG:
        /* git init changes the mode of config to see whether modes work. */
        if (kind == WRITE_METADATA)
            return NULL;
        return kind == WRITE_OPEN ? config_fault(policy, facts, result) : config_reason;
    case GIT_POINTER:
        return kind == WRITE_METADATA || kind == WRITE_MKDIR ? NULL : pointer_fault(facts);
    case GIT_COMMONDIR:
        return kind == WRITE_METADATA ? NULL : pointer_fault(facts);
    case GIT_LFS_HOOK:
        if (kind == WRITE_OPEN || kind == WRITE_METADATA)
            return lfs_hook_fault(facts, result);
        break;
    case GIT_FOUND_HOOKS:
        result->verdict.hint = "move them away, or make the repository outside the sandbox";
        return GIT_FOUND_HOOKS_REASON;
    case GIT_HOOKS:
        if ((kind == WRITE_MKDIR && !facts->moved) || (kind == WRITE_METADATA && !own))
            return NULL;
        break;
    default:
        break;
    }
    result->verdict.hint = hook_hint;
    return hook_reason;
}
