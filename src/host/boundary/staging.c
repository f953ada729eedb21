#include "host/boundary/staging.h"

#include "host/settings/dirs.h"
#include "host/settings/settings.h"
#include "host/stage/apply.h"
#include "host/stage/scan.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/reach.h"
#include "lib/policy/glob.h"
#include "lib/protocol/event.h"

static char *real_state(void)
{
    autofree char *named = settings_state_path("");
    return real_path(named);
}

static const char *stored_home(const struct policy *policy)
{
    const struct area *area = layout_find(&policy->layout, policy->home);
    return area->kind == AREA_HOME ? area->source : NULL;
}

static const char *why_not(const struct policy *policy, const char *state, const char *tree)
{
    struct stat status;
    if (!policy->workspace)
        return "there is no workspace for it to go with";
    if (path_within(state, tree))
        return "bawn's own state is in there";
    if (path_within(policy->workspace, tree))
        return "the workspace is in there";
    if (stat(tree, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return "it is not a directory of your own";
    return NULL;
}

static int add_grant(const struct boundary *boundary, const struct policy *policy,
                     const struct rule *rule, struct strv *trees, struct error *err)
{
    autofree char *state = real_state();
    autostrv struct strv writable = {0};
    reach_of_grant(rule, &writable);
    for_each_string (tree, &writable) {
        const char *obstacle =
            policy_below_workspace(policy, *tree) ? NULL : why_not(policy, state, *tree);
        if (obstacle) {
            autofree char *named = rule_describe(rule);
            error_set(err, 0, "the %s boundary cannot hold %s: it would have to stage %s, and %s",
                      boundary->name, named, *tree, obstacle);
            return fail_with_fix(err, "grant a smaller directory that exists, or use --boundary "
                                      "container");
        }
        strv_add(trees, *tree);
    }
    return 0;
}

static int hold_store(const struct policy *policy, struct store *store, struct error *err)
{
    autofree char *state = real_state();
    autofree char *path = store_path(state, policy->workspace);
    return store_open(path, STORE_HOLD, store, err);
}

/* Changes that wait for review must not be applied along with this run's. */
static int require_empty(const struct policy *policy, struct error *err)
{
    autostore struct store store = STORE_CLOSED;
    int found = hold_store(policy, &store, err);
    if (found > 0)
        found = store_require_settled(&store, err) < 0 ? -1 : scan_record(&store, err);
    if (found <= 0)
        return found;
    error_set(err, 0,
              "this boundary applies the workspace's stage on exit, and that already "
              "holds changes");
    return fail_with_fix(err, "see `bawn stage diff`, then `bawn stage apply` or `bawn stage "
                              "discard`; or add --stage to go on with them");
}

static int open_grants(const struct boundary *boundary, const struct policy *policy,
                       const char *state, struct staging *staging, struct error *err)
{
    autostrv struct strv trees = {0};
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (boundary->staged && add_grant(boundary, policy, rule, &trees, err) < 0)
            return -1;
        if (!boundary->staged && rule->origin.layer == LAYER_DEFAULT &&
            streq(rule->origin.key, ORIGIN_GIT_DIRECTORY))
            strv_add(&trees, rule->real);
    }
    if (boundary->staged)
        strv_sort_unique(&trees);
    bool ephemeral = policy_is_on(policy, KEY_EPHEMERAL);
    if (ephemeral || policy_is_on(policy, KEY_STAGE))
        return stage_open(policy->workspace, ephemeral, state, &trees, &staging->stage, err);
    if (!boundary->staged || trees.count == 0)
        return 0;
    if (require_empty(policy, err) < 0 ||
        stage_open(policy->workspace, false, state, &trees, &staging->stage, err) < 0)
        return -1;
    staging->applies_on_exit = true;
    return 0;
}

int staging_open(const struct boundary *boundary, const struct policy *policy,
                 struct staging *staging, struct error *err)
{
    autofree char *state = settings_state_path("");
    if (open_grants(boundary, policy, state, staging, err) < 0)
        return -1;
    if ((!boundary->staged && !policy_is_on(policy, KEY_EPHEMERAL)) || !stored_home(policy))
        return 0;
    return stage_open(stored_home(policy), true, state, &(struct strv){0}, &staging->home, err);
}

int staging_check_plan(const struct launch *launch, struct error *err)
{
    const struct plan *plan = launch->plan;
    const char *bare = plan->root_writable ? "/" : NULL;
    for (size_t i = 0; i < plan->count && !bare; i++) {
        if (plan->steps[i].kind == STEP_WRITABLE &&
            !stage_covers(launch->stage, plan->steps[i].path))
            bare = plan->steps[i].path;
    }
    if (!bare)
        return 0;
    error_set(err, 0, "%s would be writable with no stage over it", bare);
    return fail_with_fix(err, "a granted directory has gone missing; start the command again");
}

static void add_event(json_t *events, const char *outcome, const char *path, const char *reason)
{
    json_t *event = event_failure("write", path, reason);
    (void)json_object_set_new(event, "outcome", json_string(outcome));
    (void)json_array_append_new(events, event);
}

/* Returns whether a change was refused that the policy allows. */
static bool add_events(json_t *events, const struct apply_result *result)
{
    for_each_string (path, &result->steps.reported)
        add_event(events, "report", *path, "it may run outside the sandbox later");
    for_each_string (note, &result->steps.notes)
        add_event(events, "fail", "git's refs", *note);
    bool kept = false;
    for (size_t i = 0; i < result->steps.refusals.count; i++) {
        const struct refusal *refusal = &result->steps.refusals.items[i];
        add_event(events, refusal->by_policy ? "deny" : "fail", refusal->path, refusal->reason);
        kept |= !refusal->by_policy;
    }
    return kept;
}

/* `below` is a path or a pattern, relative to the home. */
static void add_rule(struct policy *stored, const struct rule *like, const char *below)
{
    struct buf text = {0};
    if (like->glob)
        glob_quote(&text, stored->home);
    else
        buf_add_text(&text, stored->home);
    buf_printf(&text, "/%s", below);
    struct rule rule = {like->key, like->origin, xstrdup(text.data), .glob = like->glob};
    rule.real = buf_take(&text);
    policy_add(stored, &rule);
}

/* The rules of the home, moved to where bawn keeps it. */
static void make_stored_policy(const struct policy *policy, struct policy *stored)
{
    static const enum key keys[] = {KEY_DENY_WRITE, KEY_PROTECT, KEY_UNPROTECT};
    stored->home = xstrdup(stored_home(policy));
    stored->start = xstrdup(stored->home);
    stored->workspace = xstrdup(stored->home);
    struct rule grant = {.key = KEY_ALLOW_WRITE,
                         .origin = {LAYER_DEFAULT, NULL, "the workspace's own home"}};
    for_each_area (area, &policy->layout) {
        if ((area->kind == AREA_OWN || area->kind == AREA_CACHE) &&
            path_within(area->source, stored->home))
            add_rule(stored, &grant, path_below(area->source, stored->home));
    }
    grant.glob = true;
    add_rule(stored, &grant, ".*");
    for_each_in (key, keys) {
        for_each_rule (rule, policy, *key) {
            const char *below = path_below(rule->real, policy->home);
            if (below && *below)
                add_rule(stored, rule, below);
        }
    }
}

/* The result names the paths in bawn's state. */
static int apply_stored(struct stage *home, const struct policy *policy,
                        struct apply_result *result, struct error *err)
{
    struct store *store = (struct store *)stage_store(home);
    int found = store ? scan_record(store, err) : 0;
    if (found <= 0)
        return found;
    autopolicy struct policy stored = {0};
    make_stored_policy(policy, &stored);
    return stage_apply(store, &(struct apply_request){.policy = &stored, .force = true}, result,
                       err);
}

/* What cannot be applied can be made again, so it does not fail the run. */
static void apply_home(struct stage *home, const struct policy *policy, json_t *events)
{
    __attribute__((cleanup(apply_result_free))) struct apply_result result = {0};
    struct error err = {0};
    if (!policy_is_on(policy, KEY_EPHEMERAL) && apply_stored(home, policy, &result, &err) < 0)
        add_event(events, "fail", policy->home, err.text);
    autojson json_t *stored = json_array();
    (void)add_events(stored, &result);
    for_each_json (event, stored) {
        const char *below = path_below(event_text(event, "target"), stored_home(policy));
        autofree char *seen = below ? path_join(policy->home, below) : NULL;
        event_set_text(event, "target", seen);
        /* Nothing in this home runs outside. */
        if (!streq(event_text(event, "outcome"), "report"))
            (void)json_array_append(events, event);
    }
    autobuf struct buf ignored = {0};
    stage_close(home, &ignored);
}

int staging_apply(struct staging *staging, const struct policy *policy, json_t *events,
                  struct error *err)
{
    apply_home(steal(staging->home), policy, events);
    if (!staging->applies_on_exit)
        return 0;
    autobuf struct buf invitation = {0};
    stage_close(steal(staging->stage), &invitation);
    autostore struct store store = STORE_CLOSED;
    int found = hold_store(policy, &store, err);
    if (found <= 0)
        return found;
    if (invitation.len == 0)
        return store_remove(&store, err);
    __attribute__((cleanup(apply_result_free))) struct apply_result result = {0};
    if (stage_apply(&store, &(struct apply_request){.policy = policy}, &result, err) < 0)
        return fail_within(err, "cannot apply the command's changes");
    if (!add_events(events, &result))
        return result.stage_remains ? store_remove(&store, err) : 0;
    error_set(err, 0, "some of the command's changes could not be applied, and stay in the stage");
    return fail_with_fix(err, "see `bawn stage diff`, then `bawn stage apply --force` or `bawn "
                              "stage discard`");
}
