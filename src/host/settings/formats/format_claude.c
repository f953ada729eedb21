/* Claude Code's settings: what each scope may set in `sandbox`. */
#include "host/settings/formats/claude.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

/* What a key is. These join the conditions in its traits. */
enum {
    NOT_REPOSITORY = 1 << 6,
    ONLY_MANAGED = 1 << 7,
    SECTION = 1 << 8,
    CREDENTIALS = 1 << 9,
    ONLY_TRUE = 1 << 10,
    RULES = 1 << 11, /* a list that claude_rules.c reads */
};

static const char always_on[] = "bawn always sandboxes, or refuses to run";
static const char for_macos[] = "Claude Code applies this only on macOS";
static const char handled[] = "";

/* A key without a note means what it means in bawn's format. */
static const struct setting {
    const char *name;
    unsigned traits;
    const char *note;
} settings[] = {
    {"enabled", 0, always_on},
    {"failIfUnavailable", 0, always_on},
    {"autoAllowBashIfSandboxed", 0, "concerns Claude Code's prompts"},
    {"allowUnsandboxedCommands", 0, "bawn has no such escape hatch"},
    {"enabledPlatforms", 0, handled},
    {"excludedCommands", IF_ADMIN, NULL},
    {"allowManagedExcludedCommandsOnly", ONLY_MANAGED, handled},
    {"limits", 0, for_macos},
    {"allowNewRepositories", 0, for_macos},
    {"windows", 0, NULL},
    {"ignoreViolations", IF_ADMIN, NULL},
    {"enableWeakerNestedSandbox", IF_ADMIN, NULL},
    {"enableWeakerNetworkIsolation", IF_ADMIN, NULL},
    {"allowNestedUserNamespaces", NOT_REPOSITORY, NULL},
    {"allowAppleEvents", NOT_REPOSITORY, NULL},
    {"ripgrep", NOT_REPOSITORY, NULL},
    {"bwrapPath", ONLY_MANAGED, NULL},
    {"socatPath", ONLY_MANAGED, NULL},
    {"filesystem", SECTION, NULL},
    {"filesystem.allowWrite", IF_ADMIN, NULL},
    {"filesystem.denyWrite", 0, NULL},
    {"filesystem.allowRead", 0, NULL},
    {"filesystem.denyRead", 0, NULL},
    {"filesystem.allow", RULES | IF_ADMIN, NULL},
    {"filesystem.ask", RULES, NULL},
    {"filesystem.deny", RULES, NULL},
    {"filesystem.allowManagedReadPathsOnly", ONLY_MANAGED, handled},
    {"filesystem.disabled", NOT_REPOSITORY | IF_MANAGED_FILES, NULL},
    {"network", SECTION, NULL},
    {"network.allowedDomains", IF_ADMIN | IF_STRICT, NULL},
    {"network.deniedDomains", 0, NULL},
    {"network.allow", RULES | NOT_REPOSITORY, NULL},
    {"network.ask", RULES, NULL},
    {"network.deny", RULES, NULL},
    {"network.allowLocalPorts", NOT_REPOSITORY | IF_PORTS_LOCKED, NULL},
    {"network.covers", 0, for_macos},
    {"network.trustGitOverSsh", 0, for_macos},
    {"network.strictAllowlist", NOT_REPOSITORY | ONLY_TRUE, NULL},
    {"network.allowManagedDomainsOnly", ONLY_MANAGED, handled},
    {"network.httpProxyPort", IF_ADMIN | IF_STRICT | IF_DOMAIN_DENY, NULL},
    {"network.socksProxyPort", IF_ADMIN | IF_STRICT | IF_DOMAIN_DENY, NULL},
    {"network.allowAllUnixSockets", IF_ADMIN, NULL},
    {"network.tlsTerminate", NOT_REPOSITORY, NULL},
    {"network.allowUnixSockets", IF_ADMIN, for_macos},
    {"network.allowLocalBinding", IF_ADMIN, for_macos},
    {"network.allowMachLookup", IF_ADMIN, for_macos},
    {"credentials", SECTION, NULL},
    {"credentials.preset", 0, NULL},
    {"credentials.files", CREDENTIALS, NULL},
    {"credentials.envVars", CREDENTIALS, NULL},
    {"credentials.allowPlaintextInject", NOT_REPOSITORY, NULL},
    {"credentials.awsPairs", NOT_REPOSITORY, NULL},
    {"credentials.sigv4", NOT_REPOSITORY, NULL},
};

