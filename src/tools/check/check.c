/* Tells a file's format and scope, and chooses the lints for it. */
#include "host/settings/dirs.h"
#include "host/settings/partial.h"
#include "host/settings/place.h"
#include "host/settings/settings.h"
#include "lib/base/choice.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "tools/check/lint.h"

#include <sys/stat.h>

static const char formats[] = "bawn srt claude codex devcontainer";
static const char scopes[] = "user repository flag managed";

static size_t position(const char *word, const char *choices)
{
    autostrv struct strv words = {0};
    strv_split(&words, choices, " ");
    size_t i = 0;
    while (i < words.count && !streq(words.items[i], word))
        i++;
    return i;
}

int check_request_validate(const struct check_request *request, struct error *err)
{
    if (request->format && check_choice(request->format, formats, err) < 0)
        return fail_within(err, "--format");
    if (request->scope && check_choice(request->scope, scopes, err) < 0)
        return fail_within(err, "--scope");
    const char *version = request->claude_version;
    if (version && !is_release_number(version))
        return fail(err, "--claude-version: expected a version such as 2.1.200, not \"%s\"",
                    version);
    return 0;
}

static enum layer layer_of(const char *path, const char *scope)
{
    static const enum layer layers[] = {LAYER_USER, LAYER_WORKSPACE, LAYER_NAMED, LAYER_MANAGED};
    if (scope)
        return layers[position(scope, scopes)];
    autofree char *directory = path_parent(path);
    autofree char *claude = directory_from("CLAUDE_CONFIG_DIR", ".claude");
    autofree char *codex = directory_from("CODEX_HOME", ".codex");
    const char *folder = path_name(directory);
    if (starts_with(path_name(path), "managed") || starts_with(folder, "managed"))
        return LAYER_MANAGED;
    if (streq(directory, claude) || streq(directory, codex))
        return LAYER_USER;
    return streq(folder, ".claude") || streq(folder, ".codex") ? LAYER_WORKSPACE : LAYER_NAMED;
}

static bool is_devcontainer(const char *path, json_t *root)
{
    static const char *const own[] = {"build",  "dockerComposeFile", "runArgs",   "features",
                                      "mounts", "remoteUser",        "privileged"};
    for_each_in (key, own) {
        if (!ends_with(path, ".toml") && json_object_get(root, *key))
            return true;
    }
    return ends_with(path, "devcontainer.json");
}

/* srt's format is a part of bawn's, but srt requires these keys and hides nothing by default. */
static bool is_srt(const char *path, json_t *root)
{
    static const char *const required[] = {"network.allowedDomains", "network.deniedDomains",
                                           "filesystem.denyRead", "filesystem.allowWrite",
                                           "filesystem.denyWrite"};
    autofree char *directory = path_parent(path);
    if (strstr(path_name(path), "bawn") || streq(path_name(directory), "bawn") ||
        starts_with(path_name(path), "managed"))
        return false;
    size_t present = 0;
    for_each_in (place, required)
        present += value_at(root, *place) != NULL;
    return present == ARRAY_LEN(required) || strstr(path_name(path), "srt");
}

static void lint_invalid(const struct subject *subject, const struct error *err)
{
    /* The message starts with FILE:LINE, as an absolute path or as it was given. */
    const char *after = strstr(err->text, ": ");
    const char *colon = after ? memrchr(err->text, ':', (size_t)(after - err->text)) : NULL;
    lint_at(subject, LINT_INVALID, "", err->fix[0] ? err->fix : NULL, "%s",
            after ? after + 2 : err->text);
    if (colon)
        subject->found->items[subject->found->count - 1].line =
            (unsigned)strtoul(colon + 1, NULL, 10);
}

static void lint_all(struct subject subject, const struct policy *policy)
{
    autopolicy struct policy hazards = {0};
    partial_hide_secrets(policy, &hazards);
    subject.policy = policy;
    subject.hazards = &hazards;
    if (subject.dialect == DIALECT_DEVCONTAINER) {
        lint_devcontainer(&subject);
        return;
    }
    if (subject.dialect == DIALECT_CLAUDE)
        lint_claude(&subject);
    if (subject.dialect == DIALECT_CODEX)
        lint_codex(&subject);
    lint_rules(&subject);
    lint_paths(&subject);
    lint_ignored_keys(&subject);
}

static void lint_document(struct subject subject, const char *absolute,
                          const struct check_request *request)
{
    static const enum settings_format readers[] = {FORMAT_BAWN, FORMAT_BAWN, FORMAT_CLAUDE,
                                                   FORMAT_CODEX};
    json_t *root = subject.document->root;
    autopolicy struct policy policy = {0};
    if (request->format)
        subject.dialect = (enum dialect)position(request->format, formats);
    else if (!subject.document->is_toml && is_devcontainer(absolute, root))
        subject.dialect = DIALECT_DEVCONTAINER;
    if (subject.dialect == DIALECT_DEVCONTAINER) {
        policy.home = settings_home();
        policy.start = path_parent(absolute);
        lint_all(subject, &policy);
        return;
    }
    enum settings_format format = request->format ? readers[subject.dialect] : FORMAT_DETECT;
    enum layer layer = layer_of(absolute, request->scope);
    struct error err;
    if (settings_load_file(absolute, layer, &format, &policy, &err) < 0) {
        lint_invalid(&subject, &err);
        return;
    }
    if (format != FORMAT_BAWN)
        subject.dialect = format == FORMAT_CLAUDE ? DIALECT_CLAUDE : DIALECT_CODEX;
    else if (!request->format && is_srt(absolute, root))
        subject.dialect = DIALECT_SRT;
    subject.in_repository = layer == LAYER_WORKSPACE;
    lint_all(subject, &policy);
}

int check_file(const char *path, const struct check_request *request, struct findings *found,
               struct error *err)
{
    autodocument struct document document = {0};
    struct subject subject = {DIALECT_BAWN, path, .claude_version = request->claude_version,
                              .found = found};
    autofree char *start = getcwd(NULL, 0);
    if (!start)
        return fail_errno(err, "cannot find the current directory");
    autofree char *absolute = path_join(start, path);
    path_clean(absolute);
    /* It is read twice, so it cannot be a pipe. */
    struct stat status;
    if (stat(path, &status) < 0 || access(path, R_OK) < 0)
        return fail_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s is not a regular file", path);
    if (document_read(path, DOCUMENT_NAMED, &document, err) < 0) {
        lint_invalid(&subject, err);
        return 0;
    }
    subject.document = &document;
    lint_document(subject, absolute, request);
    return 0;
}

void check_policy(const struct policy *policy, const struct check_request *request,
                  struct findings *found)
{
    struct subject subject = {DIALECT_BAWN, .claude_version = request->claude_version,
                              .found = found};
    lint_all(subject, policy);
    check_workspace(policy, found);
    for_each_string (source, &policy->sources) {
        autodocument struct document document = {0};
        subject.file = *source;
        subject.document = &document;
        if (subject.claude_version &&
            document_read(*source, DOCUMENT_OPTIONAL, &document, &(struct error){0}) > 0)
            lint_claude_version(&subject);
    }
}
