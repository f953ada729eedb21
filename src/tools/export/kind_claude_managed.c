/* bawn export claude-managed: the policy as managed settings for Claude Code's own sandbox. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "tools/export/portable.h"

struct draft {
    const struct policy *policy;
    json_t *root;
};

/* Adds what it can of a rule. Returns NULL, or what Claude Code will not enforce of it. */
typedef const char *translator(const struct draft *draft, const struct rule *rule);

static char *place_of(enum key key)
{
    return xasprintf("sandbox.%s", key_place(key));
}

static const char *copy_rule(const struct draft *draft, const struct rule *rule)
{
    autofree char *place = place_of(rule->key);
    json_t *value = key_type(rule->key) == TYPE_BOOL   ? json_boolean(rule->number)
                    : key_type(rule->key) == TYPE_PORT ? json_integer((json_int_t)rule->number)
                    : key_type(rule->key) == TYPE_TEXT ? json_string(rule->text)
                                                       : json_deep_copy(rule->detail);
    if (key_is_list(rule->key))
        export_append(draft->root, place, value);
    else
        export_put(draft->root, place, value);
    return NULL;
}

static bool is_needed_beneath(const struct policy *policy, const struct rule *deny)
{
    if (policy->workspace && rule_covers(deny, policy->workspace))
        return true;
    for_each_rule (allow, policy, KEY_ALLOW_READ) {
        autofree char *base = rule_base(allow);
        if (export_rule_counts(policy, allow) && rule_covers(deny, base) &&
            !export_portable(policy, allow))
            return true;
    }
    return false;
}

/* A permission rule binds the file tools too, and it is the only spelling of a path in the project
 * that is known to work in managed settings. */
static void deny_to_tools(const struct draft *draft, const char *tool, const char *path)
{
    const char *root = path[0] == '/' ? "/" : "";
    if (!streq(path, ".") && !streq(path, "~") && !streq(path, "/"))
        export_append(draft->root, "permissions.deny", json_sprintf("%s(%s%s)", tool, root, path));
    if (!ends_with(path, "/**"))
        export_append(draft->root, "permissions.deny",
                      json_sprintf("%s(%s%s/**)", tool, root, streq(path, "/") ? "" : path));
}

static const char *add_path(const struct draft *draft, const struct rule *rule)
{
    autofree char *path = export_path(draft->policy, rule->text, rule->glob);
    if (strchr(path, '\\') || (!rule->glob && strpbrk(path, "*?[{")))
        return "Claude Code would read the name as a pattern";
    bool in_project = path[0] == '.';
    bool writes = rule->key != KEY_DENY_READ && rule->key != KEY_ALLOW_READ;
    bool is_skipped = writes && rule->glob;
    if (rule->key == KEY_ALLOW_WRITE && in_project)
        return export_workspace_is_writable(draft->policy)
                   ? NULL
                   : "the project is writable as a whole or not at all";
    if (rule->key == KEY_ALLOW_WRITE && is_skipped)
        return "Claude Code skips a glob in a list of grants";
    if (rule->key == KEY_ALLOW_READ && in_project)
        return "managed settings cannot reopen a path in the project";
    autofree char *place = place_of(rule->key == KEY_PROTECT ? KEY_DENY_WRITE : rule->key);
    if (!in_project && !is_skipped)
        export_append(draft->root, place, json_string(path));
    if (rule->key == KEY_ALLOW_WRITE || rule->key == KEY_ALLOW_READ)
        return NULL;
    if (!writes && !in_project && is_needed_beneath(draft->policy, rule))
        return "it binds commands but not the file tools, which have no exceptions to a deny";
    deny_to_tools(draft, writes ? "Edit" : "Read", path);
    return is_skipped ? "it binds the file tools but not commands, for which globs are skipped"
                      : NULL;
}

static bool is_host_expressible(const struct host_pattern *pattern)
{
    return pattern->kind == PATTERN_SUBDOMAINS || host_pattern_is_single(pattern);
}

