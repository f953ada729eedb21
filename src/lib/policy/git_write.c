#include "lib/policy/git_write.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/git_keys.h"

static const char *fault(struct write_verdict *result, const char *reason, const char *hint)
{
    result->verdict.hint = hint;
    return reason;
}

static const char *config_fault(const struct policy *policy, const struct write_facts *facts,
                                struct write_verdict *result)
{
    if (!facts->content || !facts->previous)
        return fault(result, SAY(GIT_RUNS_CONFIG), SAY(USE_GIT_CONFIG));
    autogitconfig struct git_config before = {0};
    autogitconfig struct git_config after = {0};
    if (!git_config_parse(facts->content->data, facts->content->len, &after))
        return SAY(INVALID_GIT_CONFIG);
    if (!git_config_parse(facts->previous->data, facts->previous->len, &before))
        git_config_free(&before);
    const struct git_entry *entry = git_config_fault(policy, facts->git_dir, &before, &after);
    if (!entry && !facts->misplacing_key)
        return NULL;
    result->detail = xstrdup(entry ? entry->key : facts->misplacing_key);
    if (!entry)
        return fault(result, SAY(UNGUARDED_WORK_TREE), SAY(SET_OUTSIDE_SANDBOX));
    bool is_hooks = streq(entry->key, "core.hookspath");
    return fault(result, SAY(UNKNOWN_GIT_SETTING),
                 is_hooks ? SAY(INSTALL_HOOKS_OUTSIDE) : SAY(SET_OUTSIDE_OR_ONCE));
}

/* Whether the change leaves git nothing to run but git-lfs's own hooks. */
static bool is_harmless_to_hooks(const struct write_facts *facts, bool own)
{
    enum write_op kind = facts->kind;
    if (facts->role == GIT_HOOKS)
        return (kind == WRITE_MKDIR && !facts->moved) || (kind == WRITE_METADATA && !own);
    const char *name = path_name(facts->folded);
    if (facts->role != GIT_LFS_HOOK || !facts->previous ||
        !git_hook_is_stock(name, facts->previous))
        return false;
    if (kind == WRITE_OPEN)
        return facts->content && facts->content->len > 0 && git_hook_is_stock(name, facts->content);
    return kind == WRITE_METADATA || kind == WRITE_REMOVE;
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

const char *git_write_fault(const struct policy *policy, const struct write_facts *facts, bool own,
                            struct write_verdict *result)
{
    enum write_op kind = facts->kind;
    enum git_role role = facts->role;
    /* A nested repository can be taken apart. */
    if (role == GIT_ORDINARY || role == GIT_TODO || (kind == WRITE_REMOVE && !own))
        return NULL;
    /* Today's git only reads these, and makes their directory at most. */
    if (role == GIT_REMOTES || role == GIT_REMOTE) {
        bool harmless = kind == WRITE_REMOVE || kind == WRITE_METADATA ||
                        (kind == WRITE_MKDIR && !facts->moved);
        return harmless ? NULL : fault(result, SAY(REMOTE_FILE), SAY(USE_GIT_REMOTE));
    }
    if (kind == WRITE_REMOVE && role != GIT_LFS_HOOK)
        return fault(result, SAY(OWN_REPOSITORY_STAYS),
                     role == GIT_HOOK ? SAY(INSTALL_HOOKS_OUTSIDE) : NULL);
    result->by_content = kind == WRITE_OPEN && git_role_has_content(role);
    switch (role) {
    case GIT_CONFIG:
        /* git init changes the mode of config to see whether modes work. */
        if (kind == WRITE_METADATA)
            return NULL;
        return kind == WRITE_OPEN ? config_fault(policy, facts, result) : SAY(GIT_RUNS_CONFIG);
    case GIT_POINTER:
        return kind == WRITE_METADATA || kind == WRITE_MKDIR ? NULL : pointer_fault(facts);
    case GIT_COMMONDIR:
        return kind == WRITE_METADATA ? NULL : pointer_fault(facts);
    case GIT_FOUND_HOOKS:
        return fault(result, SAY(HOOKS_ALREADY_THERE), SAY(MOVE_THEM_AWAY));
    default:
        if (is_harmless_to_hooks(facts, own))
            return NULL;
        return fault(result, SAY(GIT_RUNS_HOOKS), SAY(INSTALL_HOOKS_OUTSIDE));
    }
}
