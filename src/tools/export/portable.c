#include "tools/export/portable.h"

#include "host/settings/settings.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/keys.h"
#include "lib/policy/verdict.h"

static char *relative_to(const char *path, bool glob, const char *directory, const char *mark)
{
    if (!directory || streq(directory, "/"))
        return NULL;
    autobuf struct buf quoted = {0};
    glob_quote(&quoted, directory);
    const char *below = path_below(path, glob ? buf_text(&quoted) : directory);
    return below ? xasprintf("%s%s%s", mark, *below ? "/" : "", below) : NULL;
}

char *export_path(const struct policy *policy, const char *path, bool glob)
{
    char *relative = relative_to(path, glob, policy->workspace, ".");
    if (!relative)
        relative = relative_to(path, glob, policy->home, "~");
    return relative ? relative : xstrdup(path);
}

static bool is_utf8(const char *text)
{
    autojson json_t *checked = json_string(text);
    return checked != NULL;
}

static const char *assignment_objection(const struct policy *policy, const struct rule *rule)
{
    autofree char *name = xstrndup(rule->text, strcspn(rule->text, "="));
    for_each_rule (deny, policy, KEY_DENY_ENV) {
        if (deny->origin.layer == LAYER_DEFAULT &&
            rule_removes(deny, name, rule->text + strlen(name) + 1))
            return "its value may be a secret";
    }
    autostrv struct strv assigned = {0};
    policy_environment(policy, NULL, &assigned);
    return strv_contains(&assigned, rule->text) ? NULL : "another rule overrules it";
}

/* A deny that one layer's worth of precedence could not uphold against this allow. */
static bool is_overruled(const struct policy *policy, const struct rule *allow)
{
    bool is_variable = allow->key == KEY_PASS_ENV;
    autofree char *base = is_variable ? NULL : rule_base(allow);
    for_each_rule (deny, policy, is_variable ? KEY_DENY_ENV : KEY_DENY_READ) {
        bool binds = deny->origin.layer > allow->origin.layer ||
                     (!is_variable && deny->origin.layer == LAYER_MANAGED);
        if (!binds || (allow->key == KEY_ALLOW_WRITE && allow->glob))
            continue;
        if (is_variable ? rule_removes(deny, allow->text, NULL)
                        : rule_covers(deny, base) || rule_covers(deny, allow->real))
            return true;
    }
    return false;
}

static bool has_login(const char *url)
{
    return url && strchr(url, '@');
}

const char *export_portable(const struct policy *policy, const struct rule *rule)
{
    if (!is_utf8(rule->text))
        return "it is not UTF-8";
    if (key_is_managed_only(rule->key))
        return "it binds only the machine whose managed settings hold it";
    switch (rule->key) {
    case KEY_SET_ENV:
        return assignment_objection(policy, rule);
    case KEY_PARENT_PROXY:
        return has_login(rule_detail(rule, "http")) || has_login(rule_detail(rule, "https"))
                   ? "it holds a password"
                   : NULL;
    case KEY_ALLOW_READ:
    case KEY_ALLOW_WRITE:
    case KEY_PASS_ENV:
        return is_overruled(policy, rule) ? "a deny of a higher layer overrules it" : NULL;
    default:
        return NULL;
    }
}

static json_t *path_value(const struct policy *policy, const struct rule *rule)
{
    autofree char *path = export_path(policy, rule->text, rule->glob);
    if (!rule->glob && key_type(rule->key) == TYPE_PATH && strpbrk(path, "*?[{\\"))
        return json_pack("{ss sb}", "path", path, "literal", true);
    return json_string(path);
}

static bool names_paths(const char *member)
{
    return streq(member, "path") || ends_with(member, "Path") || ends_with(member, "Paths");
}

