/* Which files Claude Code reads, and the scope of each. */
#include "host/settings/dirs.h"
#include "host/settings/formats/claude.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Its paths start at `directory`, or for a managed file at the workspace. Returns as source_open()
 * does. */
static int open_file(struct loader *loader, struct files *files, enum scope scope,
                     const char *directory, const char *name, struct error *err)
{
    const char *path = loader_keep(loader, path_join(directory, name));
    const char *root = scope == SCOPE_MANAGED ? NULL : directory;
    struct source source = {loader, LAYER_NAMED, path, .base = root, .foreign = true};
    if (scope != SCOPE_MANAGED && source_is_named(&source))
        return 0;
    int found = source_open(&source, DOCUMENT_OPTIONAL, loader_document(loader), err);
    if (found > 0 && scope == SCOPE_REPOSITORY)
        source_check_trust(&source);
    if (found > 0)
        array_add(files->items, files->count, (struct file){source, scope, .root = root});
    return found;
}

static int open_repository(struct loader *loader, struct files *files, struct error *err)
{
    static const char shared[] = ".claude/settings.json";
    const char *workspace = loader->policy->workspace;
    const char *start = claude_start(loader);
    if (!workspace || streq(workspace, loader->policy->home))
        return 0;
    /* A command may run in a subdirectory of where the agent started, and keeps its rules there. */
    int found = 0;
    if (start && !streq(start, workspace))
        found = open_file(loader, files, SCOPE_REPOSITORY, start, shared, err);
    if (found == 0)
        found = open_file(loader, files, SCOPE_REPOSITORY, workspace, shared, err);
    if (found < 0)
        return -1;
    found =
        open_file(loader, files, SCOPE_REPOSITORY, workspace, ".claude/settings.local.json", err);
    if (found > 0)
        files->items[files->count - 1].rooted_at_start = true;
    return found;
}

/* For a file that the user named, which is open already. */
static struct file adopt(const struct source *source, enum scope scope)
{
    autofree char *own = directory_from("CLAUDE_CONFIG_DIR", ".claude");
    autofree char *directory = path_parent(source->file);
    bool is_own = streq(directory, own);
    bool in_project = !is_own && streq(path_name(directory), ".claude");
    struct file file = {.source = *source, .scope = scope};
    file.root = loader_keep(source->loader, in_project ? path_parent(directory) : steal(directory));
    file.source.foreign = true;
    /* A file in its usual place keeps the meaning that its paths have there. */
    if (is_own || in_project)
        file.source.base = file.root;
    if (scope == SCOPE_FLAG && strstr(source->file, "/managed-settings."))
        file.scope = SCOPE_MANAGED;
    return file;
}

static int open_files(struct loader *loader, const struct source *named, struct files *files,
                      struct error *err)
{
    const char *own = loader_keep(loader, directory_from("CLAUDE_CONFIG_DIR", ".claude"));
    autofree char *system = path_join(loader->etc, "claude-code");
    autofree char *drop_ins = path_join(system, "managed-settings.d");
    autostrv struct strv managed = {0};
    strv_add(&managed, "managed-settings.json");
    if (list_drop_ins(drop_ins, &managed, err) < 0 ||
        open_file(loader, files, SCOPE_USER, own, "settings.json", err) < 0 ||
        open_repository(loader, files, err) < 0)
        return -1;
    for (; named->file; named++) {
        if (named->format == FORMAT_CLAUDE)
            array_add(files->items, files->count, adopt(named, SCOPE_FLAG));
    }
    for_each_string (name, &managed) {
        if (open_file(loader, files, SCOPE_MANAGED, system, *name, err) < 0)
            return -1;
    }
    if (files->count == 0)
        add_note(&loader->policy->notes, "--from claude: found no settings of Claude Code");
    return 0;
}

int claude_read_all(struct loader *loader, const struct source *named, struct error *err)
{
    struct files files = {0};
    int result =
        open_files(loader, named, &files, err) < 0 ? -1 : claude_read_files(loader, &files, err);
    free(files.items);
    return result;
}

int claude_read_file(const struct source *source, struct error *err)
{
    enum scope scope = source->layer == LAYER_WORKSPACE ? SCOPE_REPOSITORY
                       : source->layer == LAYER_USER    ? SCOPE_USER
                       : source->layer == LAYER_MANAGED ? SCOPE_MANAGED
                                                        : SCOPE_FLAG;
    struct file file = adopt(source, scope);
    return claude_read_files(source->loader, &(struct files){&file, 1}, err);
}

bool claude_recognises(const struct source *source)
{
    static const char *const own_keys[] = {"permissions", "hooks",          "env",         "model",
                                           "statusLine",  "enabledPlugins", "apiKeyHelper"};
    json_t *root = source->document->root;
    const char *schema = json_text(root, "$schema");
    if (json_object_get(root, "sandbox") || (schema && strstr(schema, "claude-code")))
        return !json_object_get(root, "filesystem") && !json_object_get(root, "network");
    /* With any key of bawn's it is bawn's, whose reader refuses the rest instead of ignoring it. */
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        autofree char *top = xstrndup(key_place(key), strcspn(key_place(key), "."));
        if (json_object_get(root, top))
            return false;
    }
    for_each_in (key, own_keys) {
        if (json_is_object(json_object_get(root, *key)) || json_text(root, *key))
            return true;
    }
    autofree char *directory = path_parent(source->file);
    return streq(path_name(directory), ".claude") &&
           starts_with(path_name(source->file), "settings.");
}
