/* The variables that are removed or replaced by default. */
#include "host/settings/loader.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

static const char *const agent_sockets[] = {
    "SSH_AGENT_PID",         "GPG_AGENT_INFO",   "GNOME_KEYRING_CONTROL",        "TMUX",
    "VSCODE_GIT_IPC_HANDLE", "VSCODE_IPC_HOOK*", "CLAUDE_CODE_MESSAGING_SOCKET",
};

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

/* git refuses to start if one of the variables that GIT_CONFIG_COUNT promises is missing. */
static void keep_git_config_whole(struct policy *policy)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = starts_with(*entry, "GIT_CONFIG_") ? strchr(*entry, '=') : NULL;
        autofree char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        if (name &&
            (starts_with(name, "GIT_CONFIG_KEY_") || starts_with(name, "GIT_CONFIG_VALUE_")) &&
            verdict_env(policy, name, equals + 1).outcome != OUTCOME_ALLOW) {
            add_default(policy, KEY_DENY_ENV, "git settings with a credential", "GIT_CONFIG_COUNT");
            return;
        }
    }
}

void variables_scrub(struct loader *loader)
{
    struct policy *policy = loader->policy;
    add_default(policy, KEY_DENY_ENV, ORIGIN_SECRET_NAME, "*")->detail =
        json_pack("{sb}", "byValue", true);
    add_default(policy, KEY_DENY_ENV, "proxy variable", "*_PROXY");
    for (size_t i = 0; i < ARRAY_LEN(agent_sockets); i++)
        add_default(policy, KEY_DENY_ENV, "agent socket", agent_sockets[i]);
    remove_unless_reachable(policy, "SSH_AUTH_SOCK", "");
    remove_unless_reachable(policy, "DBUS_SESSION_BUS_ADDRESS", "unix:path=");
    keep_git_config_whole(policy);
}
