#include "tools/export/export.h"

#include "lib/base/mem.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

#define KIND(name) extern const struct export_kind export_kind_##name;
#include "kinds.def"
#undef KIND

const struct export_kind *const export_kinds[] = {
#define KIND(name) &export_kind_##name,
#include "kinds.def"
#undef KIND
    NULL,
};

const char *export_value(const struct export_request *request, size_t index, const char *fallback)
{
    const struct strv *values = &request->choices[index].values;
    return values->count > 0 ? values->items[values->count - 1] : fallback;
}

int export_check_image(const char *flag, const char *name, struct error *err)
{
    if (!name || (strspn(name, ALPHANUMERIC) > 0 && !name[strspn(name, ALPHANUMERIC "._-/:@")]))
        return 0;
    return fail(err, "%s: \"%s\" is not the name of an image", flag, name);
}

void export_add_file(struct export_result *result, const char *name, mode_t mode,
                     struct buf *content)
{
    result->files = array_grow(result->files, result->file_count, sizeof *result->files);
    result->files[result->file_count++] = (struct export_file){xstrdup(name), *content, mode};
    *content = (struct buf){0};
}

static int add_piece(const char *bytes, size_t len, void *out)
{
    buf_add(out, bytes, len);
    return 0;
}

void export_add_json(struct buf *out, const json_t *value)
{
    /* It fails only on text that is not UTF-8, which jansson's constructors refuse. */
    (void)json_dump_callback(value, add_piece, out,
                             JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    buf_add_char(out, '\n');
}

bool export_rule_counts(const struct policy *policy, const struct rule *rule)
{
    return rule->origin.layer != LAYER_DEFAULT &&
           (key_is_list(rule->key) || rule == policy_get(policy, rule->key));
}

void export_unexpressed(struct export_result *result, const struct rule *rule, const char *why)
{
    autofree char *shown = rule_describe(rule);
    autofree char *line = xasprintf("%s: %s", shown, why);
    if (!strv_contains(&result->unexpressed, line))
        strv_add_owned(&result->unexpressed, steal(line));
}

void export_unexpressed_key(struct export_result *result, const struct policy *policy, enum key key,
                            const char *why)
{
    for_each_rule (rule, policy, key) {
        if (export_rule_counts(policy, rule) && (key_type(key) != TYPE_BOOL || rule->number))
            export_unexpressed(result, rule, why);
    }
}

void export_result_free(struct export_result *result)
{
    for (size_t i = 0; i < result->file_count; i++) {
        free(result->files[i].name);
        buf_free(&result->files[i].content);
    }
    free(result->files);
    strv_free(&result->unexpressed);
    strv_free(&result->advice);
    *result = (struct export_result){0};
}
