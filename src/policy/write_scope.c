#include "policy/write_scope.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/protected.h"

enum {
    MOST_FENCES = 1 << 16,
};

const struct rule *write_rule_covering(const struct policy *policy, enum key key, const char *path)
{
    const struct rule_list *list = &policy->lists[key];
    for (size_t i = list->count; i-- > 0;) {
        if (rule_covers(&list->rules[i], path))
            return &list->rules[i];
    }
    return NULL;
}

bool write_rules_reach_below(const struct policy *policy, enum key key, const char *directory)
{
    for_each_rule (rule, policy, key) {
        if (rule_reaches_below(rule, directory))
            return true;
    }
    return false;
}

bool write_grant_touches(const struct policy *policy, const char *path)
{
    return write_rule_covering(policy, KEY_ALLOW_WRITE, path) ||
           write_rules_reach_below(policy, KEY_ALLOW_WRITE, path);
}

static bool write_in_scratch_root(const char *path)
{
    return starts_with(path, "/tmp/") || starts_with(path, "/dev/shm/");
}

static struct rule bare_rule(char *path, bool glob)
{
    return (struct rule){.key = KEY_DENY_WRITE, .text = path, .real = path, .glob = glob};
}

static void add_fence(struct write_scope *scope, const char *path, bool glob,
                      struct fence_cause cause)
{
    struct fence *fence = xmalloc(sizeof *fence);
    *fence = (struct fence){.cause = cause,
                            .exact = bare_rule(xstrdup(path), glob),
                            .folded = bare_rule(protected_fold(path), glob)};
    if (cause.nested)
        fence->cause.nested = fence->nested = xstrdup(cause.nested);
    scope->count++;
    fence->base = rule_base(&fence->folded);
    /* Agents keep the work trees of their tasks beside their settings. */
    const char *workspace = scope->policy->workspace;
    const char *below = workspace && !cause.rule ? path_below(workspace, path) : NULL;
    if (below && starts_with(below, "worktrees/"))
        fence->except = workspace;
    bool near = glob || write_grant_touches(scope->policy, path) ||
                (cause.kind == FENCE_DENY && write_in_scratch_root(path)) ||
                (cause.kind == FENCE_DENY && path_within("/tmp", path));
    _Atomic(struct fence *) *list = near ? &scope->near : &scope->far;
    fence->next = atomic_load(list);
    atomic_store(list, fence);
}

void write_scope_add(struct write_scope *scope, const char *path, struct fence_cause cause)
{
    /* Every repository leads to the user's own settings again. */
    if (cause.nested && !write_grant_touches(scope->policy, path))
        return;
    for (const struct fence *fence = atomic_load(&scope->near); fence; fence = fence->next) {
        if (fence->cause.kind == cause.kind && fence->cause.rule == cause.rule &&
            streq(fence->exact.real, path) &&
            (!fence->nested || (cause.nested && streq(fence->nested, cause.nested))))
            return;
    }
    if (cause.nested && scope->count >= MOST_FENCES)
        scope->incomplete = true;
    else
        add_fence(scope, path, false, cause);
}

struct fence_cause write_rule_cause(const struct rule *rule)
{
    if (rule->key == KEY_REPORT)
        return (struct fence_cause){FENCE_REPORT, rule, "the policy asks to report this name",
                                    NULL};
    if (rule->key == KEY_DENY_WRITE)
        return (struct fence_cause){FENCE_DENY, rule, "the path is on the write deny list", NULL};
    return (struct fence_cause){rule->origin.layer == LAYER_MANAGED ? FENCE_DENY : FENCE_PROTECT,
                                rule, "something outside the sandbox runs or trusts this", NULL};
}

void write_scope_init(struct write_scope *scope, const struct policy *policy)
{
    static const enum key keys[] = {KEY_REPORT, KEY_PROTECT, KEY_DENY_WRITE};
    *scope = (struct write_scope){.policy = policy};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        for_each_rule (rule, policy, keys[i])
            add_fence(scope, rule->real, rule->glob, write_rule_cause(rule));
    }
}

static void free_fences(struct fence *fence)
{
    while (fence) {
        struct fence *next = fence->next;
        free(fence->exact.real);
        free(fence->folded.real);
        free(fence->base);
        free(fence->nested);
        free(fence);
        fence = next;
    }
}

void write_scope_free(struct write_scope *scope)
{
    free_fences(atomic_exchange(&scope->near, NULL));
    free_fences(atomic_exchange(&scope->far, NULL));
}
