/* Codex's settings: which files count, and which mode or profile they select. */
#include "host/settings/dirs.h"
#include "host/settings/formats/codex.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/utsname.h>

/* Returns as source_open() does. */
static int push_file(struct codex *codex, const char *directory, const char *name,
                     struct error *err)
{
    if (codex->count == CODEX_MOST_FILES)
        return fail(err, "--from codex: there are more than %d files to read",
                    CODEX_MOST_FILES - 1);
    struct source *source = &codex->sources[codex->count];
    *source =
        (struct source){codex->loader, LAYER_NAMED,
                        loader_keep(codex->loader, path_join(directory, name)), .foreign = true};
    source->base = loader_keep(codex->loader, path_parent(source->file));
    int found = source_open(source, DOCUMENT_OPTIONAL, loader_document(codex->loader), err);
    if (found <= 0)
        return found;
    codex->count++;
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
static void find_root(struct codex *codex)
{
    const struct policy *policy = codex->loader->policy;
    json_t *markers = NULL;
    for (size_t i = codex->count; !markers && i-- > 1;)
        markers = json_object_get(codex->sources[i].document->root, "project_root_markers");
    if (!markers || !policy->workspace || !path_within(policy->start, policy->workspace))
        return;
    const char *directory = policy->start;
    while (!path_within(policy->home, directory) && !holds_marker(directory, markers))
        directory = loader_keep(codex->loader, path_parent(directory));
    codex->root = path_within(policy->home, directory) ? policy->start : directory;
}

/* The trust_level that the files so far give the project or the current directory, or NULL. */
static const char *trust_level(const struct codex *codex)
{
    const struct policy *policy = codex->loader->policy;
    const char *const places[] = {policy->workspace ? policy->workspace : "",
                                  codex->root ? codex->root : "", policy->start};
    const char *level = NULL;
    for (size_t i = 1; i < codex->count; i++) {
        json_t *projects = json_object_get(codex->sources[i].document->root, "projects");
        for (size_t j = 0; j < ARRAY_LEN(places) && !codex->sources[i].untrusted; j++) {
            const char *found = json_text(json_object_get(projects, places[j]), "trust_level");
            level = found ? found : level;
        }
    }
    return level;
}

static int push_project(struct codex *codex, struct error *err)
{
    const struct policy *policy = codex->loader->policy;
    find_root(codex);
    const char *level = trust_level(codex);
    if (!policy->workspace || streq(policy->workspace, policy->home) || !level ||
        !streq(level, "trusted"))
        return 0;
    const char *last =
        path_within(policy->start, policy->workspace) ? policy->start : policy->workspace;
    for (size_t len = strlen(codex->root ? codex->root : policy->workspace);;
         len = (size_t)(strchrnul(last + len + 1, '/') - last)) {
        autofree char *directory = xstrndup(last, len);
        int found = push_file(codex, directory, ".codex/config.toml", err);
        if (found < 0)
            return -1;
        struct source *source = &codex->sources[codex->count - 1];
        if (found > 0 && !source_is_named(source))
            source_check_trust(source);
        if (last[len] == '\0')
            return 0;
    }
}

/* Codex before 0.134 kept profiles as tables, chosen by the key `profile`. */
static json_t *inline_profile(const struct codex *codex, const struct source *source)
{
    json_t *root = source->document->root;
    const char *name = codex->inline_profile ? codex->inline_profile : json_text(root, "profile");
    return name ? json_object_get(json_object_get(root, "profiles"), name) : NULL;
}

static json_t *merge_files(const struct codex *codex)
{
    json_t *tree = json_object();
    for (size_t i = 1; i < codex->count; i++) {
        const struct source *source = &codex->sources[i];
        if (source->untrusted && source != codex->only)
            continue;
        autojson json_t *table = json_copy(source->document->root);
        /* The requirements' profile is a fallback, and their network is nobody else's to set. */
        if (source == codex->requirements &&
            (json_object_get(tree, "default_permissions") || json_object_get(tree, "sandbox_mode")))
            json_object_del(table, "default_permissions");
        if (source != codex->requirements)
            json_object_del(table, "experimental_network");
        codex_merge(tree, table, i);
        json_t *profile = inline_profile(codex, source);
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
        if (codex_matches(json_object_get(remote, "hostname_patterns"), machine.nodename))
            return codex_matches(json_object_get(remote, "allowed_sandbox_modes"), mode);
    }
    return !allowed || codex_matches(allowed, mode);
}

/* A profile of the user's own counts as workspace-write against a list of modes. */
static bool profile_is_allowed(const struct codex *codex, const char *name)
{
    json_t *allowed = required(codex, "allowed_permission_profiles");
    const char *mode =
        streq_any(name, ":read-only", ":danger-full-access") ? name + 1 : "workspace-write";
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
    if (chosen->file)
        source_warn(chosen, place, warning);
    return name ? codex_add_profile(codex, codex->requirements, name, err)
                : codex_add_mode(codex, codex->requirements, "allowed_sandbox_modes", "read-only",
                                 err);
}

static int add_selection(const struct codex *codex, struct error *err)
{
    struct codex_value mode = codex_get(codex, codex->tree, "sandbox_mode");
    struct codex_value profile = codex_get(codex, codex->tree, "default_permissions");
    if (profile.json && (!mode.json || profile.source >= mode.source)) {
        const char *name = json_string_value(profile.json);
        return !codex->requirements || profile_is_allowed(codex, name)
                   ? codex_add_profile(codex, profile.source, name, err)
                   : fall_back(codex, profile.source, "default_permissions", err);
    }
    json_t *profiles = json_object_get(codex->tree, "permissions");
    if (!mode.json && !codex->only &&
        json_object_size(profiles) > (json_object_get(profiles, "filesystem") != NULL)) {
        error_set(err, 0, "%s: permission profiles are defined, but none is chosen",
                  codex->sources[codex->count - 1].file);
        return fail_with_fix(err, "set default_permissions");
    }
    const struct source *chosen = mode.json ? mode.source : &codex->sources[0];
    const char *place = mode.json ? "sandbox_mode" : "Codex's default sandbox_mode";
    const char *name = json_string_value(mode.json);
    if (!name)
        name = trust_level(codex) ? "workspace-write" : "read-only";
    if (codex->requirements &&
        (!mode_is_allowed(codex, name) || required(codex, "allowed_permission_profiles")))
        return fall_back(codex, chosen, place, err);
    return codex_add_mode(codex, chosen, place, name, err);
}

static int add_pass(struct codex *codex, const struct source *only, struct error *err)
{
    codex->only = only;
    for (size_t i = 0; i < codex->count; i++)
        codex->sources[i].muted = only && only != &codex->sources[i];
    autojson json_t *tree = merge_files(codex);
    codex->tree = tree;
    if (add_selection(codex, err) < 0 || codex_add_required_network(codex, err) < 0)
        return -1;
    return codex_add_environment(codex, err);
}

static int add_rules(struct codex *codex, struct error *err)
{
    static const char hidden_at[] = "permissions.filesystem.deny_read";
    codex->sources[0] = (struct source){codex->loader, LAYER_NAMED, .foreign = true};
    if (add_pass(codex, NULL, err) < 0)
        return -1;
    for (size_t i = 1; i < codex->count; i++) {
        if (codex->sources[i].untrusted && add_pass(codex, &codex->sources[i], err) < 0)
            return -1;
    }
    if (!codex->requirements)
        return 0;
    struct source managed = *codex->requirements;
    managed.layer = LAYER_MANAGED;
    managed.muted = false;
    return bawn_key_read(&managed, KEY_DENY_READ, hidden_at, required(codex, hidden_at), err);
}

static int push_profile(struct codex *codex, const char *home, const char *name, struct error *err)
{
    autofree char *file = xasprintf("%s.config.toml", name);
    int found = strchr(name, '/') ? 0 : push_file(codex, home, file, err);
    if (found != 0)
        return found;
    codex->inline_profile = name;
    if (codex->count > 1 && inline_profile(codex, &codex->sources[codex->count - 1]))
        return 0;
    error_set(err, 0, "--from codex:%s: there is no such profile", name);
    return fail_with_fix(err, "Codex keeps it in %s/%s", home, file);
}

int codex_read_all(struct loader *loader, const char *profile, struct error *err)
{
    autofree char *home = directory_from("CODEX_HOME", ".codex");
    autofree char *system = path_join(loader->etc, "codex");
    struct codex codex = {loader, .count = 1};
    if (push_file(&codex, system, "config.toml", err) < 0 ||
        push_file(&codex, home, "config.toml", err) < 0 ||
        (profile && push_profile(&codex, home, profile, err) < 0) ||
        push_project(&codex, err) < 0 || push_file(&codex, system, "managed_config.toml", err) < 0)
        return -1;
    int found = push_file(&codex, system, "requirements.toml", err);
    if (found > 0)
        codex.requirements = &codex.sources[codex.count - 1];
    return found < 0 ? -1 : add_rules(&codex, err);
}

int codex_read_file(const struct source *source, struct error *err)
{
    struct codex codex = {source->loader, .count = 2};
    struct source *own = &codex.sources[1];
    *own = *source;
    own->foreign = true;
    own->base = loader_keep(source->loader, path_parent(source->file));
    if (streq(path_name(source->file), "requirements.toml"))
        codex.requirements = own;
    return codex_check(own, err) < 0 ? -1 : add_rules(&codex, err);
}