static json_t *get(const struct file *file, const char *name)
{
    return value_at(json_object_get(file->source.document->root, "sandbox"), name);
}

static bool lists(const struct file *file, const char *name)
{
    return entry_count(get(file, name)) > 0;
}

static bool has_deny_rule(const struct file *file, const char *opening)
{
    json_t *rules = value_at(file->source.document->root, "permissions.deny");
    for (size_t i = 0; i < entry_count(rules); i++) {
        const char *rule = json_string_value(entry_at(rules, i));
        if (rule && starts_with(rule, opening))
            return true;
    }
    return false;
}

static unsigned conditions_from(const struct file *file)
{
    if (file->scope == SCOPE_REPOSITORY)
        return 0;
    unsigned found =
        json_is_true(get(file, "network.strictAllowlist")) ? IF_STRICT | IF_PORTS_LOCKED : 0;
    if (file->scope == SCOPE_USER)
        return found;
    bool managed = file->scope == SCOPE_MANAGED;
    bool has_files = lists(file, "credentials.files");
    if (json_is_false(get(file, "allowUnsandboxedCommands")))
        found |= IF_ADMIN;
    if (managed && json_is_true(get(file, "network.allowManagedDomainsOnly")))
        found |= IF_ADMIN | IF_PORTS_LOCKED;
    if (managed && json_is_false(get(file, "network.allowLocalBinding")))
        found |= IF_PORTS_LOCKED;
    if (lists(file, "network.deniedDomains") || lists(file, "network.deny") ||
        lists(file, "network.ask") || has_deny_rule(file, "WebFetch(domain:"))
        found |= IF_DOMAIN_DENY;
    if (has_files || lists(file, "filesystem.denyRead") || lists(file, "filesystem.deny") ||
        lists(file, "filesystem.ask") || has_deny_rule(file, "Read("))
        found |= IF_READ_DENY;
    if (managed && (has_files || json_object_size(get(file, "filesystem")) > 0))
        found |= IF_MANAGED_FILES;
    return found;
}

static bool is_for_this_platform(const struct file *file)
{
    json_t *platforms = get(file, "enabledPlatforms");
    for (size_t i = 0; i < entry_count(platforms); i++) {
        const char *name = json_string_value(entry_at(platforms, i));
        if (name && (strcasecmp(name, "linux") == 0 || strcasecmp(name, "wsl") == 0))
            return true;
    }
    return !platforms;
}

static bool scrubs_environment(void)
{
    const char *value = getenv("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");
    return value && *value && !streq_any(value, "0", "false");
}

static const char *why_ignored(const struct file *file, unsigned traits, const json_t *value)
{
    bool repository = file->scope == SCOPE_REPOSITORY;
    if ((traits & ONLY_MANAGED) && file->scope != SCOPE_MANAGED)
        return "Claude Code takes this only from managed settings";
    if ((traits & NOT_REPOSITORY) && repository)
        return "Claude Code does not take this from a repository";
    if ((traits & file->conditions & IF_MANAGED_FILES) && file->scope != SCOPE_MANAGED)
        return "the managed settings have rules for files";
    if ((traits & file->conditions & IF_PORTS_LOCKED) && file->scope != SCOPE_MANAGED)
        return "only managed settings can set this under these settings";
    if (json_is_false(value))
        return NULL;
    if ((traits & IF_MANAGED_FILES) && scrubs_environment())
        return "Claude Code ignores this under CLAUDE_CODE_SUBPROCESS_ENV_SCRUB";
    if ((traits & file->conditions) && repository)
        return "a repository cannot set this under these settings";
    if ((traits & (IF_ADMIN | IF_MANAGED_FILES)) && !is_for_this_platform(file))
        return "enabledPlatforms leaves out Linux";
    return NULL;
}

static int read_credentials(const struct file *file, const char *name, const char *place,
                            json_t *value, struct error *err)
{
    for (size_t i = 0; i < entry_count(value); i++) {
        autofree char *inner = place_entry(place, i);
        json_t *entry = entry_at(value, i);
        const char *mode = json_text(entry, "mode");
        if (file->scope == SCOPE_REPOSITORY && !(mode && streq(mode, "deny")))
            source_note_ignored(&file->source, inner,
                                "Claude Code does not take a mask from a repository");
        else if (object_read(&file->source, key_find(name), inner, entry, err) < 0)
            return -1;
    }
    return 0;
}

