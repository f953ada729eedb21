/* The merged tree, and the check of each file that goes into it. */
#include "host/settings/formats/codex.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

struct codex_value codex_leaf(const struct codex *codex, json_t *node)
{
    if (!json_is_array(node))
        return (struct codex_value){0};
    return (struct codex_value){&codex->sources[json_integer_value(json_array_get(node, 0))],
                                json_array_get(node, 1)};
}

struct codex_value codex_get(const struct codex *codex, json_t *table, const char *place)
{
    return codex_leaf(codex, value_at(table, place));
}

bool codex_matches(json_t *patterns, const char *text)
{
    for (size_t i = 0; i < entry_count(patterns); i++) {
        if (glob_match_name(json_string_value(entry_at(patterns, i)), text, true))
            return true;
    }
    return false;
}

void codex_merge(json_t *tree, json_t *table, size_t source_index)
{
    const char *key;
    json_t *value;
    json_object_foreach (table, key, value) {
        if (json_is_null(value))
            continue;
        if (!json_is_object(value)) {
            json_object_set_new(tree, key, json_pack("[IO]", (json_int_t)source_index, value));
            continue;
        }
        if (!json_is_object(json_object_get(tree, key)))
            json_object_set_new(tree, key, json_object());
        codex_merge(json_object_get(tree, key), value, source_index);
    }
}

static const char modes[] = "read-only workspace-write danger-full-access";

static const struct field workspace_write[] = {
    {"writable_roots", FIELD_TEXT, .list = true},
    {"network_access", .type = FIELD_BOOL},
    {"exclude_slash_tmp", .type = FIELD_BOOL},
    {"exclude_tmpdir_env_var", .type = FIELD_BOOL},
    {0},
};

static const struct field environment[] = {
    {"inherit", FIELD_TEXT, .choices = "all core none"},
    {"ignore_default_excludes", .type = FIELD_BOOL},
    {"exclude", FIELD_TEXT, .list = true},
    {"include_only", FIELD_TEXT, .list = true},
    {"filters", FIELD_TEXT, .map = true, .choices = "include exclude"},
    {"set", FIELD_TEXT, .map = true},
    {"experimental_use_profile", .type = FIELD_BOOL},
    {0},
};

static const struct field network[] = {
    {"enabled", .type = FIELD_BOOL},
    {"domains", FIELD_TEXT, .map = true, .choices = "allow deny none"},
    {"unix_sockets", FIELD_TEXT, .map = true, .choices = "allow deny none"},
    {"allowed_domains", FIELD_TEXT, .list = true},
    {"denied_domains", FIELD_TEXT, .list = true},
    {"managed_allowed_domains_only", .type = FIELD_BOOL},
    {"allow_local_binding", .type = FIELD_BOOL},
    {"dangerously_allow_all_unix_sockets", .type = FIELD_BOOL},
    {"dangerously_allow_non_loopback_proxy", .type = FIELD_BOOL},
    {"allow_upstream_proxy", .type = FIELD_BOOL},
    {"enable_socks5", .type = FIELD_BOOL},
    {"enable_socks5_udp", .type = FIELD_BOOL},
    {"proxy_url", .type = FIELD_TEXT},
    {"socks_url", .type = FIELD_TEXT},
    {"mode", FIELD_TEXT, .choices = "limited full"},
    {"transparent_tcp", .type = FIELD_BOOL},
    {"http_port", FIELD_INTEGER, .most = UINT16_MAX},
    {"socks_port", FIELD_INTEGER, .most = UINT16_MAX},
    {"allow_unix_sockets", FIELD_TEXT, .list = true},
    {"credential_broker", .type = FIELD_BOOL},
    {"credentials", .type = FIELD_ANY},
    {"header_injections", .type = FIELD_ANY},
    {"mitm", .type = FIELD_ANY},
    {"review_domains", .type = FIELD_ANY},
    {0},
};

static const struct field profile[] = {
    {"extends", .type = FIELD_TEXT},
    {"description", .type = FIELD_TEXT},
    {"workspace_roots", FIELD_BOOL, .map = true},
    {"filesystem", FIELD_ANY, .map = true},
    {"network", FIELD_OBJECT, .members = network},
    {"credentials", FIELD_OBJECT, .members = (const struct field[]){{0}}},
    {0},
};

static const struct field required_files[] = {
    {"deny_read", FIELD_TEXT, .list = true},
    {0},
};

static const struct field remote[] = {
    {"hostname_patterns", FIELD_TEXT, .list = true},
    {"allowed_sandbox_modes", FIELD_TEXT, .list = true},
    {0},
};

static const struct field top_level[] = {
    {"sandbox_mode", FIELD_TEXT, .choices = modes},
    {"sandbox_workspace_write", FIELD_OBJECT, .members = workspace_write},
    {"default_permissions", .type = FIELD_TEXT},
    {"project_root_markers", FIELD_TEXT, .list = true},
    {"shell_environment_policy", FIELD_OBJECT, .members = environment},
    {"allowed_sandbox_modes", FIELD_TEXT, .list = true},
    {"allowed_permission_profiles", FIELD_BOOL, .map = true},
    {"remote_sandbox_config", FIELD_OBJECT, .list = true, .members = remote},
    {"experimental_network", FIELD_OBJECT, .members = network},
    {"permissions", FIELD_ANY, .map = true},
};

/* What the table of top-level keys cannot say. */
static int check_blocks(const struct source *source, json_t *table, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(table, "permissions"), name, value) {
        const struct field *members = streq(name, "filesystem") ? required_files : profile;
        autofree char *place = place_member("permissions", name);
        if (fields_read(source, place, members, value, NULL, err) < 0)
            return -1;
    }
    value = value_at(table, "features.network_proxy");
    if (json_is_object(value) &&
        fields_read(source, "features.network_proxy", network, value, NULL, err) < 0)
        return -1;
    json_t *variables = json_object_get(table, "shell_environment_policy");
    if (json_object_get(variables, "filters") &&
        (json_object_get(variables, "exclude") || json_object_get(variables, "include_only")))
        return fail_at(source, "shell_environment_policy.filters", err,
                       "cannot stand beside exclude or include_only");
    return 0;
}

static int check_table(const struct source *source, const char *place, json_t *table,
                       struct error *err)
{
    for_each_in (field, top_level) {
        json_t *value = json_object_get(table, field->name);
        autofree char *inner = place_member(place, field->name);
        if (value && field_read(source, inner, field, value, NULL, err) < 0)
            return -1;
    }
    return check_blocks(source, table, err);
}

int codex_check(const struct source *source, struct error *err)
{
    json_t *root = source->document->root;
    const char *names[ARRAY_LEN(top_level) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LEN(top_level); i++)
        names[i] = top_level[i].name;
    if (source_check_slips(source, names, err) < 0 || check_table(source, "", root, err) < 0)
        return -1;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(root, "profiles"), name, value) {
        autofree char *place = place_member("profiles", name);
        if (check_table(source, place, value, err) < 0)
            return -1;
    }
    return 0;
}
