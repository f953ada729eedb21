#include "host/live/learned_rules.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/protected.h"
#include "lib/protocol/advice.h"

enum {
    MOST_ENTRIES = 5000,
};

static const enum key proposable[] = {
    KEY_ALLOW_WRITE, KEY_ALLOW_READ,      KEY_ALLOW_DEVICE,
    KEY_ALLOW_HOST,  KEY_ALLOW_HOST_PORT, KEY_ALLOW_SOCKET,
};

/* Parts of the addresses of sockets that hold keys, or that run programs outside on request. */
static const char *const powerful_sockets[] = {
    "docker", "podman", "containerd", "crio",    "lxd",  "incus", "libvirt", "agent",
    "gnupg",  "/ssh",   "keyring",    "systemd", "dbus", "/bus",  "tmux",    ".X11-unix",
};

/* Takes `value`. */
static void note(struct learned_rules *learned, json_t **set, const char *name, json_t *value)
{
    autojson json_t *owned = value;
    if (json_object_get(*set, name))
        return;
    learned->overflowed = learned->size == MOST_ENTRIES;
    if (learned->overflowed)
        return;
    if (!*set)
        *set = json_object();
    learned->size += json_object_set(*set, name, owned) == 0;
}

static enum key key_of_flag(const char *flag)
{
    for_each_in (key, proposable) {
        if (flag && streq(key_flag(*key), flag))
            return *key;
    }
    return KEY_NONE;
}

static bool holds_name(const char *directory, const char *base, const char *name)
{
    autofree char *path = base ? path_join(base, name) : NULL;
    return path && path_within(path, directory) && !streq(path, directory);
}

/* The names beneath ~/.config and ~/.local/share have credential stores for neighbours. */
static bool holds_protected_name(const struct policy *policy, const char *directory)
{
    for_each_rule (rule, policy, KEY_PROTECT) {
        if (!rule->glob && rule_reaches_below(rule, directory))
            return true;
    }
    for (const struct protected_name *entry = protected_names; entry->name; entry++) {
        bool in_project = entry->anchor == ANCHOR_PROJECT;
        bool in_home = in_project || entry->anchor == ANCHOR_HOME;
        if ((in_home && holds_name(directory, policy->home, entry->name)) ||
            (in_project && holds_name(directory, policy->workspace, entry->name)))
            return true;
    }
    return false;
}

static const char *object_to_path(const struct policy *policy, enum key key, const char *value)
{
    autofree char *path = event_unquote_path(value);
    /* A settings file reads {a,b} as other paths than the one that is judged here. */
    const char *brace = strchr(value, '{');
    if (strchr(value, '\\') || (brace && strchr(brace, ',')))
        return "its name cannot be written in a settings file";
    if (path_within(policy->home, path))
        return "the rule would cover the whole home directory";
    for_each_rule (deny, policy, KEY_DENY_READ) {
        bool is_store =
            deny->origin.layer == LAYER_DEFAULT || json_object_get(deny->detail, "credential");
        if (is_store && rule_covers(deny, path))
            return "it is a credential store";
        /* A pattern such as the one for .env files reaches below any path, even a file's. */
        if (is_store && !deny->glob && rule_reaches_below(deny, path))
            return "the rule would cover a directory that holds credential stores";
        if (key == KEY_ALLOW_READ && deny->origin.layer > LAYER_NAMED && rule_covers(deny, path))
            return "a settings file cannot reopen what a flag hides";
    }
    if (key == KEY_ALLOW_WRITE && holds_protected_name(policy, path))
        return "the rule would cover a directory that holds protected names";
    return NULL;
}

static const char *object_to_host(const struct policy *policy, const char *value)
{
    struct host host;
    uint16_t port = 0;
    if (host_parse_with_port(value, strlen(value), &host, &port, &(struct error){0}) < 0)
        return "it is not a host name";
    if (host.kind == HOST_NAME)
        return NULL;
    struct verdict verdict = verdict_address(policy, &host, port, &host, false);
    return verdict_allows(&verdict) ? NULL : "it is an address of this machine or of its cloud";
}

/* Why a flag must not become a rule, or NULL. */
static const char *object_to(const struct policy *policy, const char *flag, const char *value)
{
    enum key key = key_of_flag(flag);
    if (key == KEY_NONE || !value)
        return flag && streq(flag, key_flag(KEY_UNPROTECT)) ? "it is a protected name"
                                                            : "no list of rules allows it";
    if (key == KEY_ALLOW_HOST)
        return object_to_host(policy, value);
    if (key == KEY_ALLOW_SOCKET && value[0] == '@' && glob_has_wildcard(value))
        return "its name cannot be written in a settings file";
    for_each_in (part, powerful_sockets) {
        if (key == KEY_ALLOW_SOCKET && strstr(value, *part))
            return "the socket may hold keys, or run programs outside the sandbox";
    }
    return value[0] == '/' ? object_to_path(policy, key, value) : NULL;
}

