#include "lib/policy/write.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/git_write.h"
#include "lib/policy/protected.h"

/* Whether a glob spells out this name as a directory on the way to what it matches. */
static bool glob_passes_through(const struct restriction *restriction, const char *folded)
{
    autofree char *step = xasprintf("/%s/", path_name(folded));
    return strstr(restriction->folded.real + strlen(restriction->base) - 1, step) &&
           rule_reaches_below(&restriction->folded, folded);
}

static bool restriction_applies(const struct restriction *restriction,
                                const struct write_facts *facts)
{
    if (restriction->cause.kind == RESTRICTION_GIT_DIR ||
        restriction->cause.kind == RESTRICTION_STAYS)
        return facts->kind == WRITE_REMOVE && facts->moved &&
               path_within(restriction->base, facts->folded);
    if (restriction->cause.kind == RESTRICTION_NO_LINK)
        return facts->kind == WRITE_SYMLINK && path_within(restriction->base, facts->folded);
    if (restriction->except && path_within(facts->path, restriction->except))
        return false;
    if (rule_covers(&restriction->exact, facts->path))
        return true;
    /* A built-in name holds in every case, since a checkout elsewhere may fold it. */
    if (rule_covers(&restriction->folded, facts->folded))
        return !restriction->cause.rule || facts->ignores_case(facts->path);
    /* A link on the way would give the restricted path a second name without its restriction. */
    return facts->kind == WRITE_SYMLINK &&
           (path_within(restriction->base, facts->folded) ||
            (restriction->exact.glob && glob_passes_through(restriction, facts->folded)));
}

static const struct restriction *strongest(const struct restriction *list,
                                           const struct write_facts *facts,
                                           const struct restriction *best)
{
    for (const struct restriction *each = list; each; each = each->next) {
        bool relevant = !facts->scratch || each->cause.kind == RESTRICTION_DENY;
        if (relevant && (!best || each->cause.kind < best->cause.kind) &&
            restriction_applies(each, facts) &&
            !(each->cause.nested &&
              (facts->kind == WRITE_REMOVE || facts->is_gone(each->cause.nested))))
            best = each;
    }
    return best;
}

static bool is_own_git_dir(const struct write_scope *scope, const char *git_dir)
{
    if (!git_dir)
        return false;
    autofree char *folded = protected_fold(git_dir);
    for (const struct restriction *each = scope->near; each; each = each->next) {
        if (each->cause.kind == RESTRICTION_GIT_DIR && streq(each->base, folded))
            return true;
    }
    return false;
}

/* A rule for a path that is not there yet also lets the directories above it be made. */
static const struct rule *rule_permitting(const struct policy *policy, enum key key,
                                          const struct write_facts *facts)
{
    const struct rule *covering = write_rule_covering(policy, key, facts->path);
    if (covering || facts->kind != WRITE_MKDIR || facts->moved)
        return covering;
    return write_rules_reach_below(policy, key, facts->path);
}

/* The rules for what an agent shares with its runs outside, such as its history. */
static bool is_for_data(const struct rule *rule)
{
    return json_object_get(rule->detail, "data") != NULL;
}

static const struct rule *data_grant_covering(const struct policy *policy, const char *path)
{
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (is_for_data(rule) && rule_covers(rule, path))
            return rule;
    }
    return NULL;
}

static const struct rule *grant_at(const struct policy *policy, const char *path)
{
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (!rule->glob && streq(rule->real, path))
            return rule;
    }
    return NULL;
}

static bool is_bawns_work_file(const struct write_facts *facts)
{
    if (!strstr(facts->folded, "/.bawn-"))
        return false;
    bool deleting = facts->kind == WRITE_REMOVE && !facts->moved;
    return strstr(facts->folded, "/.bawn-apply-") ||
           (!deleting && starts_with(path_name(facts->folded), COPY_PREFIX));
}

/* A second name counts, since writes through it would go unnoticed. */
static bool adds_content(const struct write_facts *facts)
{
    return facts->kind == WRITE_OPEN || facts->kind == WRITE_TRUNCATE ||
           facts->kind == WRITE_LINK || facts->kind == WRITE_SYMLINK ||
           (facts->kind == WRITE_MKDIR && facts->moved);
}

