#include "host/boundary/home_stage.h"

#include "host/stage/scan.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/protocol/event.h"

static const char *stored_home(const struct policy *policy)
{
    const struct area *area = layout_find(&policy->layout, policy->home);
    return area->kind == AREA_HOME ? area->source : NULL;
}

int home_stage_open(const struct policy *policy, const char *state, struct stage **stage,
                    struct error *err)
{
    const char *home = stored_home(policy);
    return home ? stage_open(home, true, state, &(struct strv){0}, stage, err) : 0;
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
    for_each_area(area, &policy->layout)
    {
        if ((area->kind == AREA_OWN || area->kind == AREA_CACHE) &&
            path_within(area->source, stored->home))
            add_rule(stored, &grant, path_below(area->source, stored->home));
    }
    grant.glob = true;
    add_rule(stored, &grant, ".*");
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        for_each_rule (rule, policy, keys[i]) {
            const char *below = path_below(rule->real, policy->home);
            if (below && *below)
                add_rule(stored, rule, below);
        }
    }
}

int home_stage_apply(struct stage *stage, const struct policy *policy, struct apply_result *result,
                     struct error *err)
{
    struct store *store = (struct store *)stage_store(stage);
    int found = store ? scan_record(store, err) : 0;
    if (found <= 0)
        return found;
    autopolicy struct policy stored = {0};
    make_stored_policy(policy, &stored);
    return stage_apply(store, &(struct apply_request){.policy = &stored, .force = true}, result,
                       err);
}

void home_stage_add_events(const struct policy *policy, json_t *stored, json_t *events)
{
    size_t i;
    json_t *event;
    json_array_foreach (stored, i, event) {
        const char *below = path_below(event_text(event, "target"), stored_home(policy));
        /* Nothing in this home runs outside. */
        if (streq(event_text(event, "outcome"), "report"))
            continue;
        autofree char *seen = below ? path_join(policy->home, below) : NULL;
        if (seen)
            (void)json_object_set_new(event, "target", json_from_text(seen));
        (void)json_array_append(events, event);
    }
}
