/* bawn export srt: the policy as settings for sandbox-runtime, which also runs on macOS. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/stream.h"
#include "tools/export/portable.h"

static const bool is_held[KEY_END] = {
    [KEY_ALLOW_WRITE] = true,
    [KEY_DENY_WRITE] = true,
    [KEY_ALLOW_READ] = true,
    [KEY_DENY_READ] = true,
    [KEY_ALLOW_GIT_CONFIG] = true,
    [KEY_ALLOW_HOST] = true,
    [KEY_DENY_HOST] = true,
    [KEY_DENY_ADDRESS] = true,
    [KEY_ALLOW_SOCKET] = true,
    [KEY_ALLOW_ALL_SOCKETS] = true,
    [KEY_STRICT_ALLOWLIST] = true,
    [KEY_PARENT_PROXY] = true,
    [KEY_HTTP_PROXY_PORT] = true,
    [KEY_SOCKS_PROXY_PORT] = true,
    [KEY_NO_INSPECT] = true,
    [KEY_REFUSE_OPAQUE] = true,
    [KEY_STRIP_RESPONSE_HEADER] = true,
    [KEY_AMBIGUOUS_TARGET] = true,
    [KEY_REQUEST_ALLOW_READ] = true,
    [KEY_REQUEST_ALLOW_WRITE] = true,
    [KEY_REQUEST_DENY_READ] = true,
    [KEY_REQUEST_DENY_WRITE] = true,
    [KEY_REQUEST_ASK_READ] = true,
    [KEY_REQUEST_ASK_WRITE] = true,
    [KEY_SECRET_ENV] = true,
    [KEY_SECRET_FILE] = true,
    [KEY_AWS_PAIR] = true,
    [KEY_SIGV4] = true,
    [KEY_PLAINTEXT_INJECT] = true,
    [KEY_IGNORE_VIOLATIONS] = true,
    [KEY_NESTED_USERNS] = true,
};

/* It has these under other keys. */
static bool is_copied(enum key key)
{
    return key != KEY_READ_ONLY && key != KEY_PROTECT && key != KEY_DENY_ENV && key != KEY_INSPECT;
}

static const char *host_objection(const struct host_pattern *pattern)
{
    if (pattern->kind == PATTERN_ANY ||
        (pattern->kind == PATTERN_RANGE && !host_pattern_is_single(pattern)))
        return "srt takes no range of addresses, and allows no bare star";
    bool is_short =
        pattern->host.kind == HOST_NAME && !strchr(pattern->host.text, '.') &&
        (pattern->kind == PATTERN_SUBDOMAINS || !streq(pattern->host.text, "localhost"));
    if (is_short || (pattern->host.kind == HOST_IPV6 && !pattern->port))
        return "srt takes no name without a dot, and an IPv6 address only with a port";
    return NULL;
}

static const char *objection(const struct rule *rule)
{
    if (!is_held[rule->key])
        return "srt has no such setting";
    if (rule->key == KEY_ALLOW_SOCKET && rule->text[0] == '@')
        return "macOS has no abstract sockets";
    if (rule->key == KEY_DENY_HOST && rule->host->kind == PATTERN_ANY)
        return NULL;
    return key_type(rule->key) == TYPE_HOST && rule->key != KEY_DENY_ADDRESS
               ? host_objection(rule->host)
               : NULL;
}

static void add_path(const struct policy *policy, const struct rule *rule, json_t *root,
                     const char *place)
{
    autofree char *path = export_path(policy, rule->text, rule->glob);
    export_append(root, place, json_string(path));
}

/* srt hides nothing unless it is told to. */
static void add_translated(const struct policy *policy, json_t *root, struct export_result *result)
{
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (rule->origin.layer == LAYER_DEFAULT && !export_portable(policy, rule))
            add_path(policy, rule, root, "filesystem.denyRead");
    }
    for_each_rule (rule, policy, KEY_PROTECT) {
        if (export_rule_counts(policy, rule))
            add_path(policy, rule, root, "filesystem.denyWrite");
    }
    if (export_workspace_is_writable(policy))
        export_append(root, "filesystem.allowWrite", json_string("."));
    for_each_rule (rule, policy, KEY_DENY_ENV) {
        if (export_rule_counts(policy, rule) && rule->glob)
            export_unexpressed(result, rule, "srt removes a variable only by its whole name");
        else if (export_rule_counts(policy, rule))
            export_append(root, "credentials.envVars",
                          json_pack("{ss ss}", "name", rule->text, "mode", "deny"));
    }
}

static int make(const struct export_request *request, struct export_result *result,
                struct error *err)
{
    (void)err;
    const struct policy *policy = request->policy;
    json_t *root = json_pack("{s{s[] s[] s{}} s{s[] s[] s[]} s{s[]}}", "network", "allowedDomains",
                             "deniedDomains", "tlsTerminate", "filesystem", "denyRead",
                             "allowWrite", "denyWrite", "credentials", "envVars");
    autojson json_t *copied = export_settings(policy, is_copied, objection, result);
    (void)json_object_update_recursive(root, copied);
    add_translated(policy, root, result);
    if (!sandbox_needs_ca(policy))
        (void)json_object_del(json_object_get(root, "network"), "tlsTerminate");
    strv_add(&result->unexpressed,
             "the workspace's own home: under srt, all but the listed paths is readable");
    strv_add(&result->unexpressed,
             "secret files that are made later, and harmless copies of .env files");
    strv_add(&result->unexpressed,
             "the removal of variables that look like secrets: name each with --deny-env");
    strv_add(&result->unexpressed, "protected names: srt has a shorter list of its own");
    strv_add(&result->unexpressed, "earlier versions for `bawn undo`");
    export_add_document(result, "srt-settings.json", 0644, root);
    strv_add(&result->advice,
             "In the project's top directory, run `srt --settings srt-settings.json COMMAND`.");
    return 0;
}

const struct export_kind export_kind_srt = {
    .name = "srt",
    .summary = "settings for sandbox-runtime, as on macOS",
    .directory = ".",
    .make = make,
};
