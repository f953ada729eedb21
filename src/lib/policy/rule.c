/* One rule: against a path, and back to text. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/glob.h"
#include "lib/policy/policy.h"

void rule_free(struct rule *rule)
{
    free(steal(rule->text));
    free(steal(rule->real));
    free(steal(rule->host));
    json_decref(steal(rule->detail));
}

const char *rule_detail(const struct rule *rule, const char *name)
{
    return json_text(rule->detail, name);
}

ptrdiff_t rule_cover_length(const struct rule *rule, const char *path)
{
    if (!rule->real || rule->real[0] != '/')
        return -1;
    if (rule->glob)
        return glob_cover_length(rule->real, path);
    if (!path_within(path, rule->real))
        return -1;
    return rule->real[1] ? (ptrdiff_t)strlen(rule->real) : 0;
}

bool rule_covers(const struct rule *rule, const char *path)
{
    return rule_cover_length(rule, path) >= 0;
}

bool rule_reaches_below(const struct rule *rule, const char *directory)
{
    if (!rule->real || rule->real[0] != '/')
        return false;
    if (rule->glob)
        return glob_reaches_below(rule->real, directory);
    const char *below = path_below(rule->real, directory);
    return below && *below;
}

char *rule_base(const struct rule *rule)
{
    return rule->glob ? glob_base(rule->real) : xstrdup(rule->real);
}

char *rule_describe(const struct rule *rule)
{
    const struct origin *origin = &rule->origin;
    const char *key = origin->key ? origin->key : key_place(rule->key);
    enum key_type type = key_type(rule->key);
    /* The value of a variable may be a secret. */
    int shown = (int)(type == TYPE_ASSIGNMENT ? strcspn(rule->text, "=") : strlen(rule->text));
    struct buf text = {0};
    if (origin->layer == LAYER_DEFAULT) {
        buf_printf(&text, "default \"%.*s\" (%s)", shown, rule->text, key);
        return buf_take(&text);
    }
    buf_add_text(&text, key);
    if (shown > 0 && (type != TYPE_BOOL || !rule->number))
        buf_printf(&text, " \"%.*s\"", shown, rule->text);
    if (origin->file)
        buf_printf(&text, " in %s", origin->file);
    return buf_take(&text);
}
