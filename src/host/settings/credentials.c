/* The credentials that the defaults keep out: variables, and the stores of data/tools.json. A store
 * stays hidden where a rule opens what holds it. */
#include "host/home/tool_table.h"
#include "host/settings/loader.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/secret_value.h"
#include "lib/policy/verdict.h"

#define ORIGIN_GIT_PAIR "git setting with a credential"

static const char *const agent_sockets[] = {
    "SSH_AGENT_PID",         "GPG_AGENT_INFO",   "GNOME_KEYRING_CONTROL",        "TMUX",
    "VSCODE_GIT_IPC_HANDLE", "VSCODE_IPC_HOOK*", "CLAUDE_CODE_MESSAGING_SOCKET",
};

/* A variable that points at /dev/null, or at a directory that holds the work, names no store. */
static bool is_moved_store(const struct policy *policy, const char *path)
{
    return !path_within(path, "/dev") && !path_within(policy->home, path) &&
           !path_within(policy->start, path) && !policy_lists(policy, KEY_DENY_READ, path);
}

static void hide_store(struct loader *loader, const struct tool_row *row)
{
    const struct policy *policy = loader->policy;
    autostrv struct strv places = {0};
    tool_paths_expand(&(struct tool_paths){policy->home, .usual_only = true}, row->text, &places);
    for_each_string (place, &places)
        add_default_path(loader, KEY_DENY_READ, row->name, *place);
    autostrv struct strv moved = {0};
    if (row->text[0] == '$')
        tool_paths_expand(&(struct tool_paths){.home = policy->home}, row->text, &moved);
    for_each_string (place, &moved) {
        if (!strv_contains(&places, *place) && is_moved_store(policy, *place))
            add_default_path(loader, KEY_DENY_READ, row->name, *place);
    }
}

void stores_hide(struct loader *loader)
{
    for_each_tool_row (row, tool_secrets)
        hide_store(loader, row);
    autofree char *known_hosts = path_join(loader->policy->home, ".ssh/known_hosts");
    add_default_path(loader, KEY_ALLOW_READ, "known ssh hosts", known_hosts);
}

/* A variable that names a socket is of use exactly when the socket is allowed. */
static void remove_unless_reachable(struct policy *policy, const char *name, const char *prefix)
{
    const char *value = getenv(name);
    if (value && starts_with(value, prefix) && value[strlen(prefix)] == '/') {
        value += strlen(prefix);
        autofree char *path = xstrndup(value, *prefix ? strcspn(value, ",;") : strlen(value));
        autofree char *real = real_path(path);
        if (verdict_socket(policy, real).outcome == OUTCOME_ALLOW)
            return;
    }
    add_default(policy, KEY_DENY_ENV, "agent socket", name);
}

/* A masked variable has a stand-in, and so is still there. */
static bool is_removed(const struct policy *policy, const char *name, const char *value)
{
    struct verdict verdict = verdict_env(policy, name, value);
    return !verdict_allows(&verdict) && verdict.rule->key != KEY_SECRET_ENV;
}

/* git refuses to start if one of the variables that GIT_CONFIG_COUNT promises is missing, so a pair
 * with a credential gives way to one that means nothing. */
static void replace_git_credentials(struct policy *policy)
{
    for (unsigned i = 0;; i++) {
        autofree char *key_name = xasprintf("GIT_CONFIG_KEY_%u", i);
        autofree char *value_name = xasprintf("GIT_CONFIG_VALUE_%u", i);
        const char *key = getenv(key_name);
        const char *value = getenv(value_name);
        if (!key || !value)
            return;
        /* Nothing can be set under a name that a rule removes, so then all the pairs go. */
        if (policy_lists(policy, KEY_DENY_ENV, key_name) ||
            policy_lists(policy, KEY_DENY_ENV, value_name))
            add_default(policy, KEY_DENY_ENV, ORIGIN_GIT_PAIR, "GIT_CONFIG_COUNT");
        if (is_secret_value(VALUE_OF_SETTING, key, value))
            add_default(policy, KEY_DENY_ENV, ORIGIN_GIT_PAIR, value_name);
        if (!is_removed(policy, key_name, key) && !is_removed(policy, value_name, value))
            continue;
        autofree char *idle_key = xasprintf("%s=bawn.withheld", key_name);
        autofree char *idle_value = xasprintf("%s=true", value_name);
        add_default(policy, KEY_SET_ENV, ORIGIN_GIT_PAIR, idle_key);
        add_default(policy, KEY_SET_ENV, ORIGIN_GIT_PAIR, idle_value);
    }
}

void variables_scrub(struct loader *loader)
{
    struct policy *policy = loader->policy;
    add_default(policy, KEY_DENY_ENV, ORIGIN_SECRET_NAME, "*")->detail =
        json_pack("{sb}", "byValue", true);
    add_default(policy, KEY_DENY_ENV, "proxy variable", "*_PROXY");
    for_each_in (name, agent_sockets)
        add_default(policy, KEY_DENY_ENV, "agent socket", *name);
    remove_unless_reachable(policy, "SSH_AUTH_SOCK", "");
    remove_unless_reachable(policy, "DBUS_SESSION_BUS_ADDRESS", "unix:path=");
    replace_git_credentials(policy);
}
