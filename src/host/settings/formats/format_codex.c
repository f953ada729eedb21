/* Codex's settings: which files count, and which mode or profile they select. */
#include "host/settings/dirs.h"
#include "host/settings/formats/codex.h"
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

#include <sys/utsname.h>

enum {
    MOST_FILES = 64,
};

/* The first source is no file: it stands for what Codex does when nothing is set. */
struct stack {
    struct loader *loader;
    struct source sources[MOST_FILES];
    struct document documents[MOST_FILES];
    size_t count;
    struct strv strings;
    const struct source *requirements;
    const char *root; /* of the project, if project_root_markers moves it from the workspace */
    const char *inline_profile; /* the name of a [profiles.NAME] table that was asked for */
};

static void free_stack(struct stack *stack)
{
    for (size_t i = 0; i < MOST_FILES; i++)
        document_free(&stack->documents[i]);
    strv_free(&stack->strings);
}

#define autostack __attribute__((cleanup(free_stack)))

static const char *keep(struct stack *stack, char *text)
{
    strv_add_owned(&stack->strings, text);
    return text;
}

/* Returns as source_open() does. */
static int push_file(struct stack *stack, const char *directory, const char *name,
                     struct error *err)
{
    if (stack->count == MOST_FILES)
        return fail(err, "--from codex: there are more than %d files to read", MOST_FILES - 1);
    struct source *source = &stack->sources[stack->count];
    *source = (struct source){stack->loader, LAYER_NAMED, keep(stack, path_join(directory, name)),
                              .foreign = true};
    source->base = keep(stack, path_parent(source->file));
    int found = source_open(source, DOCUMENT_OPTIONAL, &stack->documents[stack->count], err);
    if (found <= 0)
        return found;
    stack->count++;
    return codex_check(source, err) < 0 ? -1 : 1;
}

