#include "lib/policy/write_scope.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/phrase.h"
#include "lib/policy/protected.h"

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

static void add_restriction(struct write_scope *scope, const char *path, bool glob,
                            struct restriction_cause cause)
{
    struct restriction *restriction = xmalloc(sizeof *restriction);
    *restriction = (struct restriction){.cause = cause,
                                        .exact = bare_rule(xstrdup(path), glob),
                                        .folded = bare_rule(protected_fold(path), glob)};
    if (cause.nested)
        restriction->cause.nested = restriction->nested = xstrdup(cause.nested);
    scope->count++;
    restriction->base = rule_base(&restriction->folded);
    /* Agents keep the work trees of their tasks beside their settings. */
    const char *workspace = scope->policy->workspace;
    const char *below = workspace && !cause.rule ? path_below(workspace, path) : NULL;
    if (below && starts_with(below, "worktrees/"))
        restriction->except = workspace;
    bool near = glob || write_grant_touches(scope->policy, path) ||
                (cause.kind == RESTRICTION_DENY && write_in_scratch_root(path)) ||
                (cause.kind == RESTRICTION_DENY && path_within("/tmp", path));
    _Atomic(struct restriction *) *list = near ? &scope->near : &scope->far;
    restriction->next = atomic_load(list);
    atomic_store(list, restriction);
}

void write_scope_add(struct write_scope *scope, const char *path, struct restriction_cause cause)
{
    /* Every repository leads to the user's own settings again. */
    if (cause.nested && !write_grant_touches(scope->policy, path))
        return;
    for (const struct restriction *restriction = atomic_load(&scope->near); restriction;
         restriction = restriction->next) {
        if (restriction->cause.kind == cause.kind && restriction->cause.rule == cause.rule &&
            streq(restriction->exact.real, path) &&
            (!restriction->nested || (cause.nested && streq(restriction->nested, cause.nested))))
            return;
    }
    if (cause.nested && scope->count >= MOST_FENCES)
        scope->incomplete = true;
    else
        add_restriction(scope, path, false, cause);
}

struct restriction_cause write_rule_cause(const struct rule *rule)
{
    if (rule->key == KEY_REPORT)
        return (struct restriction_cause){RESTRICTION_REPORT, rule, SAY(REPORTED_BY_RULE), NULL};
    if (rule->key == KEY_DENY_WRITE)
        return (struct restriction_cause){RESTRICTION_DENY, rule, SAY(WRITE_DENIED), NULL};
    return (struct restriction_cause){rule->origin.layer == LAYER_MANAGED ? RESTRICTION_DENY
                                                                          : RESTRICTION_PROTECT,
                                      rule, SAY(PROTECTED_BY_RULE), NULL};
}

void write_scope_init(struct write_scope *scope, const struct policy *policy)
{
    static const enum key keys[] = {KEY_REPORT, KEY_PROTECT, KEY_DENY_WRITE};
    *scope = (struct write_scope){.policy = policy};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        for_each_rule (rule, policy, keys[i])
            add_restriction(scope, rule->real, rule->glob, write_rule_cause(rule));
    }
}

static void free_restrictions(struct restriction *restriction)
{
    while (restriction) {
        struct restriction *next = restriction->next;
        free(restriction->exact.real);
        free(restriction->folded.real);
        free(restriction->base);
        free(restriction->nested);
        free(restriction);
        restriction = next;
    }
}

void write_scope_free(struct write_scope *scope)
{
    free_restrictions(atomic_exchange(&scope->near, NULL));
    free_restrictions(atomic_exchange(&scope->far, NULL));
}
