#include "lib/protocol/policy_codec.h"

#include "lib/base/mem.h"

/* Reading it allocates the strings of the origin too. */
static void codec_rule(struct codec *codec, struct rule *rule)
{
    codec_value(codec, rule->origin.layer);
    codec_text(codec, (char **)&rule->origin.file);
    codec_text(codec, (char **)&rule->origin.key);
    codec_text(codec, &rule->text);
    codec_text(codec, &rule->real);
    codec_value(codec, rule->number);
    codec_flag(codec, &rule->glob);
    codec_flag(codec, &rule->absent);
    codec_json(codec, &rule->detail);
}

static void codec_area(struct codec *codec, struct area *area)
{
    codec_value(codec, area->kind);
    codec_text(codec, (char **)&area->path);
    codec_text(codec, (char **)&area->source);
    codec_text(codec, (char **)&area->reason);
    codec_flag(codec, &area->is_directory);
}

static void codec_rest(struct codec *codec, struct policy *policy)
{
    struct git_targets *user = &policy->git_user_targets;
    struct strv *lists[] = {&policy->sources, &policy->variables, &policy->git_untracked,
                            &user->hooks,     &user->templates,   &user->includes};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        codec_list(codec, lists[i]);
    codec_text(codec, &policy->workspace);
    codec_text(codec, &policy->shared_git);
    codec_text(codec, &policy->start);
    codec_text(codec, &policy->home);
    codec_text(codec, &policy->layout.store);
    codec_flag(codec, &policy->takes_no_flags);
    codec_flag(codec, &policy->as_srt);
}

void policy_write(struct buf *out, const struct policy *policy, enum policy_reader reader)
{
    struct codec codec = {.out = out};
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        size_t count = reader == FOR_GATEWAY || key_goes_inside(key) ? policy->lists[key].count : 0;
        codec_count(&codec, &count);
        for (size_t i = 0; i < count; i++)
            codec_rule(&codec, &policy->lists[key].rules[i]);
    }
    size_t areas = policy->layout.count;
    codec_count(&codec, &areas);
    for (size_t i = 0; i < areas; i++)
        codec_area(&codec, &policy->layout.areas[i]);
    codec_rest(&codec, (struct policy *)policy);
    /* A policy that lost a part of a rule must not pass for the whole. */
    codec_flag(&codec, &codec.failed);
}

static void read_rule(struct codec *codec, struct policy *policy, enum key key)
{
    autorule struct rule rule = {.key = key};
    codec_rule(codec, &rule);
    autofree char *file = (char *)rule.origin.file;
    autofree char *origin = (char *)rule.origin.key;
    codec->failed |= !rule.text || (unsigned)rule.origin.layer > LAYER_MANAGED;
    if (!codec->failed && key_type(key) == TYPE_HOST) {
        rule.host = xmalloc(sizeof *rule.host);
        codec->failed = host_pattern_parse(rule.text, rule.host, &(struct error){0}) < 0;
    }
    if (!codec->failed)
        policy_add(policy, &rule);
}

static void read_area(struct codec *codec, struct layout *layout)
{
    struct area area = {0};
    codec_area(codec, &area);
    codec->failed |=
        !area.path || area.path[0] != '/' || !area.reason || (unsigned)area.kind > AREA_COPY;
    if (!codec->failed)
        layout_put(layout, &area);
    free((char *)area.path);
    free((char *)area.source);
    free((char *)area.reason);
}

int policy_read(struct cursor *in, struct policy *policy, struct error *err)
{
    struct codec codec = {.in = *in};
    size_t count = 0;
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for (codec_count(&codec, &count); count > 0 && !codec.failed; count--)
            read_rule(&codec, policy, key);
    }
    for (codec_count(&codec, &count); count > 0 && !codec.failed; count--)
        read_area(&codec, &policy->layout);
    codec_rest(&codec, policy);
    bool incomplete = false;
    codec_flag(&codec, &incomplete);
    *in = codec.in;
    if (!codec.failed && !incomplete)
        return 0;
    policy_free(policy);
    return fail(err, "malformed policy");
}