/* A copy of part of a rule's detail. Its depth is that of the tables in host/settings/objects.c. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static json_t *copy_detail(const struct policy *policy, json_t *value, bool is_path)
{
    if (is_path && json_is_string(value)) {
        autofree char *path = export_path(policy, json_string_value(value), false);
        return json_string(path);
    }
    json_t *copy = json_copy(value);
    const char *name;
    size_t index;
    json_t *member;
    json_object_foreach (value, name, member)
        json_object_set_new(copy, name, copy_detail(policy, member, names_paths(name)));
    json_array_foreach (value, index, member)
        json_array_set_new(copy, index, copy_detail(policy, member, is_path));
    return copy;
}

static json_t *rule_value(const struct policy *policy, const struct rule *rule)
{
    switch (key_type(rule->key)) {
    case TYPE_PATH:
    case TYPE_FILE:
    case TYPE_SOCKET:
        return path_value(policy, rule);
    case TYPE_PORT:
    case TYPE_COUNT:
        return strchr(rule->text, ':') ? json_string(rule->text)
                                       : json_integer((json_int_t)rule->number);
    case TYPE_BOOL:
        return json_boolean(rule->number);
    case TYPE_OBJECT:
        return copy_detail(policy, rule->detail, false);
    case TYPE_REQUEST:
        return json_deep_copy(rule->detail);
    default:
        return json_string(rule->text);
    }
}

json_t *export_put(json_t *root, const char *place, json_t *value)
{
    autojson json_t *owned = value;
    autostrv struct strv names = {0};
    strv_split(&names, place, ".");
    for_each_string (name, &names) {
        if (!json_object_get(root, *name))
            json_object_set_new(root, *name, name[1] ? json_object() : json_incref(owned));
        root = json_object_get(root, *name);
    }
    return root;
}

void export_append(json_t *root, const char *place, json_t *value)
{
    autojson json_t *owned = value;
    json_t *list = export_put(root, place, json_array());
    for_each_json (item, list) {
        if (json_equal(item, owned))
            return;
    }
    json_array_append(list, owned);
}

void export_set_variable(json_t *variables, const struct rule *rule)
{
    autofree char *name = xstrndup(rule->text, strcspn(rule->text, "="));
    json_object_set_new(variables, name, json_string(rule->text + strlen(name) + 1));
}

static void add_rule(json_t *document, const struct policy *policy, const struct rule *rule)
{
    const char *place = key_place(rule->key);
    autojson json_t *value = rule_value(policy, rule);
    if (rule->key == KEY_SECRET_ENV)
        json_object_del(value, "source");
    if (rule->key == KEY_SET_ENV)
        export_set_variable(export_put(document, place, json_object()), rule);
    else if (rule->key == KEY_IGNORE_VIOLATIONS)
        json_array_extend(json_list(export_put(document, place, json_object()), rule->text),
                          json_object_get(rule->detail, rule->text));
    else if (key_is_list(rule->key))
        export_append(document, place, steal(value));
    else
        export_put(document, place, steal(value));
    if (rule->key == KEY_DENY_HOST && rule_detail(rule, "reason"))
        json_object_set_new(export_put(document, "network.deniedDomainReasons", json_object()),
                            rule->text, json_string(rule_detail(rule, "reason")));
}

/* Under --settings, a list of grants replaces the grant of the workspace, and no list keeps it. */
static void settle_workspace_grant(json_t *document, const struct policy *policy,
                                   export_filter *filter)
{
    struct rule grant = {.key = KEY_ALLOW_WRITE};
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (rule->origin.layer == LAYER_DEFAULT && streq(rule->origin.key, ORIGIN_WORKSPACE))
            grant = *rule;
    }
    json_t *grants = json_object_get(json_object_get(document, "filesystem"), "allowWrite");
    if (grant.text && grants)
        json_array_insert_new(grants, 0, json_string("."));
    if (grant.text || grants || !policy->workspace)
        return;
    grant.text = grant.real = policy->workspace;
    if (!filter || !filter(&grant))
        export_put(document, "filesystem.allowWrite", json_array());
}

json_t *export_settings(const struct policy *policy, bool (*concerns)(enum key key),
                        export_filter *filter, struct export_result *result)
{
    json_t *document = json_object();
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, policy, key) {
            if (!export_rule_counts(policy, rule) || (concerns && !concerns(key)))
                continue;
            const char *why = filter ? filter(rule) : NULL;
            if (!why)
                why = export_portable(policy, rule);
            if (!why)
                add_rule(document, policy, rule);
            else
                export_unexpressed(result, rule, why);
            if (!why && key == KEY_SECRET_ENV && json_object_get(rule->detail, "source"))
                export_unexpressed(result, rule, "its source stays on this machine");
        }
    }
    if (!concerns || concerns(KEY_ALLOW_WRITE))
        settle_workspace_grant(document, policy, filter);
    return document;
}

bool export_workspace_is_writable(const struct policy *policy)
{
    if (!policy->workspace)
        return !policy_is_on(policy, KEY_READ_ONLY);
    return policy_covers(policy, KEY_ALLOW_WRITE, policy->workspace) &&
           !policy_covers(policy, KEY_DENY_WRITE, policy->workspace);
}

bool export_guard_holds(enum key key)
{
    return key == KEY_DENY_READ || key == KEY_ALLOW_READ || key == KEY_DENY_WRITE ||
           key == KEY_PROTECT || key == KEY_UNPROTECT || key == KEY_REPORT ||
           key == KEY_ALLOW_GIT_CONFIG || key == KEY_DENY_ENV;
}