static int refuse_unknown(const struct file *file, const char *section, const char *member,
                          const char *place, struct error *err)
{
    autostrv struct strv known = {0};
    size_t len = *section ? strlen(section) + 1 : 0;
    const char *elsewhere = NULL;
    for_each_in (setting, settings) {
        const char *name = setting->name;
        const char *dot = strchr(name, '.');
        if (starts_with(name, section) && (dot ? (size_t)(dot + 1 - name) : 0) == len)
            strv_add(&known, name + len);
        else if (streq(dot ? dot + 1 : name, member))
            elsewhere = name;
    }
    if (!elsewhere || setting_is_for_other_systems(member))
        return source_unknown(&file->source, place, member, &known, err);
    error_set(err, 0, "unknown key");
    error_set_fix(err, "did you mean sandbox.%s?", elsewhere);
    return fail_located(&file->source, place, err);
}

/* bawn's defaults keep these out whatever the preset is, but the name srt has no such defaults. */
static int read_preset(const struct source *source, const char *place, json_t *value,
                       struct error *err)
{
    static const struct field preset = {.type = FIELD_TEXT, .choices = "standard none"};
    static const char stores[] = "~/{.ssh,.aws,.config/gcloud,.azure,.okta,.vault-token,.gnupg,"
                                 ".terraform.d/credentials.tfrc.json,.claude/.credentials.json}";
    if (field_read(source, place, &preset, value, NULL, err) < 0)
        return -1;
    if (source->loader->request->base == BASE_SRT && streq(json_string_value(value), "standard"))
        return source_add(source, KEY_DENY_READ, place, stores, NULL, err);
    source_note(source, place, "credential stores are out of reach by default");
    return 0;
}

/* bawn reads more requests than onlyWhereNeeded asks for, which only refuses more. */
static int read_termination(const struct source *source, const char *place, json_t *value,
                            struct error *err)
{
    autojson json_t *rest = json_copy(value);
    if (json_object_del(rest, "onlyWhereNeeded") == 0)
        source_note(source, place, "onlyWhereNeeded has no effect; excludeDomains spares a host");
    return bawn_key_read(source, KEY_TLS_TERMINATE, place, rest, err);
}

static int read_section(const struct file *file, const char *name, struct error *err);

static int read_setting(const struct file *file, const struct setting *setting, const char *place,
                        json_t *value, struct error *err)
{
    const char *ignored = why_ignored(file, setting->traits, value);
    if (ignored) {
        source_note_ignored(&file->source, place, ignored);
        return 0;
    }
    const char *note = setting->note;
    if (note == handled && (setting->traits & ONLY_MANAGED) && !json_is_boolean(value))
        return fail_type(&file->source, place, "true or false", value, err);
    if (note && note != handled)
        source_note(&file->source, place, note);
    if (note || ((setting->traits & ONLY_TRUE) && json_is_false(value)))
        return 0;
    if (setting->traits & SECTION)
        return read_section(file, setting->name, err);
    if (setting->traits & CREDENTIALS)
        return read_credentials(file, setting->name, place, value, err);
    const char *name = setting->name;
    if (setting->traits & RULES)
        return claude_rules_read(&file->source, name, place, value, err);
    if (streq(name, "credentials.preset"))
        return read_preset(&file->source, place, value, err);
    if (streq(name, key_place(KEY_TLS_TERMINATE)))
        return read_termination(&file->source, place, value, err);
    if (setting->traits & IF_PORTS_LOCKED)
        return bawn_key_read(&file->source, KEY_ALLOW_HOST_PORT, place, value, err);
    return bawn_setting_read(&file->source, name, place, value, err);
}