/* A deny that cannot be written down must still beat the allows that it covers. */
static bool is_denied_unspeakably(const struct policy *policy, const struct host_pattern *allow)
{
    for_each_rule (deny, policy, KEY_DENY_HOST) {
        if (!is_host_expressible(deny->host) &&
            host_pattern_matches(deny->host, &allow->host, allow->port))
            return true;
    }
    return false;
}

static const char *add_host(const struct draft *draft, const struct rule *rule)
{
    if (!is_host_expressible(rule->host))
        return "Claude Code takes only names, *.names and single addresses";
    if (rule->key == KEY_ALLOW_HOST && is_denied_unspeakably(draft->policy, rule->host))
        return "it is left out, because a deny that Claude Code cannot express covers it";
    autofree char *place = place_of(rule->key);
    export_append(draft->root, place, json_string(rule->text));
    if (rule->key == KEY_DENY_HOST && rule->host->port == 0)
        export_append(draft->root, "permissions.deny",
                      json_sprintf("WebFetch(domain:%s)", rule->text));
    return NULL;
}

static const char *hide_masked_file(const struct draft *draft, const struct rule *rule)
{
    struct rule deny = *rule;
    deny.key = KEY_DENY_READ;
    const char *why = add_path(draft, &deny);
    return why ? why : "a mask does not bind the file tools, so the file is hidden instead";
}

static const char *add_mask(const struct draft *draft, const struct rule *rule)
{
    json_t *mask = json_deep_copy(rule->detail);
    autofree char *place = place_of(rule->key);
    bool has_source = json_object_del(mask, "source") == 0;
    bool in_body = json_is_true(json_object_get(mask, "injectBody"));
    json_object_del(mask, "injectBody");
    export_append(draft->root, place, mask);
    /* Without this, Claude Code masks and never injects. */
    export_put(draft->root, "sandbox.network.tlsTerminate", json_object());
    if (has_source)
        return "Claude Code has no sources; the value must be in its environment";
    return in_body ? NULL : "it is masked, but Claude Code has no setting to keep it out of bodies";
}

static const char *add_tls(const struct draft *draft, const struct rule *rule)
{
    static const char *const known[] = {"caCertPath", "caKeyPath"};
    json_t *tls = export_put(draft->root, "sandbox.network.tlsTerminate", json_object());
    for (size_t i = 0; i < ARRAY_LEN(known) && rule_detail(rule, known[i]); i++)
        json_object_set_new(tls, known[i], json_string(rule_detail(rule, known[i])));
    return json_object_size(rule->detail) > json_object_size(tls)
               ? "Claude Code takes only caCertPath and caKeyPath"
               : NULL;
}

static const char *add_inspection(const struct draft *draft, const struct rule *rule)
{
    if (rule->number)
        export_put(draft->root, "sandbox.network.tlsTerminate", json_object());
    return NULL;
}

static const char *deny_variable(const struct draft *draft, const struct rule *rule)
{
    if (strpbrk(rule->text, "*?"))
        return "Claude Code removes variables only by their whole name";
    export_append(draft->root, "sandbox.credentials.envVars",
                  json_pack("{ss ss}", "name", rule->text, "mode", "deny"));
    return NULL;
}

static const char *set_variable(const struct draft *draft, const struct rule *rule)
{
    export_set_variable(export_put(draft->root, "env", json_object()), rule);
    return NULL;
}

/* For what the settings below always say, or what Claude Code does anyway. */
static const char *already_holds(const struct draft *draft, const struct rule *rule)
{
    (void)draft, (void)rule;
    return NULL;
}

