/* Which files Claude Code reads, and the scope of each. */
#include "host/settings/dirs.h"
#include "host/settings/formats/claude.h"
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static void free_files(struct files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        document_free(&files->items[i].document);
        free(files->items[i].path);
        free(files->items[i].root);
    }
    free(files->items);
}

/* `files` has room. `root` is where both grammars start, or NULL for the workspace. */
static int open_file(struct loader *loader, struct files *files, enum scope scope,
                     const char *directory, const char *name, const char *root, struct error *err)
{
    struct file *file = &files->items[files->count];
    *file = (struct file){.scope = scope, .path = path_join(directory, name)};
    file->root = root ? xstrdup(root) : NULL;
    file->source =
        (struct source){loader, LAYER_NAMED, file->path, .base = file->root, .foreign = true};
    bool named = scope != SCOPE_MANAGED && source_is_named(&file->source);
    int found = named ? 0 : source_open(&file->source, DOCUMENT_OPTIONAL, &file->document, err);
    if (found > 0 && scope == SCOPE_REPOSITORY)
        source_check_trust(&file->source);
    if (found == 0) {
        free(file->path);
        free(file->root);
    }
    files->count += found != 0;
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
        found = open_file(loader, files, SCOPE_REPOSITORY, start, shared, start, err);
    if (found == 0)
        found = open_file(loader, files, SCOPE_REPOSITORY, workspace, shared, workspace, err);
    if (found < 0)
        return -1;
    found = open_file(loader, files, SCOPE_REPOSITORY, workspace, ".claude/settings.local.json",
                      workspace, err);
    if (found > 0)
        files->items[files->count - 1].rooted_at_start = true;
    return found;
}

/* The source keeps its document. */
static struct file adopt(const struct source *source, enum scope scope)
{
    autofree char *own = directory_from("CLAUDE_CONFIG_DIR", ".claude");
    autofree char *directory = path_parent(source->file);
    bool is_own = streq(directory, own);
    bool in_project = !is_own && streq(path_name(directory), ".claude");
    struct file file = {.source = *source, .scope = scope};
    file.root = in_project ? path_parent(directory) : steal(directory);
    file.source.foreign = true;
    /* A file in its usual place keeps the meaning that its paths have there. */
    if (is_own || in_project)
        file.source.base = file.root;
    if (scope == SCOPE_FLAG && strstr(source->file, "/managed-settings."))
        file.scope = SCOPE_MANAGED;
    return file;
}

int claude_read_all(struct loader *loader, const struct source *flagged, size_t count,
                    struct error *err)
{
    enum {
        BESIDES_MANAGED = 3
    };
    autofree char *own = directory_from("CLAUDE_CONFIG_DIR", ".claude");
    autofree char *system = path_join(loader->etc, "claude-code");
    autofree char *drop_ins = path_join(system, "managed-settings.d");
    autostrv struct strv managed = {0};
    strv_add(&managed, "managed-settings.json");
    if (list_drop_ins(drop_ins, &managed, err) < 0)
        return -1;
    __attribute__((cleanup(free_files))) struct files files = {
        .items = xcalloc(managed.count + count + BESIDES_MANAGED, sizeof *files.items)};
    if (open_file(loader, &files, SCOPE_USER, own, "settings.json", own, err) < 0 ||
        open_repository(loader, &files, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        files.items[files.count++] = adopt(&flagged[i], SCOPE_FLAG);
    for_each_string (name, &managed) {
        if (open_file(loader, &files, SCOPE_MANAGED, system, *name, NULL, err) < 0)
            return -1;
    }
    if (files.count == 0)
        add_note(&loader->policy->notes, "--from claude: found no settings of Claude Code");
    return claude_read_files(loader, &files, err);
}

int claude_read_file(const struct source *source, struct error *err)
{
    enum scope scope = source->layer == LAYER_WORKSPACE ? SCOPE_REPOSITORY
                       : source->layer == LAYER_USER    ? SCOPE_USER
                       : source->layer == LAYER_MANAGED ? SCOPE_MANAGED
                                                        : SCOPE_FLAG;
    struct file file = adopt(source, scope);
    int result = claude_read_files(source->loader, &(struct files){&file, 1, 0}, err);
    free(file.root);
    return result;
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
    for (size_t i = 0; i < ARRAY_LEN(own_keys); i++) {
        if (json_is_object(json_object_get(root, own_keys[i])) ||
            json_is_string(json_object_get(root, own_keys[i])))
            return true;
    }
    autofree char *directory = path_parent(source->file);
    return streq(path_name(directory), ".claude") &&
           starts_with(path_name(source->file), "settings.");
}
