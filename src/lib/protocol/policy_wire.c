#include "lib/protocol/policy_wire.h"

#include "lib/base/mem.h"

/* Reading it allocates the strings of the origin too. */
static void wire_rule(struct wire *wire, struct rule *rule)
{
    wire_value(wire, rule->origin.layer);
    wire_text(wire, (char **)&rule->origin.file);
    wire_text(wire, (char **)&rule->origin.key);
    wire_text(wire, &rule->text);
    wire_text(wire, &rule->real);
    wire_value(wire, rule->number);
    wire_flag(wire, &rule->glob);
    wire_flag(wire, &rule->absent);
    wire_json(wire, &rule->detail);
}

static void wire_area(struct wire *wire, struct area *area)
{
    wire_value(wire, area->kind);
    wire_text(wire, (char **)&area->path);
    wire_text(wire, (char **)&area->source);
    wire_text(wire, (char **)&area->reason);
    wire_flag(wire, &area->is_directory);
}

static void wire_rest(struct wire *wire, struct policy *policy)
{
    struct git_targets *user = &policy->git_user_targets;
    struct strv *lists[] = {&policy->sources, &policy->variables, &policy->git_untracked,
                            &user->hooks,     &user->templates,   &user->includes};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        wire_list(wire, lists[i]);
    wire_text(wire, &policy->workspace);
    wire_text(wire, &policy->start);
    wire_text(wire, &policy->home);
    wire_text(wire, &policy->layout.store);
    wire_flag(wire, &policy->takes_no_flags);
    wire_flag(wire, &policy->as_srt);
}

void policy_write(struct buf *out, const struct policy *policy, enum policy_reader reader)
{
    struct wire wire = {.out = out};
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        size_t count = reader == FOR_GATEWAY || key_goes_inside(key) ? policy->lists[key].count : 0;
        wire_count(&wire, &count);
        for (size_t i = 0; i < count; i++)
            wire_rule(&wire, &policy->lists[key].rules[i]);
    }
    size_t areas = policy->layout.count;
    wire_count(&wire, &areas);
    for (size_t i = 0; i < areas; i++)
        wire_area(&wire, &policy->layout.areas[i]);
    wire_rest(&wire, (struct policy *)policy);
    /* A policy that lost a part of a rule must not pass for the whole. */
    wire_flag(&wire, &wire.failed);
}

static void read_rule(struct wire *wire, struct policy *policy, enum key key)
{
    autorule struct rule rule = {.key = key};
    wire_rule(wire, &rule);
    autofree char *file = (char *)rule.origin.file;
    autofree char *origin = (char *)rule.origin.key;
    wire->failed |= !rule.text || (unsigned)rule.origin.layer > LAYER_MANAGED;
    if (!wire->failed && key_type(key) == TYPE_HOST) {
        rule.host = xmalloc(sizeof *rule.host);
        wire->failed = host_pattern_parse(rule.text, rule.host, &(struct error){0}) < 0;
    }
    if (!wire->failed)
        policy_add(policy, &rule);
}

static void read_area(struct wire *wire, struct layout *layout)
{
    struct area area = {0};
    wire_area(wire, &area);
    wire->failed |=
        !area.path || area.path[0] != '/' || !area.reason || (unsigned)area.kind > AREA_COPY;
    if (!wire->failed)
        layout_put(layout, &area);
    free((char *)area.path);
    free((char *)area.source);
    free((char *)area.reason);
}

int policy_read(struct cursor *in, struct policy *policy, struct error *err)
{
    struct wire wire = {.in = *in};
    size_t count = 0;
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for (wire_count(&wire, &count); count > 0 && !wire.failed; count--)
            read_rule(&wire, policy, key);
    }
    for (wire_count(&wire, &count); count > 0 && !wire.failed; count--)
        read_area(&wire, &policy->layout);
    wire_rest(&wire, policy);
    bool incomplete = false;
    wire_flag(&wire, &incomplete);
    *in = wire.in;
    if (!wire.failed && !incomplete)
        return 0;
    policy_free(policy);
    return fail(err, "malformed policy");
}
