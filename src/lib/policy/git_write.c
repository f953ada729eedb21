#include "lib/policy/git_write.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/git_keys.h"

static const char *const hook_reason = SAY(GIT_RUNS_HOOKS);
static const char *const hook_hint = SAY(INSTALL_HOOKS_OUTSIDE);
static const char *const config_reason = SAY(GIT_RUNS_CONFIG);

static const char *config_fault(const struct policy *policy, const struct write_facts *facts,
                                struct write_verdict *result)
{
    if (!facts->content || !facts->previous) {
        result->verdict.hint = SAY(USE_GIT_CONFIG);
        return config_reason;
    }
    autogitconfig struct git_config before = {0};
    autogitconfig struct git_config after = {0};
    if (!git_config_parse(facts->content->data, facts->content->len, &after))
        return SAY(INVALID_GIT_CONFIG);
    if (!git_config_parse(facts->previous->data, facts->previous->len, &before))
        git_config_free(&before);
    const struct git_entry *entry = git_config_fault(policy, facts->git_dir, &before, &after);
    if (!entry && facts->misplacing_key) {
        result->detail = xstrdup(facts->misplacing_key);
        result->verdict.hint = SAY(SET_OUTSIDE_SANDBOX);
        return SAY(UNGUARDED_WORK_TREE);
    }
    if (!entry)
        return NULL;
    result->detail = xstrdup(entry->key);
    result->verdict.hint =
        streq(entry->key, "core.hookspath") ? hook_hint : SAY(SET_OUTSIDE_OR_ONCE);
    return SAY(UNKNOWN_GIT_SETTING);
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
    return SAY(GIT_POINTER);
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
    return SAY(OWN_REPOSITORY_STAYS);
}

/* Today's git only reads these, and makes their directory at most. */
static const char *remote_file_fault(const struct write_facts *facts, struct write_verdict *result)
{
    if (facts->kind == WRITE_REMOVE || facts->kind == WRITE_METADATA ||
        (facts->kind == WRITE_MKDIR && !facts->moved))
        return NULL;
    result->verdict.hint = SAY(USE_GIT_REMOTE);
    return SAY(REMOTE_FILE);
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
        result->verdict.hint = SAY(MOVE_THEM_AWAY);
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
