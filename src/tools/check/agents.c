/* Lints of the keys that only Claude Code or Codex act on. */
#include "host/settings/place.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "tools/check/lint.h"
#include "tools/findings/hazards.h"

/* With `member`, the key counts only for an entry of that list that has it, or has that mode. */
static const struct {
    const char *place;
    const char *member;
    const char *since;
} introduced[] = {
    {"enabled", NULL, "2.0.24"},
    {"allowUnsandboxedCommands", NULL, "2.0.30"},
    {"enableWeakerNetworkIsolation", NULL, "2.1.69"},
    {"filesystem.allowRead", NULL, "2.1.77"},
    {"failIfUnavailable", NULL, "2.1.83"},
    {"network.deniedDomains", NULL, "2.1.113"},
    {"bwrapPath", NULL, "2.1.133"},
    {"socatPath", NULL, "2.1.133"},
    {"allowAppleEvents", NULL, "2.1.181"},
    {"credentials.files", NULL, "2.1.187"},
    {"credentials.envVars", NULL, "2.1.187"},
    {"credentials.envVars", "mask", "2.1.199"},
    {"credentials.allowPlaintextInject", NULL, "2.1.199"},
    {"network.tlsTerminate", NULL, "2.1.199"},
    {"filesystem.disabled", NULL, "2.1.216"},
    {"network.strictAllowlist", NULL, "2.1.219"},
    {"credentials.files", "mask", "2.1.221"},
    {"credentials.files", "decode", "2.1.224"},
    {"credentials.envVars", "decode", "2.1.224"},
    {"credentials.envVars", "extract", "2.1.224"},
    {"credentials.awsPairs", NULL, "2.1.224"},
    {"credentials.sigv4", NULL, "2.1.224"},
    {"allowNestedUserNamespaces", NULL, "2.1.305"},
};

static bool has_text(const json_t *value, const char *text)
{
    return json_is_string(value) && streq(json_string_value(value), text);
}

static bool uses(json_t *value, const char *member)
{
    for (size_t i = 0; member && i < entry_count(value); i++) {
        const json_t *entry = entry_at(value, i);
        if (json_object_get(entry, member) || has_text(json_object_get(entry, "mode"), member))
            return true;
    }
    return !member && value;
}

void lint_claude_version(const struct subject *subject)
{
    for_each_in (key, introduced) {
        const char *member = key->member;
        autofree char *place = place_member("sandbox", key->place);
        if (subject->claude_version && uses(value_at(subject->document->root, place), member) &&
            strverscmp(subject->claude_version, key->since) < 0)
            lint_at(subject, LINT_NEWER_KEY, place, NULL, "%s%s%s needs Claude Code %s", place,
                    member ? " with " : "", member ? member : "", key->since);
    }
}

/* Claude Code's own sandbox cannot start in a container that is the boundary itself. */
static bool is_for_container(const char *file)
{
    const char *slash = strrchr(file, '/');
    autofree char *neighbour =
        xasprintf("%.*sdevcontainer.json", slash ? (int)(slash + 1 - file) : 0, file);
    return access(neighbour, F_OK) == 0;
}

void lint_claude(const struct subject *subject)
{
    static const char enabled[] = "sandbox.enabled";
    static const char required[] = "sandbox.failIfUnavailable";
    static const char hatch[] = "sandbox.allowUnsandboxedCommands";
    static const char sockets[] = "sandbox.network.allowUnixSockets";
    json_t *root = subject->document->root;
    lint_claude_version(subject);
    json_t *listed = value_at(root, sockets);
    for (size_t i = 0; i < entry_count(listed); i++) {
        const char *path = json_string_value(entry_at(listed, i));
        if (path && hazards_is_engine_socket(path))
            lint_at(subject, LINT_ENGINE_SOCKET, sockets, NULL,
                    "%s \"%s\" allows an engine's socket", sockets, path);
    }
    if (!json_is_true(value_at(root, enabled))) {
        if (json_object_get(root, "sandbox") || !is_for_container(subject->file))
            lint_at(subject, LINT_SANDBOX_OFF, enabled, NULL, "%s is not true", enabled);
        return;
    }
    if (!json_is_true(value_at(root, required)))
        lint_at(subject, LINT_SANDBOX_OPTIONAL, required, NULL, "%s is not true", required);
    if (!json_is_false(value_at(root, hatch)))
        lint_at(subject, LINT_ESCAPE_HATCH, hatch, NULL, "%s is not false", hatch);
}

void lint_codex(const struct subject *subject)
{
    static const char *const not_from_project[] = {"model_provider",  "model_providers",
                                                   "openai_base_url", "chatgpt_base_url",
                                                   "notify",          "otel"};
    json_t *root = subject->document->root;
    json_t *approval = json_object_get(root, "approval_policy");
    bool can_ask = !has_text(approval, "never") &&
                   !json_is_false(value_at(root, "approval_policy.granular.sandbox_approval"));
    if (can_ask && has_text(json_object_get(root, "approvals_reviewer"), "auto_review"))
        lint_at(subject, LINT_ESCAPE_HATCH, "approvals_reviewer",
                "set approval_policy to \"never\", or approvals_reviewer to \"user\"",
                "approvals_reviewer lets a model approve leaving the sandbox");
    for_each_in (key, not_from_project) {
        if (subject->in_repository && json_object_get(root, *key))
            lint_at(subject, LINT_IGNORED_KEY, *key, NULL,
                    "%s: Codex does not take this from a repository", *key);
    }
}
