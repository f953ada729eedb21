/* Lints of what can be written and read. */
#include "host/settings/settings.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"
#include "lib/policy/verdict.h"
#include "tools/check/lint.h"
#include "tools/findings/hazards.h"

static enum lint lint_of(const struct protected_name *name)
{
    return protected_configures_tool(name) ? LINT_WRITE_AGENT_CONFIG : LINT_WRITE_STARTUP;
}

void list_sensitive_paths(const struct policy *policy, enum lint lint, struct strv *paths)
{
    static const char *const anchors[] = {[ANCHOR_PROJECT] = "",
                                          [ANCHOR_HOME] = "",
                                          [ANCHOR_CONFIG] = ".config/",
                                          [ANCHOR_DATA] = ".local/share/"};
    if (lint == LINT_WRITE_PATH)
        hazards_program_directories(policy->home, paths);
    for (const struct protected_name *name = protected_names; name->name; name++) {
        if (name->anchor == ANCHOR_NONE || lint_of(name) != lint)
            continue;
        char *path = xasprintf("%s/%s%s", policy->home, anchors[name->anchor], name->name);
        path_clean(path);
        strv_add_owned(paths, path);
    }
    if (lint == LINT_WRITE_STARTUP)
        strv_split(paths, "/etc/profile /etc/profile.d /etc/bash.bashrc", " ");
    if (lint == LINT_WRITE_AGENT_CONFIG)
        strv_add_owned(paths, path_join(policy->home, SRT_SETTINGS_FILE));
}

static bool names_within(const struct rule *rule, const char *path)
{
    autofree char *base = rule_base(rule);
    return path_within(base, path);
}

/* bawn keeps protected names closed inside a grant, so there only a rule that aims at one counts.
 */
static bool opens(const struct subject *subject, const struct rule *rule, enum lint lint,
                  const char *path)
{
    const struct policy *policy = subject->policy;
    if (policy_covers(policy, KEY_DENY_WRITE, path))
        return false;
    if (lint == LINT_WRITE_PATH)
        return rule_covers(rule, path) &&
               !(policy->workspace && path_within(path, policy->workspace));
    if (subject->dialect == DIALECT_BAWN && rule->key == KEY_ALLOW_WRITE)
        return !rule->glob && streq(rule->real, path);
    return rule_covers(rule, path) ||
           (subject->dialect != DIALECT_BAWN && names_within(rule, path));
}

static void add_project_names(const struct policy *policy, enum lint lint, struct strv *paths)
{
    for (const struct protected_name *name = protected_names; name->name; name++) {
        if (name->anchor == ANCHOR_PROJECT && lint_of(name) == lint)
            strv_add_owned(paths, path_join(policy->workspace, name->name));
    }
    if (lint == LINT_WRITE_STARTUP) {
        strv_add_owned(paths, path_join(policy->workspace, ".git/hooks/pre-commit"));
        strv_add_owned(paths, path_join(policy->workspace, ".git/config"));
    }
}

static void lint_sensitive(const struct subject *subject, enum key key, enum lint lint)
{
    const struct policy *policy = subject->policy;
    autostrv struct strv paths = {0};
    autostrv struct strv real = {0};
    list_sensitive_paths(policy, lint, &paths);
    if (key == KEY_UNPROTECT && policy->workspace)
        add_project_names(policy, lint, &paths);
    for_each_string (path, &paths)
        strv_add_owned(&real, real_path(*path));
    for_each_rule (rule, policy, key) {
        size_t i = 0;
        if (rule->origin.layer == LAYER_DEFAULT || streq(rule->real, "/"))
            continue;
        while (i < real.count && !opens(subject, rule, lint, real.items[i]))
            i++;
        autofree char *what = i < real.count ? xasprintf("opens %s", paths.items[i]) : NULL;
        if (what)
            lint_rule(subject, lint, rule, what);
    }
}