/* Names above the grant are not the command's doing, and bawn's caches hold only dependencies. */
static const char *reported_name(const struct policy *policy, const struct rule *grant,
                                 const struct write_facts *facts)
{
    bool in_workspace = policy_below_workspace(policy, facts->path);
    if (!in_workspace && grant->origin.layer == LAYER_DEFAULT)
        return NULL;
    autofree char *base = in_workspace ? NULL : rule_base(grant);
    const char *below = path_below(facts->path, base ? base : policy->workspace);
    /* Folding keeps the components, so count them back from the end. */
    size_t components = 1;
    for (const char *at = below; at && *at; at++)
        components += *at == '/';
    const char *relative = facts->folded + strlen(facts->folded);
    while (relative > facts->folded && (relative[-1] != '/' || --components > 0))
        relative--;
    const char *reason = protected_reported(relative);
    if (!reason && facts->kind == WRITE_SYMLINK && !protected_in_dependency(relative) &&
        (protected_is_container(path_name(facts->folded)) || facts->role == GIT_TODO))
        reason = SAY(LINK_STEERS_TOOLS);
    return reason;
}

static struct write_verdict refusal(const struct rule *rule, const char *reason)
{
    return (struct write_verdict){.verdict = {.rule = rule, .reason = reason}};
}

/* Whether the next run reads or searches this to learn what to protect and hide. It does so as the
 * owner, and its command could give the mode back afterwards. */
static bool next_run_must_read(const struct write_scope *scope, const struct write_facts *facts)
{
    if (facts->role == GIT_CONFIG || facts->role == GIT_POINTER || facts->role == GIT_COMMONDIR ||
        facts->role == GIT_HOOKS)
        return true;
    for (const struct restriction *each = scope->near; each; each = each->next) {
        if (each->exact.glob || each->cause.kind >= RESTRICTION_NO_LINK)
            continue;
        const char *inside =
            each->cause.kind == RESTRICTION_GIT_DIR ? path_below(facts->folded, each->base) : NULL;
        if (path_within(each->base, facts->folded) ||
            (inside && (path_within(inside, "worktrees") || path_within(inside, "modules"))))
            return true;
    }
    for_each_rule (rule, scope->policy, KEY_DENY_READ) {
        if (!rule->glob && rule_reaches_below(rule, facts->path))
            return true;
    }
    return false;
}

/* The verdict of the protected and reported names, supposing that the path is granted. */
static struct write_verdict judge_names(const struct write_scope *scope,
                                        const struct write_facts *facts,
                                        const struct restriction *restriction)
{
    const struct policy *policy = scope->policy;
    struct write_verdict result = {0};
    if (restriction && restriction->cause.kind != RESTRICTION_REPORT) {
        result = refusal(restriction->cause.rule, restriction->cause.reason);
        result.restricted = true;
    } else if (facts->locks_out && next_run_must_read(scope, facts)) {
        result.verdict.reason = SAY(MUST_STAY_READABLE);
    } else if (facts->role != GIT_ORDINARY) {
        bool own = is_own_git_dir(scope, facts->git_dir);
        result.verdict.reason = git_write_fault(policy, facts, own, &result);
    }
    if (!result.verdict.reason)
        result.verdict.outcome = OUTCOME_ALLOW;
    if (!result.verdict.reason && !result.by_content)
        return result;
    const struct rule *lift = rule_permitting(policy, KEY_UNPROTECT, facts);
    /* Data is freed only from a built-in name around it, such as ~/.codex. */
    if (lift && is_for_data(lift) && (!result.restricted || result.verdict.rule))
        lift = NULL;
    if (!lift && facts->role == GIT_CONFIG && policy_is_on(policy, KEY_ALLOW_GIT_CONFIG) &&
        !result.restricted)
        lift = policy_get(policy, KEY_ALLOW_GIT_CONFIG);
    if (lift) {
        bool risky = result.verdict.reason && adds_content(facts) && !is_for_data(lift);
        result.verdict = (struct verdict){.outcome = risky ? OUTCOME_REPORT : OUTCOME_ALLOW,
                                          .rule = lift,
                                          .reason = risky ? result.verdict.reason : NULL};
        result.by_content = result.restricted = false;
    }
    return result;
}

/* Names the first obstacle, and the flags that remove all of them. */
static void refuse_with_remedies(struct write_verdict *result, const struct verdict *read,
                                 bool granted)
{
    bool protected = !verdict_allows(&result->verdict);
    bool hidden = !verdict_allows(read);
    size_t count = 0;
    if (hidden)
        result->remedies[count++] = read->remedy;
    if (!granted)
        result->remedies[count++] = KEY_ALLOW_WRITE;
    if (protected)
        result->remedies[count++] = KEY_UNPROTECT;
    if (hidden || !granted) {
        free(steal(result->detail));
        result->by_content = result->restricted = false;
        result->ungranted = !hidden;
        result->verdict = (struct verdict){.rule = hidden ? read->rule : NULL,
                                           .reason = hidden ? HIDDEN_REASON : UNGRANTED_REASON};
    }
    result->verdict.remedy = result->remedies[0];
}

