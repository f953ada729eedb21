#include "tools/export/export.h"

#include "lib/base/mem.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

int export_check_image(const char *flag, const char *name, struct error *err)
{
    if (!name || (strspn(name, ALPHANUMERIC) > 0 && !name[strspn(name, ALPHANUMERIC "._-/:@")]))
        return 0;
    return fail(err, "%s: \"%s\" is not the name of an image", flag, name);
}

void export_add_file(struct export_result *result, const char *name, mode_t mode,
                     struct buf *content)
{
    struct export_file file = {xstrdup(name), *content, mode};
    (void)array_add(result->files, result->file_count, file);
    *content = (struct buf){0};
}

char *export_json_text(const json_t *value)
{
    /* It fails only on text that is not UTF-8, which jansson's constructors refuse. */
    autofree char *text = json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    return xasprintf("%s\n", text ? text : "");
}

void export_add_document(struct export_result *result, const char *name, mode_t mode,
                         json_t *document)
{
    autofree char *text = export_json_text(document);
    struct buf content = {0};
    buf_add_text(&content, text);
    export_add_file(result, name, mode, &content);
    json_decref(document);
}

bool export_rule_counts(const struct policy *policy, const struct rule *rule)
{
    return rule->origin.layer != LAYER_DEFAULT &&
           (key_is_list(rule->key) || rule == policy_get(policy, rule->key));
}

void export_unexpressed(struct export_result *result, const struct rule *rule, const char *why)
{
    if (!why || (key_type(rule->key) == TYPE_BOOL && !rule->number))
        return;
    autofree char *shown = rule_describe(rule);
    autofree char *line = xasprintf("%s: %s", shown, why);
    if (!strv_contains(&result->unexpressed, line))
        strv_add_owned(&result->unexpressed, steal(line));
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