static translator *const translators[KEY_END] = {
    [KEY_ALLOW_WRITE] = add_path,
    [KEY_DENY_WRITE] = add_path,
    [KEY_ALLOW_READ] = add_path,
    [KEY_DENY_READ] = add_path,
    [KEY_PROTECT] = add_path,
    [KEY_READ_ONLY] = already_holds,
    [KEY_ALLOW_HOST] = add_host,
    [KEY_DENY_HOST] = add_host,
    [KEY_ALLOW_ALL_SOCKETS] = copy_rule,
    [KEY_STRICT_ALLOWLIST] = already_holds,
    [KEY_HTTP_PROXY_PORT] = copy_rule,
    [KEY_SOCKS_PROXY_PORT] = copy_rule,
    [KEY_INSPECT] = add_inspection,
    [KEY_TLS_TERMINATE] = add_tls,
    [KEY_SECRET_ENV] = add_mask,
    [KEY_SECRET_FILE] = hide_masked_file,
    [KEY_AWS_PAIR] = copy_rule,
    [KEY_SIGV4] = copy_rule,
    [KEY_PLAINTEXT_INJECT] = copy_rule,
    [KEY_PASS_ENV] = already_holds,
    [KEY_DENY_ENV] = deny_variable,
    [KEY_SET_ENV] = set_variable,
    [KEY_EXCLUDED_COMMAND] = copy_rule,
    [KEY_LOCK_DOMAINS] = already_holds,
    [KEY_LOCK_READ] = already_holds,
};

static const char *add_rule(const struct draft *draft, const struct rule *rule)
{
    translator *translate = translators[rule->key];
    if (!translate)
        return key_type(rule->key) == TYPE_REQUEST
                   ? "Claude Code allows or refuses a host as a whole"
                   : "Claude Code's sandbox has no such setting";
    const char *why = translate == already_holds ? NULL : export_portable(draft->policy, rule);
    return why ? why : translate(draft, rule);
}

/* Claude Code hides nothing by itself, so bawn's defaults have to be spelled out. */
static void add_defaults(const struct draft *draft, struct export_result *result)
{
    static const enum key keys[] = {KEY_DENY_READ, KEY_ALLOW_READ};
    const struct policy *policy = draft->policy;
    for_each_in (key, keys) {
        for_each_rule (rule, policy, *key) {
            struct verdict verdict = verdict_read(policy, rule->real);
            if (rule->origin.layer == LAYER_DEFAULT && !export_portable(policy, rule) &&
                verdict_allows(&verdict) == (*key == KEY_ALLOW_READ))
                export_unexpressed(result, rule, add_path(draft, rule));
        }
    }
    if (!export_workspace_is_writable(policy))
        deny_to_tools(draft, "Edit", ".");
    strv_add(&result->unexpressed, "the removal of variables that look like secrets: name each "
                                   "with --deny-env");
    strv_add(&result->unexpressed, "protected names: Claude Code has a shorter list of its own");
    strv_add(&result->unexpressed,
             "any rule for hooks and MCP servers, and the list of allowed hosts for WebFetch");
    strv_add(&result->unexpressed,
             "a ban on more writable paths or excluded commands: a user's settings can add both");
}

static int make(const struct export_request *request, struct export_result *result,
                struct error *err)
{
    (void)err;
    json_t *root = json_pack(
        "{s{sb sb sb s{s[] sb sb} s{sb}}}", "sandbox", "enabled", true, "failIfUnavailable", true,
        "allowUnsandboxedCommands", false, "network", "allowedDomains", "allowManagedDomainsOnly",
        true, "strictAllowlist", true, "filesystem", "allowManagedReadPathsOnly", true);
    const struct draft draft = {request->policy, root};
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, request->policy, key) {
            if (export_rule_counts(request->policy, rule))
                export_unexpressed(result, rule, add_rule(&draft, rule));
        }
    }
    add_defaults(&draft, result);
    export_add_document(result, "managed-settings.json", 0644, root);
    strv_add(&result->advice,
             "Install it, owned by root, as /etc/claude-code/managed-settings.json.");
    return 0;
}

const struct export_kind export_kind_claude_managed = {
    .name = "claude-managed",
    .summary = "managed settings that enforce Claude Code's own sandbox",
    .directory = ".",
    .make = make,
};