static bool holds_marker(const char *directory, json_t *markers)
{
    for (size_t i = 0; i < entry_count(markers); i++) {
        autofree char *path = path_join(directory, json_string_value(entry_at(markers, i)));
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

/* The nearest directory with a marker, else the current one. Home holds the user's own file. */
static void find_root(struct stack *stack)
{
    const struct policy *policy = stack->loader->policy;
    json_t *markers = NULL;
    for (size_t i = stack->count; !markers && i-- > 1;)
        markers = json_object_get(stack->sources[i].document->root, "project_root_markers");
    if (!markers || !policy->workspace || !path_within(policy->start, policy->workspace))
        return;
    const char *directory = policy->start;
    while (!path_within(policy->home, directory) && !holds_marker(directory, markers))
        directory = keep(stack, path_parent(directory));
    stack->root = path_within(policy->home, directory) ? policy->start : directory;
}

/* The trust_level that the files so far give the project or the current directory, or NULL. */
static const char *trust_level(const struct stack *stack)
{
    const struct policy *policy = stack->loader->policy;
    const char *const places[] = {policy->workspace ? policy->workspace : "",
                                  stack->root ? stack->root : "", policy->start};
    const char *level = NULL;
    for (size_t i = 1; i < stack->count; i++) {
        json_t *projects = json_object_get(stack->sources[i].document->root, "projects");
        for (size_t j = 0; j < ARRAY_LEN(places) && !stack->sources[i].untrusted; j++) {
            json_t *found = json_object_get(json_object_get(projects, places[j]), "trust_level");
            if (json_is_string(found))
                level = json_string_value(found);
        }
    }
    return level;
}

static int push_project(struct stack *stack, struct error *err)
{
    const struct policy *policy = stack->loader->policy;
    find_root(stack);
    const char *level = trust_level(stack);
    if (!policy->workspace || streq(policy->workspace, policy->home) || !level ||
        !streq(level, "trusted"))
        return 0;
    const char *last =
        path_within(policy->start, policy->workspace) ? policy->start : policy->workspace;
    for (size_t len = strlen(stack->root ? stack->root : policy->workspace);;
         len = (size_t)(strchrnul(last + len + 1, '/') - last)) {
        autofree char *directory = xstrndup(last, len);
        int found = push_file(stack, directory, ".codex/config.toml", err);
        if (found < 0)
            return -1;
        struct source *source = &stack->sources[stack->count - 1];
        if (found > 0 && !source_is_named(source))
            source_check_trust(source);
        if (last[len] == '\0')
            return 0;
    }
}

/* Codex before 0.134 kept profiles as tables, chosen by the key `profile`. */
static json_t *inline_profile(const struct stack *stack, const struct source *source)
{
    json_t *root = source->document->root;
    const char *name = stack->inline_profile ? stack->inline_profile : json_text(root, "profile");
    return name ? json_object_get(json_object_get(root, "profiles"), name) : NULL;
}

static json_t *merge_stack(const struct stack *stack, const struct source *only)
{
    json_t *tree = json_object();
    for (size_t i = 1; i < stack->count; i++) {
        const struct source *source = &stack->sources[i];
        if (source->untrusted && source != only)
            continue;
        autojson json_t *table = json_copy(source->document->root);
        /* The requirements' profile is a fallback, and their network is nobody else's to set. */
        if (source == stack->requirements &&
            (json_object_get(tree, "default_permissions") || json_object_get(tree, "sandbox_mode")))
            json_object_del(table, "default_permissions");
        if (source != stack->requirements)
            json_object_del(table, "experimental_network");
        codex_merge(tree, table, i);
        json_t *profile = inline_profile(stack, source);
        if (profile) {
            source_warn_ignored(source, "profiles",
                                "Codex no longer reads such a table; bawn applies it");
            codex_merge(tree, profile, i);
        }
    }
    return tree;
}

static json_t *required(const struct codex *codex, const char *place)
{
    return codex->requirements ? value_at(codex->requirements->document->root, place) : NULL;
}

static bool list_matches(json_t *patterns, const char *text)
{
    for (size_t i = 0; i < entry_count(patterns); i++) {
        if (glob_match_name(json_string_value(entry_at(patterns, i)), text, true))
            return true;
    }
    return false;
}

static bool mode_is_allowed(const struct codex *codex, const char *mode)
{
    if (streq(mode, "danger-full-access") &&
        entry_count(required(codex, "permissions.filesystem.deny_read")))
        return false;
    json_t *allowed = required(codex, "allowed_sandbox_modes");
    json_t *remotes = required(codex, "remote_sandbox_config");
    struct utsname machine;
    for (size_t i = 0; i < entry_count(remotes) && uname(&machine) == 0; i++) {
        json_t *remote = entry_at(remotes, i);
        if (list_matches(json_object_get(remote, "hostname_patterns"), machine.nodename))
            return list_matches(json_object_get(remote, "allowed_sandbox_modes"), mode);
    }
    return !allowed || list_matches(allowed, mode);
}

/* A profile of the user's own counts as workspace-write against a list of modes. */
static bool profile_is_allowed(const struct codex *codex, const char *name)
{
    json_t *allowed = required(codex, "allowed_permission_profiles");
    const char *mode = streq(name, ":read-only") || streq(name, ":danger-full-access")
                           ? name + 1
                           : "workspace-write";
    return (!allowed || json_is_true(json_object_get(allowed, name))) &&
           mode_is_allowed(codex, mode);
}

static int fall_back(const struct codex *codex, const struct source *chosen, const char *place,
                     struct error *err)
{
    const char *name = json_string_value(required(codex, "default_permissions"));
    if (name && !profile_is_allowed(codex, name))
        name = NULL;
    autofree char *warning = xasprintf("%s does not allow this, so %s applies",
                                       codex->requirements->file, name ? name : "read-only");
    if (chosen->file && codex_wants(codex, chosen))
        source_warn(chosen, place, warning);
    return name ? codex_add_profile(codex, codex->requirements, name, err)
                : codex_add_mode(codex, codex->requirements, "allowed_sandbox_modes", "read-only",
                                 err);
}

static int add_selection(const struct codex *codex, const struct stack *stack, struct error *err)
{
    struct codex_value mode = codex_get(codex, codex->tree, "sandbox_mode");
    struct codex_value profile = codex_get(codex, codex->tree, "default_permissions");
    if (profile.json && (!mode.json || profile.source >= mode.source)) {
        const char *name = json_string_value(profile.json);
        return profile_is_allowed(codex, name)
                   ? codex_add_profile(codex, profile.source, name, err)
                   : fall_back(codex, profile.source, "default_permissions", err);
    }
    json_t *profiles = json_object_get(codex->tree, "permissions");
    if (!mode.json && !codex->only &&
        json_object_size(profiles) > (json_object_get(profiles, "filesystem") != NULL)) {
        error_set(err, 0, "%s: permission profiles are defined, but none is chosen",
                  stack->sources[stack->count - 1].file);
        return fail_with_fix(err, "set default_permissions");
    }
    const struct source *chosen = mode.json ? mode.source : &stack->sources[0];
    const char *place = mode.json ? "sandbox_mode" : "Codex's default sandbox_mode";
    const char *name = json_string_value(mode.json);
    if (!name)
        name = trust_level(stack) ? "workspace-write" : "read-only";
    if (!mode_is_allowed(codex, name) || required(codex, "allowed_permission_profiles"))
        return fall_back(codex, chosen, place, err);
    return codex_add_mode(codex, chosen, place, name, err);
}

static int add_pass(const struct stack *stack, const struct source *only, struct error *err)
{
    autojson json_t *tree = merge_stack(stack, only);
    const struct codex codex = {stack->loader, stack->sources, tree, only, stack->requirements};
    if (add_selection(&codex, stack, err) < 0 || codex_add_required_network(&codex, err) < 0)
        return -1;
    return codex_add_environment(&codex, err);
}

static int add_rules(struct stack *stack, struct error *err)
{
    static const char hidden_at[] = "permissions.filesystem.deny_read";
    stack->sources[0] = (struct source){stack->loader, LAYER_NAMED, .foreign = true};
    if (add_pass(stack, NULL, err) < 0)
        return -1;
    for (size_t i = 1; i < stack->count; i++) {
        if (stack->sources[i].untrusted && add_pass(stack, &stack->sources[i], err) < 0)
            return -1;
    }
    json_t *hidden =
        stack->requirements ? value_at(stack->requirements->document->root, hidden_at) : NULL;
    if (!hidden)
        return 0;
    struct source managed = *stack->requirements;
    managed.layer = LAYER_MANAGED;
    return bawn_setting_read(&managed, key_place(KEY_DENY_READ), hidden_at, hidden, NULL, err);
}

static int push_profile(struct stack *stack, const char *home, const char *name, struct error *err)
{
    autofree char *file = xasprintf("%s.config.toml", name);
    int found = strchr(name, '/') ? 0 : push_file(stack, home, file, err);
    if (found != 0)
        return found;
    stack->inline_profile = name;
    if (stack->count > 1 && inline_profile(stack, &stack->sources[stack->count - 1]))
        return 0;
    error_set(err, 0, "--from codex:%s: there is no such profile", name);
    return fail_with_fix(err, "Codex keeps it in %s/%s", home, file);
}

int codex_read_all(struct loader *loader, const char *profile, struct error *err)
{
    autofree char *home = directory_from("CODEX_HOME", ".codex");
    autofree char *system = path_join(loader->etc, "codex");
    autostack struct stack stack = {loader, .count = 1};
    if (push_file(&stack, system, "config.toml", err) < 0 ||
        push_file(&stack, home, "config.toml", err) < 0 ||
        (profile && push_profile(&stack, home, profile, err) < 0) ||
        push_project(&stack, err) < 0 || push_file(&stack, system, "managed_config.toml", err) < 0)
        return -1;
    int found = push_file(&stack, system, "requirements.toml", err);
    if (found > 0)
        stack.requirements = &stack.sources[stack.count - 1];
    return found < 0 ? -1 : add_rules(&stack, err);
}

int codex_read_file(const struct source *source, struct error *err)
{
    autostack struct stack stack = {source->loader, .count = 2};
    struct source *own = &stack.sources[1];
    *own = *source;
    own->foreign = true;
    own->base = keep(&stack, path_parent(source->file));
    if (streq(path_name(source->file), "requirements.toml"))
        stack.requirements = own;
    return codex_check(own, err) < 0 ? -1 : add_rules(&stack, err);
}
