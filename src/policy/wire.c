/* A policy as JSON, between bawn's own processes. */
#include "base/mem.h"
#include "base/text.h"
#include "policy/policy.h"

/* A path need not be UTF-8, which JSON strings must be; such a one travels as a list of bytes. */
static json_t *bytes_to_json(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value)
        return value;
    value = json_array();
    for (; text && *text; text++)
        json_array_append_new(value, json_integer((unsigned char)*text));
    return value;
}

static char *bytes_from_json(const json_t *value)
{
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    if (!json_is_array(value))
        return NULL;
    struct buf text = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        buf_add_char(&text, (char)json_integer_value(json_array_get(value, i)));
    return buf_take(&text);
}

static json_t *rule_to_json(const struct rule *rule)
{
    return json_pack("[siooooIbbO?]", key_place(rule->key), (int)rule->origin.layer,
                     bytes_to_json(rule->origin.file), bytes_to_json(rule->origin.key),
                     bytes_to_json(rule->text), bytes_to_json(rule->real), (json_int_t)rule->number,
                     rule->glob, rule->absent, rule->detail);
}

static int add_rule(struct policy *policy, json_t *value, struct error *err)
{
    const char *place = NULL;
    int layer = 0;
    int glob = 0;
    int absent = 0;
    json_int_t number = 0;
    json_t *texts[4];
    json_t *detail = NULL;
    if (json_unpack(value, "[siooooIbbo!]", &place, &layer, &texts[0], &texts[1], &texts[2],
                    &texts[3], &number, &glob, &absent, &detail) < 0)
        return fail(err, "a rule has the wrong shape");
    autofree char *file = bytes_from_json(texts[0]);
    autofree char *key = bytes_from_json(texts[1]);
    autorule struct rule rule = {
        .key = key_find(place),
        .origin = {(enum layer)layer, file, key},
        .text = bytes_from_json(texts[2]),
        .real = bytes_from_json(texts[3]),
        .glob = glob,
        .absent = absent,
        .number = (uint64_t)number,
        .detail = json_is_null(detail) ? NULL : json_incref(detail),
    };
    if (rule.key == KEY_NONE || layer < LAYER_DEFAULT || layer > LAYER_MANAGED || !rule.text)
        return fail(err, "a rule for %s is not valid", place);
    if (key_type(rule.key) == TYPE_HOST) {
        rule.host = xmalloc(sizeof *rule.host);
        if (host_pattern_parse(rule.text, rule.host, err) < 0)
            return -1;
    }
    policy_add(policy, &rule);
    return 0;
}

static json_t *strings_to_json(const struct strv *list)
{
    json_t *array = json_array();
    for_each_string (item, list)
        json_array_append_new(array, bytes_to_json(*item));
    return array;
}

static void strings_from_json(const json_t *array, struct strv *list)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        char *text = bytes_from_json(json_array_get(array, i));
        if (text)
            strv_add_owned(list, text);
    }
}

static json_t *layout_to_json(const struct layout *layout)
{
    json_t *areas = json_array();
    for_each_area(area, layout) json_array_append_new(
        areas, json_pack("[ioosb]", (int)area->kind, bytes_to_json(area->path),
                         bytes_to_json(area->source), area->reason, area->is_directory));
    return json_pack("[oo]", bytes_to_json(layout->store), areas);
}

static int layout_from_json(const json_t *value, struct layout *layout, struct error *err)
{
    layout->store = bytes_from_json(json_array_get(value, 0));
    const json_t *areas = json_array_get(value, 1);
    for (size_t i = 0; i < json_array_size(areas); i++) {
        int kind = 0;
        int is_directory = 0;
        json_t *texts[2];
        const char *reason = NULL;
        if (json_unpack(json_array_get(areas, i), "[ioosb!]", &kind, &texts[0], &texts[1], &reason,
                        &is_directory) < 0)
            return fail(err, "an area has the wrong shape");
        autofree char *path = bytes_from_json(texts[0]);
        autofree char *source = bytes_from_json(texts[1]);
        if (!path || path[0] != '/' || kind < AREA_ABSENT || kind > AREA_COPY)
            return fail(err, "an area is not valid");
        layout_put(layout,
                   &(struct area){(enum area_kind)kind, path, source, reason, is_directory});
    }
    return 0;
}

json_t *policy_to_json(const struct policy *policy)
{
    json_t *rules = json_array();
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, policy, key) {
            /* A policy that lost a rule must not pass for the whole. */
            if (json_array_append_new(rules, rule_to_json(rule)) < 0)
                json_decref(steal(rules));
        }
    }
    const struct git_targets *user = &policy->git_user_targets;
    json_t *git =
        json_pack("[oooo]", strings_to_json(&user->hooks), strings_to_json(&user->templates),
                  strings_to_json(&user->includes), strings_to_json(&policy->git_untracked));
    return json_pack(
        "{so so so sb sb so so so so so so}", "layout", layout_to_json(&policy->layout), "rules",
        rules, "git", git, "takesNoFlags", policy->takes_no_flags, "asSrt", policy->as_srt,
        "workspace", bytes_to_json(policy->workspace), "start", bytes_to_json(policy->start),
        "home", bytes_to_json(policy->home), "sources", strings_to_json(&policy->sources),
        "warnings", strings_to_json(&policy->warnings), "notes", strings_to_json(&policy->notes));
}

int policy_from_json(const json_t *value, struct policy *policy, struct error *err)
{
    const json_t *rules = json_object_get(value, "rules");
    if (!json_is_array(rules))
        return fail(err, "malformed policy: it has no list of rules");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        if (add_rule(policy, json_array_get(rules, i), err) < 0) {
            policy_free(policy);
            return fail_within(err, "malformed policy");
        }
    }
    if (layout_from_json(json_object_get(value, "layout"), &policy->layout, err) < 0) {
        policy_free(policy);
        return fail_within(err, "malformed policy");
    }
    policy->takes_no_flags = json_is_true(json_object_get(value, "takesNoFlags"));
    policy->as_srt = json_is_true(json_object_get(value, "asSrt"));
    policy->workspace = bytes_from_json(json_object_get(value, "workspace"));
    policy->start = bytes_from_json(json_object_get(value, "start"));
    policy->home = bytes_from_json(json_object_get(value, "home"));
    strings_from_json(json_object_get(value, "sources"), &policy->sources);
    strings_from_json(json_object_get(value, "warnings"), &policy->warnings);
    strings_from_json(json_object_get(value, "notes"), &policy->notes);
    struct git_targets *user = &policy->git_user_targets;
    struct strv *git[] = {&user->hooks, &user->templates, &user->includes, &policy->git_untracked};
    for (size_t i = 0; i < ARRAY_LEN(git); i++)
        strings_from_json(json_array_get(json_object_get(value, "git"), i), git[i]);
    return 0;
}