static void lint_writes(const struct subject *subject)
{
    const struct policy *policy = subject->policy;
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (rule_covers(rule, policy->home))
            lint_rule(subject, LINT_OPEN_FILESYSTEM, rule,
                      "makes the whole home directory writable");
    }
    for (enum lint lint = LINT_WRITE_PATH; lint <= LINT_WRITE_AGENT_CONFIG; lint++) {
        lint_sensitive(subject, KEY_ALLOW_WRITE, lint);
        lint_sensitive(subject, KEY_UNPROTECT, lint);
    }
    lint_switch(subject, LINT_WRITE_STARTUP, KEY_ALLOW_GIT_CONFIG, "opens .git/config");
    bool skips_globs = subject->dialect == DIALECT_SRT || subject->dialect == DIALECT_CLAUDE;
    for_each_rule (rule, policy, KEY_DENY_WRITE) {
        if (skips_globs && rule->glob && strstr(rule->origin.key, "denyWrite"))
            lint_rule(subject, LINT_IGNORED_KEY, rule,
                      "is a glob, which only bawn enforces on Linux");
    }
}

/* In bawn a store is hidden unless a rule names it or something in it. An agent that the policy is
 * for cannot work without its own sign-in. */
static void lint_reopened(const struct subject *subject)
{
    for_each_rule (rule, subject->policy, KEY_ALLOW_READ) {
        if (subject->dialect == DIALECT_BAWN && rule_covers(rule, subject->policy->home)) {
            lint_rule(subject, LINT_CREDENTIALS_READABLE, rule,
                      "shows the whole home directory, with other projects' secret files");
            continue;
        }
        if (rule->origin.layer == LAYER_DEFAULT || streq(rule->origin.key, key_place(KEY_AGENT)) ||
            ends_with(rule->text, ".pub") ||
            policy_lists(subject->hazards, KEY_ALLOW_READ, rule->text) ||
            (!rule->glob && verdict_read(subject->policy, rule->real).outcome == OUTCOME_DENY))
            continue;
        for_each_rule (store, subject->hazards, KEY_DENY_READ) {
            if (!names_within(rule, store->real))
                continue;
            autofree char *what = xasprintf("reopens %s", store->origin.key);
            lint_rule(subject, LINT_CREDENTIALS_READABLE, rule, what);
            break;
        }
    }
}

/* The other tools hide nothing by default. Two stores count on every machine, the rest if they are
 * on this one. */
static void lint_unhidden(const struct subject *subject)
{
    const struct policy *policy = subject->policy;
    autobuf struct buf list = {0};
    for_each_rule (store, subject->hazards, KEY_DENY_READ) {
        const char *name = path_below(store->text, policy->home);
        if (!name || streq_any(store->origin.key, ORIGIN_AGENT_SIGN_INS, ORIGIN_SHELL_HISTORY) ||
            (store->absent && !streq_any(name, ".ssh", ".aws")))
            continue;
        autofree char *inner =
            path_join(store->real, streq(name, ".aws") ? "credentials" : "id_ed25519");
        if (verdict_read(policy, inner).outcome == OUTCOME_ALLOW &&
            !policy_lists(policy, KEY_SECRET_FILE, store->text) &&
            !policy_lists(policy, KEY_SECRET_FILE, inner))
            buf_printf(&list, "%s~/%s", list.len ? ", " : "", name);
    }
    const char *fix = subject->dialect == DIALECT_CODEX
                          ? "deny them in a permission profile, or start Codex with `bawn run`"
                          : "add them to filesystem.denyRead";
    if (list.len > 0)
        lint_at(subject, LINT_CREDENTIALS_READABLE,
                subject->dialect == DIALECT_CLAUDE ? "sandbox.filesystem" : "filesystem", fix,
                "no rule hides %s", list.data);
}

void lint_paths(const struct subject *subject)
{
    lint_writes(subject);
    lint_reopened(subject);
    if (subject->dialect != DIALECT_BAWN &&
        (subject->dialect != DIALECT_CLAUDE || json_object_get(subject->document->root, "sandbox")))
        lint_unhidden(subject);
}