static int read_section(const struct file *file, const char *name, struct error *err)
{
    json_t *section = get(file, name);
    autofree char *place = *name ? place_member("sandbox", name) : xstrdup("sandbox");
    if (section && !json_is_null(section) && !json_is_object(section))
        return fail_type(&file->source, place, "an object", section, err);
    const char *member;
    json_t *value;
    json_object_foreach (section, member, value) {
        autofree char *inner_name = place_member(name, member);
        autofree char *inner = place_member(place, member);
        size_t i = 0;
        while (i < ARRAY_LEN(settings) && !streq(settings[i].name, inner_name))
            i++;
        if (is_comment_key(member) || json_is_null(value))
            continue;
        if ((i == ARRAY_LEN(settings) ? refuse_unknown(file, name, member, inner, err)
                                      : read_setting(file, &settings[i], inner, value, err)) < 0)
            return -1;
    }
    return 0;
}

const char *claude_start(const struct loader *loader)
{
    return loader->request->workspace || !loader->policy->workspace ? NULL : loader->policy->start;
}

static int read_file_of(const struct file *file, struct error *err)
{
    const struct source *source = &file->source;
    struct loader *loader = source->loader;
    if (file->scope == SCOPE_MANAGED) {
        strv_add(&loader->tool_managed, source->file);
        loader->tool_locks_domains |= json_is_true(get(file, "network.allowManagedDomainsOnly"));
        loader->tool_locks_reads |= json_is_true(get(file, "filesystem.allowManagedReadPathsOnly"));
        if (json_is_true(get(file, key_place(KEY_LOCK_EXCLUDED))) &&
            source_add(source, KEY_LOCK_EXCLUDED, "sandbox.allowManagedExcludedCommandsOnly",
                       "true", NULL, err) < 0)
            return -1;
    }
    if (source_check_slips(source, TEXTS("sandbox", "permissions"), err) < 0 ||
        source_check_repeats(source, "sandbox", err) < 0 || read_section(file, "", err) < 0)
        return -1;
    return claude_permissions_read(file, err);
}

static const struct file *file_of(const struct files *files, const struct rule *rule)
{
    for (size_t i = 0; rule->origin.file && i < files->count; i++) {
        if (streq(files->items[i].source.file, rule->origin.file))
            return &files->items[i];
    }
    return NULL;
}

static bool reopens_trusted_deny(struct policy *policy, const struct rule *grant, const void *with)
{
    const struct file *file = file_of(with, grant);
    if (!file || file->scope != SCOPE_REPOSITORY)
        return false;
    autofree char *base = rule_base(grant);
    for_each_rule (deny, policy, KEY_DENY_READ) {
        const struct file *denier = file_of(with, deny);
        autofree char *denied = rule_base(deny);
        if (denier && denier->scope != SCOPE_REPOSITORY &&
            (rule_covers(deny, base) ||
             (grant->glob && (rule_reaches_below(grant, denied) || rule_covers(grant, denied))))) {
            autofree char *shown = rule_describe(grant);
            add_note(&policy->notes, "%s: a repository cannot reopen %s", shown, deny->text);
            return true;
        }
    }
    return false;
}

/* bawn would inject for any mask, which the author of these settings has not asked for. */
static void withhold_injection(struct policy *policy, const struct files *files, enum key key)
{
    if (policy_get(policy, KEY_TLS_TERMINATE) || policy_is_on(policy, KEY_PLAINTEXT_INJECT))
        return;
    for_each_rule (mask, policy, key) {
        if (!file_of(files, mask))
            continue;
        autofree char *shown = rule_describe(mask);
        json_object_set_new(mask->detail, "injectHosts", json_array());
        add_note(&policy->warnings,
                 "%s is masked but never injected, for want of sandbox.network.tlsTerminate",
                 shown);
    }
}

int claude_read_files(struct loader *loader, struct files *files, struct error *err)
{
    unsigned conditions = 0;
    for (size_t i = 0; i < files->count; i++)
        conditions |= conditions_from(&files->items[i]);
    for (size_t i = 0; i < files->count; i++) {
        files->items[i].conditions = conditions;
        if (read_file_of(&files->items[i], err) < 0)
            return -1;
    }
    if (conditions & (IF_ADMIN | IF_READ_DENY))
        policy_remove_if(loader->policy, KEY_ALLOW_READ, reopens_trusted_deny, files);
    if (conditions & IF_READ_DENY)
        policy_remove_if(loader->policy, KEY_ALLOW_WRITE, reopens_trusted_deny, files);
    withhold_injection(loader->policy, files, KEY_SECRET_ENV);
    withhold_injection(loader->policy, files, KEY_SECRET_FILE);
    return 0;
}
