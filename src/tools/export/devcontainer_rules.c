/* Each rule goes to the firewall, goes to the engine, holds because the host is out of reach, or is
 * named. */
#include "host/secret_files/secret_files.h"
#include "host/settings/agent.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/protocol/stream.h"
#include "tools/export/devcontainer.h"
#include "tools/export/portable.h"
#include "tools/firewall/caution.h"
#include "tools/firewall/state.h"

#define AWAIT_FIREWALL "bawn firewall --status --wait"

enum {
    THOUSAND = 1000,
};

static bool names_file(const json_t *detail)
{
    return json_object_get(detail, "caCertPath") || json_object_get(detail, "extraCaCertPaths") ||
           json_object_get(detail, "clientCertificates");
}

/* Why the firewall in the container does not get a rule that a firewall could enforce. */
static const char *lost_on_the_way(const struct rule *rule)
{
    switch (rule->key) {
    case KEY_SECRET_ENV:
    case KEY_AWS_PAIR:
    case KEY_SIGV4:
    case KEY_PLAINTEXT_INJECT:
        return "no secret of the host's enters the container";
    case KEY_MITM_PROXY:
    case KEY_HTTP_PROXY_PORT:
    case KEY_SOCKS_PROXY_PORT:
        return "that proxy is out of the container's reach";
    case KEY_TLS_TERMINATE:
        return names_file(rule->detail) ? "it names files of the host" : NULL;
    case KEY_EVENTS:
        return "refusals are logged in " FIREWALL_LOG;
    case KEY_ALLOW_WEAKER:
        return streq(rule->text, "network") ? NULL : "it concerns only `bawn run`";
    default:
        return NULL;
    }
}

/* The hosts of the profile that comes with bawn, and the one for a first sign-in. */
static int allow_claude(json_t *document, struct error *err)
{
    autofree char *path = self_path("share/bawn/profiles/claude.json");
    autojson json_t *profile = agent_file_object(path);
    json_t *hosts = json_object_get(json_object_get(profile, "network"), "allowedDomains");
    if (json_array_append_new(hosts, json_string("claude.ai:443")) < 0) {
        error_set(err, 0, "cannot read Claude Code's hosts from %s", path);
        return fail_with_fix(err, "install bawn again");
    }
    for_each_json (host, hosts)
        export_append(document, "network.allowedDomains", json_incref(host));
    return 0;
}

json_t *devcontainer_policy(const struct policy *policy, struct export_result *result,
                            struct error *err)
{
    autojson json_t *document = export_settings(policy, firewall_enforces, lost_on_the_way, result);
    if (policy_is_on(policy, KEY_LOCK_DOMAINS))
        strv_add(&result->advice,
                 "Managed settings decide the hosts, so Claude Code's were not added.");
    else if (allow_claude(document, err) < 0)
        return NULL;
    return steal(document);
}

static bool touches_workspace(const struct policy *policy, const struct rule *rule)
{
    return policy->workspace &&
           (rule_covers(rule, policy->workspace) || rule_reaches_below(rule, policy->workspace));
}

/* NULL if the rule holds, by devcontainer.json or by the container's nature. */
static const char *shortfall(const struct policy *policy, const struct rule *rule)
{
    switch (rule->key) {
    case KEY_ALLOW_WRITE:
        if (!policy->workspace || !path_within(rule->real, policy->workspace))
            return "only the workspace is mounted";
        return export_workspace_is_writable(policy) ? NULL : "the whole workspace is read-only";
    case KEY_DENY_WRITE:
    case KEY_PROTECT:
        return touches_workspace(policy, rule) && export_workspace_is_writable(policy)
                   ? "the whole workspace is writable"
                   : NULL;
    case KEY_DENY_READ:
    case KEY_SECRET_FILE:
        return touches_workspace(policy, rule) ? "the whole workspace is readable" : NULL;
    case KEY_ALLOW_READ:
        return touches_workspace(policy, rule) ? NULL : "only the workspace is mounted";
    case KEY_ALLOW_HOST_PORT:
        return "allow the engine's name for the host instead, such as host.docker.internal:PORT";
    case KEY_PASS_ENV:
        return "no variable of the host's enters the container";
    case KEY_SET_ENV:
        return strstr(rule->text, "${") ? "devcontainer.json would expand the ${ in it"
                                        : export_portable(policy, rule);
    case KEY_DENY_ENV:
    case KEY_READ_ONLY:
    case KEY_MEMORY:
    case KEY_CPUS:
    case KEY_PIDS:
    case KEY_TMP_SIZE:
        return NULL;
    default:
        return "a dev container has no such setting";
    }
}

/* The path within the workspace, or NULL if a mount cannot name it. */
static const char *mount_name(const struct policy *policy, const char *path)
{
    const char *name = policy->workspace ? path_below(path, policy->workspace) : NULL;
    autojson json_t *text = name ? json_string(name) : NULL;
    return text && *name && !strpbrk(name, ",\"$\r\n") ? name : NULL;
}

/* .git is a mount too, so that it cannot be moved aside for another. */
static void add_covers(const struct policy *policy, json_t *mounts)
{
    static const char *const names[] = {".git", ".git/hooks", ".git/config"};
    autofree char *last = policy->workspace ? path_join(policy->workspace, ".git/config") : NULL;
    bool in_git = last && access(last, F_OK) == 0 && export_workspace_is_writable(policy);
    for (size_t i = 0; in_git && i < ARRAY_LEN(names); i++)
        json_array_append_new(
            mounts, json_sprintf("source=${localWorkspaceFolder}/%s,target=%s/%s,type=bind%s",
                                 names[i], DEVCONTAINER_WORKSPACE, names[i], i ? ",readonly" : ""));
    for_each_rule (rule, policy, KEY_DENY_READ) {
        const char *name = mount_name(policy, rule->real);
        if (name && secret_files_is_rule(rule) && !rule->absent)
            json_array_append_new(mounts,
                                  json_sprintf("source=/dev/null,target=%s/%s,type=bind,readonly",
                                               DEVCONTAINER_WORKSPACE, name));
    }
}

