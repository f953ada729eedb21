/* Which rules reach the proxy of a cluster, and what its Secret must hold. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/loopback.h"
#include "tools/export/kubernetes.h"
#include "tools/export/portable.h"

static const char no_file_rules[] = "a pod without the guard has no rules for single paths";
static const char no_host[] = "a pod has no way to the machine that it runs on";
static const char no_stage[] = "a pod has no stage; its workspace is a volume";

/* Any other key is enforced by the proxy or the pod, or widens something that a pod leaves shut. */
static const char *const objections[KEY_END] = {
    [KEY_ALLOW_WRITE] = "a pod can write /home/agent, /tmp, and all of /workspace or none of it",
    [KEY_DENY_WRITE] = no_file_rules,
    [KEY_DENY_READ] = "the agent can read all that is in its image and its volumes",
    [KEY_PROTECT] = no_file_rules,
    [KEY_REPORT] = no_file_rules,
    [KEY_ALLOW_DEVICE] = "the restricted level allows no devices",
    [KEY_ALLOW_HOST_PORT] = no_host,
    [KEY_PUBLISH] = "nothing may connect to the agent's pod",
    [KEY_SSH] = no_host,
    [KEY_SIGN_COMMITS] = no_host,
    [KEY_ALLOW_SOCKET] = no_host,
    [KEY_ALLOW_ALL_SOCKETS] = no_host,
    [KEY_ASK] = "there is nobody to ask, so other hosts are refused",
    [KEY_MITM_PROXY] = no_host,
    [KEY_HTTP_PROXY_PORT] = no_host,
    [KEY_SOCKS_PROXY_PORT] = no_host,
    [KEY_SECRET_FILE] = "files of this machine do not reach the pod; mask a variable instead",
    [KEY_PASS_ENV] = "the pod inherits no variables; set it with --env, or mask it with --secret",
    [KEY_DENY_ENV] = "variables that the image sets stay",
    [KEY_EVENTS] = "the events go to the proxy's log",
    [KEY_STAGE] = no_stage,
    [KEY_PIDS] = "only the kubelet can limit processes, with podPidsLimit",
    [KEY_KERNEL] = "the RuntimeClass chooses the kernel",
    [KEY_NESTED_USERNS] = "the runtime's seccomp profile decides this",
    [KEY_EXCLUDED_COMMAND] = "every command runs in the pod",
};

static const char *objection(const struct rule *rule)
{
    if (rule->key == KEY_ALLOW_HOST && host_is_loopback(&rule->host->host))
        return "it would open the proxy's own pod";
    return objections[rule->key];
}

/* Returns the path in the pod. */
static json_t *move_file(struct kubernetes_proxy *proxy, const char *path, const char *kind)
{
    char *key = xasprintf("%s-%zu.pem", kind, proxy->files.count + 1);
    strv_add_owned(&proxy->file_keys, key);
    strv_add(&proxy->files, path);
    return json_sprintf(KUBERNETES_SECRET_DIR "/%s", key);
}

static void move_member(struct kubernetes_proxy *proxy, json_t *object, const char *name,
                        const char *kind)
{
    const char *path = json_text(object, name);
    if (path)
        json_object_set_new(object, name, move_file(proxy, path, kind));
}

static json_t *move_tls_files(struct kubernetes_proxy *proxy, const json_t *detail)
{
    json_t *tls = json_deep_copy(detail);
    proxy->has_own_ca = json_object_get(tls, "caKeyPath") != NULL;
    move_member(proxy, tls, "caCertPath", "ca");
    move_member(proxy, tls, "caKeyPath", "ca-key");
    json_t *roots = json_object_get(tls, "extraCaCertPaths");
    for (size_t i = 0; i < json_array_size(roots); i++)
        json_array_set_new(roots, i,
                           move_file(proxy, json_string_value(json_array_get(roots, i)), "root"));
    for_each_json (entry, json_object_get(tls, "clientCertificates")) {
        move_member(proxy, entry, "certPath", "client");
        move_member(proxy, entry, "keyPath", "client-key");
    }
    return tls;
}

static bool is_beyond_guard(enum key key)
{
    return !export_guard_holds(key);
}

void kubernetes_plan_proxy(const struct policy *policy, bool has_guard,
                           struct kubernetes_proxy *proxy, struct export_result *result)
{
    static const char *const kept[] = {"network", "credentials", "ignoreViolations", "allowWeaker"};
    autojson json_t *whole =
        export_settings(policy, has_guard ? is_beyond_guard : NULL, objection, result);
    autojson json_t *settings = json_object();
    /* A missing member is not set. */
    for_each_in (name, kept)
        json_object_set(settings, *name, json_object_get(whole, *name));
    json_t *network = json_object_get(settings, "network");
    const struct rule *tls = policy_get(policy, KEY_TLS_TERMINATE);
    if (tls && json_object_get(network, "tlsTerminate"))
        json_object_update_new(json_object_get(network, "tlsTerminate"),
                               move_tls_files(proxy, tls->detail));
    for_each_json (entry, json_object_get(json_object_get(settings, "credentials"), "envVars"))
        strv_add(&proxy->variables, json_text(entry, "name"));
    strv_sort_unique(&proxy->variables);
    proxy->settings = export_json_text(settings);
    if (has_guard)
        return;
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (rule->origin.layer == LAYER_DEFAULT && !rule->absent && policy->workspace &&
            rule_reaches_below(rule, policy->workspace))
            export_unexpressed(result, rule, objections[KEY_DENY_READ]);
    }
    strv_add(&result->unexpressed,
             "protected names, such as git's hooks: review the workspace before you run from it");
}

void kubernetes_proxy_free(struct kubernetes_proxy *proxy)
{
    free(proxy->settings);
    strv_free(&proxy->variables);
    strv_free(&proxy->file_keys);
    strv_free(&proxy->files);
}
