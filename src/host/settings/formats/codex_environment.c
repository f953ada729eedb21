/* shell_environment_policy. It only removes and sets: bawn's own defaults still remove secrets. */
#include "host/settings/formats/codex.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#define BLOCK "shell_environment_policy"

/* The policy is for the commands that Codex starts. A whole agent inside needs the key that its
 * profile masks, and applies the policy to its commands itself. `kept` may be NULL. */
static int remove_unless(const struct source *source, const char *place, const char *pattern,
                         json_t *kept, struct error *err)
{
    const struct policy *policy = source->loader->policy;
    autojson json_t *spared = kept ? json_copy(kept) : json_array();
    for_each_rule (mask, policy, KEY_SECRET_ENV) {
        if (mask->origin.layer == LAYER_PROFILE && policy->lists[KEY_AGENT].count > 0)
            json_array_append_new(spared, json_string(mask->text));
    }
    autojson json_t *detail = kept ? json_object() : json_pack("{sb}", "ignoreCase", true);
    if (kept || json_array_size(spared) > 0)
        json_object_set(detail, "unless", spared);
    return source_add(source, KEY_DENY_ENV, place, pattern, detail, err);
}

static int add_inheritance(const struct codex *codex, struct error *err)
{
    static const char *const secret_words[] = {"*KEY*", "*SECRET*", "*TOKEN*"};
    struct codex_value inherit = codex_get(codex, codex->tree, BLOCK ".inherit");
    const char *which = json_string_value(inherit.json);
    if (which && !streq(which, "all")) {
        autojson json_t *kept =
            streq(which, "none")
                ? json_array()
                : json_pack("[sssssssssss]", "PATH", "SHELL", "TMPDIR", "TEMP", "TMP", "HOME",
                            "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "USER");
        if (remove_unless(inherit.source, BLOCK ".inherit", "*", kept, err) < 0)
            return -1;
    }
    static const char place[] = BLOCK ".ignore_default_excludes";
    struct codex_value ignore = codex_get(codex, codex->tree, place);
    for (size_t i = 0; json_is_false(ignore.json) && i < ARRAY_LEN(secret_words); i++) {
        if (remove_unless(ignore.source, place, secret_words[i], NULL, err) < 0)
            return -1;
    }
    return 0;
}

/* Adds the exclusions, and the patterns of the inclusions to `included`. */
static int add_filters(const struct codex *codex, json_t *included, struct error *err)
{
    struct codex_value excluded = codex_get(codex, codex->tree, BLOCK ".exclude");
    for (size_t i = 0; i < entry_count(excluded.json); i++) {
        const char *pattern = json_string_value(entry_at(excluded.json, i));
        if (remove_unless(excluded.source, BLOCK ".exclude", pattern, NULL, err) < 0)
            return -1;
    }
    const char *place = BLOCK ".include_only";
    struct codex_value only = codex_get(codex, codex->tree, place);
    for (size_t i = 0; i < entry_count(only.json); i++)
        json_array_append(included, entry_at(only.json, i));
    const char *pattern;
    json_t *node;
    json_object_foreach (value_at(codex->tree, BLOCK ".filters"), pattern, node) {
        struct codex_value filter = codex_leaf(codex, node);
        if (streq(json_string_value(filter.json), "include")) {
            json_array_append_new(included, json_string(pattern));
            place = BLOCK ".filters";
            only.source = filter.source;
        } else if (remove_unless(filter.source, BLOCK ".filters", pattern, NULL, err) < 0) {
            return -1;
        }
    }
    return json_array_size(included) ? remove_unless(only.source, place, "*", included, err) : 0;
}

int codex_add_environment(const struct codex *codex, struct error *err)
{
    autojson json_t *included = json_array();
    if (add_inheritance(codex, err) < 0 || add_filters(codex, included, err) < 0)
        return -1;
    const char *name;
    json_t *node;
    json_object_foreach (value_at(codex->tree, BLOCK ".set"), name, node) {
        struct codex_value value = codex_leaf(codex, node);
        autofree char *assignment = xasprintf("%s=%s", name, json_string_value(value.json));
        if ((json_array_size(included) == 0 || codex_matches(included, name)) &&
            source_add(value.source, KEY_SET_ENV, BLOCK ".set", assignment, NULL, err) < 0)
            return -1;
    }
    return 0;
}