static const char *word(const json_t *flags, size_t index)
{
    return json_string_value(json_array_get(flags, index));
}

void learned_rules_take_event(struct learned_rules *learned, const json_t *event)
{
    if (!streq_any(event_text(event, "outcome"), "deny", "ask"))
        return;
    autojson json_t *advised = json_deep_copy(event);
    event_advise(advised, learned->policy);
    const json_t *flags = json_object_get(advised, "flags");
    const char *hint = event_text(advised, "hint");
    const char *objection = flags ? NULL : *hint ? hint : event_text(advised, "reason");
    for (size_t i = 0; i < json_array_size(flags) && !objection; i += 2)
        objection = object_to(learned->policy, word(flags, i), word(flags, i + 1));
    if (objection) {
        autofree char *name =
            xasprintf("%s %s", event_text(event, "kind"), event_text(event, "target"));
        note(learned, &learned->withheld, name, json_string(objection));
        return;
    }
    for (size_t i = 0; i < json_array_size(flags); i += 2)
        note(learned, &learned->values[key_of_flag(word(flags, i))], word(flags, i + 1),
             json_null());
}

bool learned_rules_keep(struct learned_rules *learned, const struct rule *rule)
{
    if (key_of_flag(key_flag(rule->key)) == KEY_NONE)
        return false;
    autobuf struct buf value = {0};
    if (rule->text[0] == '/' && !rule->glob)
        event_quote_path(&value, rule->text);
    else
        buf_add_text(&value, rule->text);
    note(learned, &learned->values[rule->key], buf_text(&value), json_null());
    return true;
}

/* Whether a parent directory, or the host on every port, is in the set too. */
static bool is_implied(const json_t *set, enum key key, const char *value)
{
    char separator = key == KEY_ALLOW_HOST ? ':' : '/';
    for (const char *at = value; value[0] != '@' && *at && (at = strchr(at + 1, separator));) {
        autofree char *wider = xstrndup(value, (size_t)(at - value));
        if (json_object_get(set, wider))
            return true;
    }
    return false;
}

static json_t *list_rules(json_t *set, enum key key)
{
    autostrv struct strv values = {0};
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (set, name, unused) {
        if (!is_implied(set, key, name))
            strv_add(&values, name);
    }
    strv_sort_unique(&values);
    json_t *list = json_array();
    for_each_string (value, &values) {
        uint64_t port = 0;
        bool is_port = key_type(key) == TYPE_PORT && parse_uint(*value, UINT16_MAX, &port);
        (void)json_array_append_new(list,
                                    is_port ? json_integer((json_int_t)port) : json_string(*value));
    }
    return list;
}

static bool grants_workspace_by_default(const struct policy *policy)
{
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        if (grant->origin.layer == LAYER_DEFAULT && policy->workspace &&
            streq(grant->real, policy->workspace))
            return true;
    }
    return false;
}

json_t *learned_rules_settings(const struct learned_rules *learned, size_t *count)
{
    json_t *settings =
        json_pack("{ss}", LEARNED_RULES_MARK,
                  "by `bawn run --learn`. The command chose these rules: read them before use");
    *count = 0;
    for (size_t i = 0; i < ARRAY_LEN(proposable); i++) {
        enum key key = proposable[i];
        autojson json_t *list = list_rules(learned->values[key], key);
        if (json_array_size(list) == 0)
            continue;
        *count += json_array_size(list);
        /* In a file for --settings this list replaces the workspace grant. */
        if (key == KEY_ALLOW_WRITE && grants_workspace_by_default(learned->policy))
            (void)json_array_insert_new(list, 0, json_string("."));
        const char *dot = strchr(key_place(key), '.');
        autofree char *section = xstrndup(key_place(key), (size_t)(dot - key_place(key)));
        if (!json_object_get(settings, section))
            (void)json_object_set_new(settings, section, json_object());
        (void)json_object_set(json_object_get(settings, section), dot + 1, list);
    }
    if (learned->withheld)
        (void)json_object_set(settings, "_notProposed", learned->withheld);
    return settings;
}

void learned_rules_free(struct learned_rules *learned)
{
    for_each_in (set, learned->values)
        json_decref(*set);
    json_decref(learned->withheld);
    *learned = (struct learned_rules){0};
}
