/* Codex's network settings. Its domain lists count only while its proxy is on; without the proxy,
 * an enabled network is open. */
#include "host/settings/formats/codex.h"
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static int add_domain(const struct codex *codex, const struct source *source, enum key key,
                      const char *place, const char *pattern, struct error *err)
{
    /* Codex ignores a port, so a deny holds for every one. */
    autofree char *host = xstrdup(pattern);
    char *colon = strrchr(host, ':');
    if (key == KEY_DENY_HOST && colon && colon > host &&
        (colon == strchr(host, ':') || colon[-1] == ']'))
        *colon = '\0';
    if (!starts_with(host, "**."))
        return codex_add(codex, source, key, place, host, NULL, err);
    if (codex_add(codex, source, key, place, host + strlen("**."), NULL, err) < 0)
        return -1;
    return codex_add(codex, source, key, place, host + 1, NULL, err);
}

/* Both spellings: a table of decisions, and a list for each. */
static int add_domains(const struct codex *codex, enum key key, const char *place, json_t *network,
                       struct error *err)
{
    bool allows = key == KEY_ALLOW_HOST;
    const char *list_name = allows ? "allowed_domains" : "denied_domains";
    autofree char *list_place = place_member(place, list_name);
    autofree char *table_place = place_member(place, "domains");
    struct codex_value list = codex_get(codex, network, list_name);
    for (size_t i = 0; i < entry_count(list.json); i++) {
        const char *pattern = json_string_value(entry_at(list.json, i));
        if (add_domain(codex, list.source, key, list_place, pattern, err) < 0)
            return -1;
    }
    const char *pattern;
    json_t *node;
    json_object_foreach (json_object_get(network, "domains"), pattern, node) {
        struct codex_value decision = codex_leaf(codex, node);
        if (streq(json_string_value(decision.json), allows ? "allow" : "deny") &&
            add_domain(codex, decision.source, key, table_place, pattern, err) < 0)
            return -1;
    }
    return 0;
}

static int add_sockets(const struct codex *codex, const char *place, json_t *network,
                       struct error *err)
{
    static const char all[] = "dangerously_allow_all_unix_sockets";
    autofree char *table_place = place_member(place, "unix_sockets");
    autofree char *all_place = place_member(place, all);
    const char *path;
    json_t *node;
    json_object_foreach (json_object_get(network, "unix_sockets"), path, node) {
        struct codex_value decision = codex_leaf(codex, node);
        if (streq(json_string_value(decision.json), "allow") &&
            codex_add(codex, decision.source, KEY_ALLOW_SOCKET, table_place, path, NULL, err) < 0)
            return -1;
    }
    autofree char *list_place = place_member(place, "allow_unix_sockets");
    struct codex_value list = codex_get(codex, network, "allow_unix_sockets");
    for (size_t i = 0; i < entry_count(list.json); i++) {
        if (codex_add(codex, list.source, KEY_ALLOW_SOCKET, list_place,
                      json_string_value(entry_at(list.json, i)), NULL, err) < 0)
            return -1;
    }
    struct codex_value every = codex_get(codex, network, all);
    if (!json_is_true(every.json))
        return 0;
    return codex_add(codex, every.source, KEY_ALLOW_ALL_SOCKETS, all_place, "true", NULL, err);
}

static int refuse_private(const struct codex *codex, const struct source *source, const char *place,
                          struct error *err)
{
    autofree char *inner = place_member(place, "allow_local_binding");
    for (const char *const *range = settings_private_ranges; *range; range++) {
        if (codex_add(codex, source, KEY_DENY_ADDRESS, inner, *range, NULL, err) < 0)
            return -1;
    }
    return 0;
}

/* The first value at or beneath a node of the tree that is not false or an empty list. */
static struct codex_value first_value(const struct codex *codex, json_t *node)
{
    struct codex_value value = codex_leaf(codex, node);
    if (json_is_false(value.json) || (json_is_array(value.json) && !json_array_size(value.json)))
        return (struct codex_value){0};
    for (void *at = json_object_iter(node); at && !value.source;
         at = json_object_iter_next(node, at))
        value = first_value(codex, json_object_iter_value(at));
    return value;
}