/* Finishes the verdict of the names for a path that stays in the workspace's own home. */
static struct write_verdict judge_kept(const struct policy *policy, const struct write_facts *facts,
                                       const struct area *area, struct write_verdict result)
{
    struct verdict read =
        area->kind == AREA_CACHE ? verdict_read(policy, facts->path) : verdict_allow(NULL, NULL);
    /* Whoever writes a protected name means the real one, which takes a grant too. But scripts run
     * `git config --global` for their own sake. */
    if (!result.verdict.rule && streq(path_name(facts->path), ".gitconfig"))
        result = (struct write_verdict){.verdict.outcome = OUTCOME_ALLOW};
    if (!verdict_allows(&read) || !verdict_allows(&result.verdict)) {
        refuse_with_remedies(&result, &read, !result.restricted);
    } else if (facts->kind == WRITE_REMOVE && facts->moved &&
               layout_has_below(&policy->layout, facts->path)) {
        free(result.detail);
        return refusal(NULL, SAY(HOLDS_A_PLACEMENT));
    } else {
        result.verdict = verdict_allow(NULL, SAY(STAYS_IN_OWN_HOME));
    }
    return result;
}

struct write_verdict verdict_write(const struct write_scope *scope, const struct write_facts *facts)
{
    const struct policy *policy = scope->policy;
    const struct rule *grant = rule_permitting(policy, KEY_ALLOW_WRITE, facts);
    const struct restriction *restriction = strongest(atomic_load(&scope->near), facts, NULL);
    if (!grant && !facts->scratch)
        restriction = strongest(atomic_load(&scope->far), facts, restriction);
    if (restriction && restriction->cause.kind == RESTRICTION_DENY) {
        struct write_verdict denied = refusal(restriction->cause.rule, restriction->cause.reason);
        denied.verdict.hint =
            restriction->cause.rule ? SAY(NO_FLAG_OVERRIDES) : SAY(RESTART_WITH_ALLOW_READ);
        denied.restricted = grant != NULL;
        return denied;
    }
    if (facts->scratch)
        return (struct write_verdict){.verdict = verdict_allow(NULL, SAY(DIRECTORY_PRIVATE))};
    if (is_bawns_work_file(facts))
        return refusal(NULL, SAY(WORK_FILE_NAME));

    if (facts->kind == WRITE_SYMLINK) {
        const struct rule *replaced = grant_at(policy, facts->path);
        if (replaced)
            return refusal(replaced, SAY(LINK_REPLACES_GRANT));
        const struct rule *data = data_grant_covering(policy, facts->path);
        if (data)
            return refusal(data, SAY(AGENT_FOLLOWS_LINK));
    }

    struct write_verdict result = judge_names(scope, facts, restriction);
    const struct area *kept = grant ? NULL : layout_keeps(&policy->layout, facts->path);
    if (kept)
        return judge_kept(policy, facts, kept, result);
    struct verdict read = verdict_read(policy, facts->path);
    if (!grant || !verdict_allows(&read) || !verdict_allows(&result.verdict)) {
        refuse_with_remedies(&result, &read, grant != NULL);
        if (result.ungranted && !policy->workspace && path_within(facts->path, policy->start))
            result.verdict.hint = SAY(NO_WORKSPACE_HERE);
        return result;
    }
    if (result.verdict.outcome == OUTCOME_REPORT)
        return result;
    const char *reported = NULL;
    if (adds_content(facts))
        reported = restriction && restriction->cause.kind == RESTRICTION_REPORT
                       ? restriction->cause.reason
                       : reported_name(policy, grant, facts);
    result.verdict = verdict_allow(grant, SAY(PATH_WRITABLE));
    if (reported)
        result.verdict = (struct verdict){
            OUTCOME_REPORT, restriction ? restriction->cause.rule : NULL, .reason = reported};
    return result;
}

static bool rules_differ_below(const struct write_scope *scope, const char *path,
                               const char *folded)
{
    for (const struct restriction *each = scope->near; each; each = each->next) {
        if (rule_reaches_below(&each->folded, folded) || rule_reaches_below(&each->exact, path))
            return true;
    }
    bool kept = layout_keeps(&scope->policy->layout, path);
    for (const struct restriction *each = kept ? scope->far : NULL; each; each = each->next) {
        if (rule_reaches_below(&each->folded, folded))
            return true;
    }
    return write_rules_reach_below(scope->policy, KEY_DENY_READ, path);
}

bool write_move_needs_walk(const struct write_scope *scope, const char *from, const char *to)
{
    autofree char *folded_from = protected_fold(from);
    autofree char *folded_to = protected_fold(to);
    return protected_is_container(path_name(folded_to)) || data_grant_covering(scope->policy, to) ||
           (protected_in_dependency(folded_from) && !protected_in_dependency(folded_to)) ||
           rules_differ_below(scope, from, folded_from) || rules_differ_below(scope, to, folded_to);
}