static void name_shortfalls(const struct policy *policy, struct export_result *result)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, policy, key) {
            if (!firewall_enforces(key) && export_rule_counts(policy, rule))
                export_unexpressed(result, rule, shortfall(policy, rule));
        }
    }
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (rule->origin.layer == LAYER_DEFAULT && !rule->absent &&
            !(secret_files_is_rule(rule) && mount_name(policy, rule->real)))
            export_unexpressed(result, rule, shortfall(policy, rule));
    }
    for_each_string (config, &policy->git_configs)
        strv_printf(&result->unexpressed, "the credentials in %s: git needs the file", *config);
    if (export_workspace_is_writable(policy))
        strv_add(&result->unexpressed,
                 "the other protected names, and secret files that are made later: only "
                 ".devcontainer and git's hooks and config are read-only");
}

static json_t *run_arguments(const struct policy *policy)
{
    static const struct {
        enum key key;
        const char *prefix;
    } limits[] = {
        {KEY_MEMORY, "--memory="},
        {KEY_MEMORY, "--memory-swap="},
        {KEY_PIDS, "--pids-limit="},
        {KEY_TMP_SIZE, "--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size="},
    };
    json_t *list = json_pack("[s]", "--cap-drop=ALL");
    for_each_in (limit, limits) {
        const struct rule *rule = policy_get(policy, limit->key);
        if (rule)
            json_array_append_new(list,
                                  json_sprintf("%s%ju", limit->prefix, (uintmax_t)rule->number));
    }
    const struct rule *cpus = policy_get(policy, KEY_CPUS);
    if (cpus)
        json_array_append_new(list,
                              json_sprintf("--cpus=%ju.%03ju", (uintmax_t)cpus->number / THOUSAND,
                                           (uintmax_t)cpus->number % THOUSAND));
    for_each_rule (rule, policy, KEY_PUBLISH)
        json_array_append_new(list, json_sprintf("--publish=127.0.0.1:%u:%u",
                                                 (unsigned)rule->number, rule_inner_port(rule)));
    return list;
}

/* For the user's programs only: root's entrypoint gets none of it. */
static json_t *user_environment(const struct policy *policy)
{
    static const char *const bundle_variables[] = {
        "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT"};
    json_t *variables = json_object();
    for_each_rule (rule, policy, KEY_SET_ENV) {
        if (export_rule_counts(policy, rule) && !shortfall(policy, rule))
            export_set_variable(variables, rule);
    }
    bool needs_ca = false;
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++)
        needs_ca |= firewall_enforces(key) && key_needs_ca(policy, key) &&
                    !lost_on_the_way(policy_get(policy, key));
    if (!needs_ca)
        return variables;
    json_object_set_new(variables, "NODE_EXTRA_CA_CERTS",
                        json_string(FIREWALL_DIRECTORY "/ca.pem"));
    for_each_in (name, bundle_variables)
        json_object_set_new(variables, *name, json_string(FIREWALL_DIRECTORY "/bundle.pem"));
    return variables;
}

/* Root runs only the entrypoint, so that no sudo is needed and no setuid program works. The user's
 * shell is not probed, since its start-up files could run before the firewall does. */
static const char fixed_part[] =
    "{\"name\": \"Claude Code behind bawn\","
    " \"build\": {\"dockerfile\": \"Dockerfile\"},"
    " \"containerUser\": \"root\", \"remoteUser\": \"" DEVCONTAINER_USER "\","
    " \"overrideCommand\": false, \"init\": true, \"userEnvProbe\": \"none\","
    " \"capAdd\": [\"NET_ADMIN\", \"SETUID\", \"SETGID\", \"KILL\"],"
    " \"securityOpt\": [\"no-new-privileges\"],"
    " \"onCreateCommand\": \"" AWAIT_FIREWALL "\", \"postStartCommand\": \"" AWAIT_FIREWALL "\","
    " \"waitFor\": \"postStartCommand\","
    " \"containerEnv\": {\"CLAUDE_CONFIG_DIR\": \"" DEVCONTAINER_CLAUDE_DIR "\"},"
    " \"mounts\": ["
    "  \"source=claude-${devcontainerId},target=" DEVCONTAINER_CLAUDE_DIR ",type=volume\","
    "  \"source=${localWorkspaceFolder}/.devcontainer,"
    "target=" DEVCONTAINER_WORKSPACE "/.devcontainer,type=bind,readonly\"],"
    " \"workspaceFolder\": \"" DEVCONTAINER_WORKSPACE "\"}";

json_t *devcontainer_definition(const struct policy *policy, struct export_result *result)
{
    json_t *definition = json_loads(fixed_part, 0, NULL);
    json_object_set_new(definition, "workspaceMount",
                        json_sprintf("source=${localWorkspaceFolder},target=%s,type=bind%s",
                                     DEVCONTAINER_WORKSPACE,
                                     export_workspace_is_writable(policy) ? "" : ",readonly"));
    add_covers(policy, json_object_get(definition, "mounts"));
    json_object_set_new(definition, "runArgs", run_arguments(policy));
    json_object_set_new(definition, "remoteEnv", user_environment(policy));
    name_shortfalls(policy, result);
    return definition;
}
