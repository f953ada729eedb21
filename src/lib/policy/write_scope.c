#include "lib/policy/write_scope.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/phrase.h"
#include "lib/policy/protected.h"

enum {
    MOST_RESTRICTIONS = 1 << 16,
};

const struct rule *write_rules_reach_below(const struct policy *policy, enum key key,
                                           const char *directory)
{
    for_each_rule (rule, policy, key) {
        if (rule_reaches_below(rule, directory))
            return rule;
    }
    return NULL;
}

bool write_grant_touches(const struct policy *policy, const char *path)
{
    return write_rule_covering(policy, KEY_ALLOW_WRITE, path) ||
           write_rules_reach_below(policy, KEY_ALLOW_WRITE, path);
}

static void add_restriction(struct write_scope *scope, const char *path, bool glob,
                            struct restriction_cause cause)
{
    struct restriction *restriction = xmalloc(sizeof *restriction);
    cause.nested = cause.nested ? xstrdup(cause.nested) : NULL;
    *restriction = (struct restriction){.cause = cause,
                                        .exact = {.real = xstrdup(path), .glob = glob},
                                        .folded = {.real = protected_fold(path), .glob = glob}};
    scope->count++;
    restriction->base = rule_base(&restriction->folded);
    /* Agents keep the work trees of their tasks beside their settings. */
    const char *workspace = scope->policy->workspace;
    const char *below = workspace && !cause.rule ? path_below(workspace, path) : NULL;
    if (below && starts_with(below, "worktrees/"))
        restriction->except = workspace;
    bool in_scratch = starts_with(path, "/tmp/") || starts_with(path, "/dev/shm/") ||
                      path_within("/tmp", path) || path_within("/dev/shm", path);
    bool near = glob || write_grant_touches(scope->policy, path) ||
                (cause.kind == RESTRICTION_DENY && in_scratch);
    _Atomic(struct restriction *) *list = near ? &scope->near : &scope->far;
    restriction->next = atomic_load(list);
    atomic_store(list, restriction);
}

void write_scope_add(struct write_scope *scope, const char *path, struct restriction_cause cause)
{
    /* Every repository leads to the user's own settings again. */
    if (cause.nested && !write_grant_touches(scope->policy, path))
        return;
    for (const struct restriction *each = scope->near; each; each = each->next) {
        if (each->cause.kind == cause.kind && each->cause.rule == cause.rule &&
            streq(each->exact.real, path) &&
            (!each->cause.nested || (cause.nested && streq(each->cause.nested, cause.nested))))
            return;
    }
    if (cause.nested && scope->count >= MOST_RESTRICTIONS)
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
    for_each_in (key, keys) {
        for_each_rule (rule, policy, *key)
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
        free((char *)restriction->cause.nested);
        free(restriction);
        restriction = next;
    }
}

void write_scope_free(struct write_scope *scope)
{
    free_restrictions(atomic_exchange(&scope->near, NULL));
    free_restrictions(atomic_exchange(&scope->far, NULL));
}