/* Rules of Codex's proxy that bawn has no twin for. */
static int refuse_unheld(const struct codex *codex, const char *place, json_t *network,
                         struct error *err)
{
    static const struct {
        const char *name;
        const char *instead;
    } unheld[] = {
        {"mitm.hooks", "request rules, such as network.allowRead"},
        {"review_domains", "network.askRead"},
        {"header_injections", "--secret"},
        {"credentials", "--secret"},
    };
    for (size_t i = 0; i < ARRAY_LEN(unheld); i++) {
        struct codex_value value = first_value(codex, value_at(network, unheld[i].name));
        if (!value.source || !codex_wants(codex, value.source))
            continue;
        autofree char *inner = xasprintf("%s.%s", place, unheld[i].name);
        error_set(err, 0, "bawn cannot hold this rule");
        error_set_fix(err, "run without Codex's settings, and use bawn's %s", unheld[i].instead);
        return fail_located(value.source, inner, err);
    }
    return 0;
}

static int add_filtered(const struct codex *codex, const char *place, json_t *network,
                        struct error *err)
{
    autofree char *mode_place = place_member(place, "mode");
    struct codex_value mode = codex_get(codex, network, "mode");
    if (mode.json && streq(json_string_value(mode.json), "limited") &&
        codex_wants(codex, mode.source)) {
        autojson json_t *every_host = json_string("*");
        if (bawn_setting_read(mode.source, key_place(KEY_REQUEST_DENY_WRITE), mode_place,
                              every_host, NULL, err) < 0)
            return -1;
    }
    if (refuse_unheld(codex, place, network, err) < 0 ||
        add_domains(codex, KEY_ALLOW_HOST, place, network, err) < 0)
        return -1;
    return add_sockets(codex, place, network, err);
}

int codex_add_network(const struct codex *codex, const struct source *enabler,
                      const char *enabled_at, const char *place, json_t *network, struct error *err)
{
    static const char feature[] = "features.network_proxy";
    static const char required[] = "experimental_network";
    json_t *feature_table = value_at(codex->tree, feature);
    json_t *required_table = value_at(codex->tree, required);
    if (add_domains(codex, KEY_DENY_HOST, place, network, err) < 0 ||
        add_domains(codex, KEY_DENY_HOST, feature, feature_table, err) < 0)
        return -1;
    if (!enabler)
        return 0;
    if (!json_is_true(codex_leaf(codex, feature_table).json) &&
        !json_is_true(codex_get(codex, feature_table, "enabled").json) &&
        !json_is_true(codex_get(codex, required_table, "enabled").json)) {
        if (json_object_get(network, "domains") && codex_wants(codex, enabler))
            source_warn(
                enabler, enabled_at,
                "Codex limits the network to the domains only with features.network_proxy = true");
        return codex_add(codex, enabler, KEY_ALLOW_HOST, enabled_at, "*", NULL, err);
    }
    if (!json_is_true(codex_get(codex, network, "allow_local_binding").json) &&
        !json_is_true(codex_get(codex, feature_table, "allow_local_binding").json) &&
        refuse_private(codex, enabler, place, err) < 0)
        return -1;
    if (add_filtered(codex, place, network, err) < 0 ||
        add_filtered(codex, feature, feature_table, err) < 0)
        return -1;
    return add_filtered(codex, required, required_table, err);
}

int codex_add_required_network(const struct codex *codex, struct error *err)
{
    static const char place[] = "experimental_network";
    json_t *table = value_at(codex->tree, place);
    struct codex_value lock = codex_get(codex, table, "managed_allowed_domains_only");
    if (json_is_true(lock.json) && lock.source == codex->requirements) {
        codex->loader->tool_locks_domains = true;
        strv_add(&codex->loader->tool_managed, lock.source->file);
    }
    return add_domains(codex, KEY_DENY_HOST, place, table, err);
}
