/* Codex's network settings. Its domain lists count only while its proxy is on; without the proxy,
 * an enabled network is open. */
#include "host/settings/formats/codex.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

/* A domain, or the path of a socket. */
static int add_pattern(const struct source *source, enum key key, const char *place,
                       const char *pattern, struct error *err)
{
    /* Codex ignores a port, so a deny holds for every one. */
    autofree char *text = xstrdup(pattern);
    char *colon = strrchr(text, ':');
    if (key == KEY_DENY_HOST && colon && colon > text &&
        (colon == strchr(text, ':') || colon[-1] == ']'))
        *colon = '\0';
    if (key == KEY_ALLOW_SOCKET || !starts_with(text, "**."))
        return source_add(source, key, place, text, NULL, err);
    return source_add_each(source, key, place, TEXTS(text + strlen("**."), text + 1), err);
}

/* The member `name` is a list of patterns, or a table of them with a decision for each. */
static int add_patterns(const struct codex *codex, enum key key, const char *place, json_t *network,
                        const char *name, struct error *err)
{
    autofree char *inner = place_member(place, name);
    struct codex_value list = codex_get(codex, network, name);
    for (size_t i = 0; i < entry_count(list.json); i++) {
        if (add_pattern(list.source, key, inner, json_string_value(entry_at(list.json, i)), err) <
            0)
            return -1;
    }
    const char *pattern;
    json_t *node;
    json_object_foreach (json_object_get(network, name), pattern, node) {
        struct codex_value decision = codex_leaf(codex, node);
        if (streq(json_string_value(decision.json), key == KEY_DENY_HOST ? "deny" : "allow") &&
            add_pattern(decision.source, key, inner, pattern, err) < 0)
            return -1;
    }
    return 0;
}

static int deny_domains(const struct codex *codex, const char *place, json_t *network,
                        struct error *err)
{
    if (add_patterns(codex, KEY_DENY_HOST, place, network, "denied_domains", err) < 0)
        return -1;
    return add_patterns(codex, KEY_DENY_HOST, place, network, "domains", err);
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
    for_each_in (rule, unheld) {
        struct codex_value value = first_value(codex, value_at(network, rule->name));
        if (!value.source || value.source->muted)
            continue;
        autofree char *inner = xasprintf("%s.%s", place, rule->name);
        error_set(err, 0, "bawn cannot hold this rule");
        error_set_fix(err, "run without Codex's settings, and use bawn's %s", rule->instead);
        return fail_located(value.source, inner, err);
    }
    return 0;
}

static int add_filtered(const struct codex *codex, const char *place, json_t *network,
                        struct error *err)
{
    static const char all[] = "dangerously_allow_all_unix_sockets";
    autofree char *mode_place = place_member(place, "mode");
    autofree char *all_place = place_member(place, all);
    autojson json_t *every_host = json_string("*");
    struct codex_value mode = codex_get(codex, network, "mode");
    if (mode.json && streq(json_string_value(mode.json), "limited") && !mode.source->muted &&
        bawn_key_read(mode.source, KEY_REQUEST_DENY_WRITE, mode_place, every_host, err) < 0)
        return -1;
    if (refuse_unheld(codex, place, network, err) < 0 ||
        add_patterns(codex, KEY_ALLOW_HOST, place, network, "allowed_domains", err) < 0 ||
        add_patterns(codex, KEY_ALLOW_HOST, place, network, "domains", err) < 0 ||
        add_patterns(codex, KEY_ALLOW_SOCKET, place, network, "unix_sockets", err) < 0 ||
        add_patterns(codex, KEY_ALLOW_SOCKET, place, network, "allow_unix_sockets", err) < 0)
        return -1;
    struct codex_value every = codex_get(codex, network, all);
    if (!json_is_true(every.json))
        return 0;
    return source_add(every.source, KEY_ALLOW_ALL_SOCKETS, all_place, "true", NULL, err);
}

int codex_add_network(const struct codex *codex, const struct source *enabler,
                      const char *enabled_at, const char *place, json_t *network, struct error *err)
{
    static const char feature[] = "features.network_proxy";
    static const char required[] = "experimental_network";
    json_t *feature_table = value_at(codex->tree, feature);
    json_t *required_table = value_at(codex->tree, required);
    if (deny_domains(codex, place, network, err) < 0 ||
        deny_domains(codex, feature, feature_table, err) < 0)
        return -1;
    if (!enabler)
        return 0;
    if (!json_is_true(codex_leaf(codex, feature_table).json) &&
        !json_is_true(codex_get(codex, feature_table, "enabled").json) &&
        !json_is_true(codex_get(codex, required_table, "enabled").json)) {
        if (json_object_get(network, "domains"))
            source_warn(
                enabler, enabled_at,
                "Codex limits the network to the domains only with features.network_proxy = true");
        return source_add(enabler, KEY_ALLOW_HOST, enabled_at, "*", NULL, err);
    }
    autofree char *binding = place_member(place, "allow_local_binding");
    if (!json_is_true(codex_get(codex, network, "allow_local_binding").json) &&
        !json_is_true(codex_get(codex, feature_table, "allow_local_binding").json) &&
        source_add_each(enabler, KEY_DENY_ADDRESS, binding, settings_private_ranges, err) < 0)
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
    return deny_domains(codex, place, table, err);
}
