#include "policy/write_scope.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/protected.h"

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

bool write_in_scratch_root(const char *path)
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
    fence->base = rule_base(&fence->folded);
    bool near = glob || write_grant_touches(scope->policy, path) ||
                (cause.kind == FENCE_DENY && write_in_scratch_root(path)) ||
                (cause.kind == FENCE_DENY && path_within("/tmp", path));
    _Atomic(struct fence *) *list = near ? &scope->near : &scope->far;
    fence->next = atomic_load(list);
    atomic_store(list, fence);
}

void write_scope_add(struct write_scope *scope, const char *path, struct fence_cause cause)
{
    add_fence(scope, path, false, cause);
}

void write_scope_init(struct write_scope *scope, const struct policy *policy)
{
    static const struct {
        enum key key;
        struct fence_cause cause;
    } sources[] = {
        {KEY_REPORT, {FENCE_REPORT, NULL, "the policy asks to report this name"}},
        {KEY_PROTECT, {FENCE_PROTECT, NULL, "something outside the sandbox runs or trusts this"}},
        {KEY_DENY_WRITE, {FENCE_DENY, NULL, "the path is on the write deny list"}},
    };
    *scope = (struct write_scope){.policy = policy};
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        for_each_rule (rule, policy, sources[i].key) {
            struct fence_cause cause = sources[i].cause;
            cause.rule = rule;
            if (cause.kind == FENCE_PROTECT && rule->origin.layer == LAYER_MANAGED)
                cause.kind = FENCE_DENY;
            add_fence(scope, rule->real, rule->glob, cause);
        }
    }
}

static void free_fences(struct fence *fence)
{
    while (fence) {
        struct fence *next = fence->next;
        free(fence->exact.real);
        free(fence->folded.real);
        free(fence->base);
        free(fence);
        fence = next;
    }
}

void write_scope_free(struct write_scope *scope)
{
    free_fences(atomic_exchange(&scope->near, NULL));
    free_fences(atomic_exchange(&scope->far, NULL));
}
