/* The layers, in their order. */
#include "host/settings/allowed.h"
#include "host/settings/dirs.h"
#include "host/settings/formats/formats.h"
#include "host/settings/trust.h"
#include "lib/base/choice.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"

#include <sys/stat.h>

static int read_optional(struct source *source, struct error *err)
{
    autodocument struct document document = {0};
    int found = source_open(source, DOCUMENT_OPTIONAL, &document, err);
    if (found > 0 && source->layer == LAYER_WORKSPACE && !source->enclosing)
        source_check_trust(source);
    if (found > 0 && bawn_format_read(source, err) < 0)
        found = -1;
    source->document = NULL;
    return found;
}

static int refuse_profile(const char *name, char *const directories[2], struct error *err)
{
    autostrv struct strv paths = {0};
    autostrv struct strv known = {0};
    if (list_drop_ins(directories[0], &paths, err) < 0 ||
        list_drop_ins(directories[1], &paths, err) < 0)
        return -1;
    autobuf struct buf list = {0};
    for_each_string (path, &paths)
        strv_add_owned(&known,
                       xstrndup(path_name(*path), strlen(path_name(*path)) - strlen(".json")));
    strv_sort_unique(&known);
    for_each_string (profile, &known)
        buf_printf(&list, "%s%s", list.len ? ", " : "", *profile);
    error_set(err, 0, "there is no profile \"%s\"", name);
    const char *meant = text_suggest(name, (const char *const *)known.items, known.count);
    if (meant)
        return fail_with_fix(err, "did you mean --profile %s?", meant);
    if (strchr(name, '/') || ends_with(name, ".json"))
        return fail_with_fix(err, "to name a file, use --settings");
    return fail_with_fix(err, "write one in %s%s%s", directories[0],
                         list.len ? ", or use one of: " : "", buf_text(&list));
}

/* A profile of the user's replaces the one of that name that comes with bawn. */
static int read_profile(struct loader *loader, const char *name, struct error *err)
{
    autofree char *own = settings_config_path("profiles");
    autofree char *shipped = self_path("share/bawn/profiles");
    char *const directories[] = {own, shipped};
    for (size_t i = 0; i < ARRAY_LEN(directories) && !strchr(name, '/'); i++) {
        autofree char *path = xasprintf("%s/%s.json", directories[i], name);
        int found = read_optional(&(struct source){loader, LAYER_PROFILE, .file = path}, err);
        if (found != 0)
            return found < 0 ? -1 : 0;
    }
    return refuse_profile(name, directories, err);
}

bool settings_has_profile(const char *name)
{
    autofree char *file = xasprintf("share/bawn/profiles/%s.json", name);
    autofree char *own = settings_config_path(file + strlen("share/bawn/"));
    autofree char *shipped = self_path(file);
    return !strchr(name, '/') && (access(own, F_OK) == 0 || access(shipped, F_OK) == 0);
}

/* A sandbox can make a repository in a subdirectory, which is then the workspace of a run that
 * starts there. What the projects around it deny must still hold. Outermost first. */
static int read_enclosing(struct loader *loader, const char *inner, struct error *err)
{
    autofree char *directory = path_parent(inner);
    if (!workspace_may_enclose(loader->policy, directory))
        return 0;
    if (read_enclosing(loader, directory, err) < 0)
        return -1;
    autofree char *path = path_join(directory, WORKSPACE_FILE);
    struct source outer = {
        loader, LAYER_WORKSPACE, path, .base = directory, .untrusted = true, .enclosing = true};
    if (access(path, F_OK) < 0 || source_is_named(&outer))
        return 0;
    return read_optional(&outer, err) < 0 ? -1 : 0;
}

static int read_usual_files(struct loader *loader, struct error *err)
{
    autofree char *allowed = allowed_file(loader->policy);
    if (read_optional(&(struct source){loader, ALLOWED_LAYER, .file = allowed}, err) < 0)
        return -1;
    autofree char *own = settings_config_path("settings.json");
    struct source user = {loader, LAYER_USER, .file = own};
    if (!source_is_named(&user) && read_optional(&user, err) < 0)
        return -1;
    if (!loader->policy->workspace)
        return 0;
    if (read_enclosing(loader, loader->policy->workspace, err) < 0)
        return -1;
    autofree char *path = path_join(loader->policy->workspace, WORKSPACE_FILE);
    struct source project = {loader, LAYER_WORKSPACE, .file = path};
    return !source_is_named(&project) && read_optional(&project, err) < 0 ? -1 : 0;
}

static const char *base_of_named(const struct loader *loader)
{
    return loader->request->base == BASE_SRT ? loader->policy->start : NULL;
}

/* A file of --settings. It is opened only once, since it may be a pipe. */
struct named {
    struct source source;
    struct document document;
    enum settings_format format;
    char *path;
    bool done;
};

struct named_list {
    struct named *items;
    size_t count;
};

static void free_named(struct named *named)
{
    document_free(&named->document);
    free(named->path);
}

static void free_named_list(struct named_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_named(&list->items[i]);
    free(list->items);
}

static int open_named(struct loader *loader, const char *name, enum layer layer,
                      struct named *named, struct error *err)
{
    struct source *source = &named->source;
    *source = (struct source){loader, layer, .base = loader->policy->start};
    if (source_path(source, "--settings", name, &named->path, err) < 0)
        return -1;
    source->file = named->path;
    source->base = base_of_named(loader);
    if (source_open(source, DOCUMENT_NAMED, &named->document, err) < 0)
        return -1;
    if (named->format == FORMAT_DETECT && named->document.is_toml)
        named->format = FORMAT_CODEX;
    else if (named->format == FORMAT_DETECT)
        named->format = claude_recognises(source) ? FORMAT_CLAUDE : FORMAT_BAWN;
    return 0;
}

static int read_named(const struct named *named, struct error *err)
{
    if (named->format == FORMAT_BAWN)
        return bawn_format_read(&named->source, err);
    return named->format == FORMAT_CLAUDE ? claude_read_file(&named->source, err)
                                          : codex_read_file(&named->source, err);
}

/* Named files in its format are one of Claude Code's scopes, and are read with the others. */
static int read_claude(struct loader *loader, struct named_list *files, struct error *err)
{
    autofree struct source *flagged = xcalloc(files->count + 1, sizeof *flagged);
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (files->items[i].format == FORMAT_CLAUDE) {
            flagged[count++] = files->items[i].source;
            files->items[i].done = true;
        }
    }
    return claude_read_all(loader, flagged, count, err);
}

static int read_tool(struct loader *loader, const char *tool, struct named_list *files,
                     struct error *err)
{
    if (starts_with(tool, "codex:"))
        return codex_read_all(loader, tool + strlen("codex:"), err);
    if (check_choice(tool, "claude codex", err) < 0)
        return fail_within(err, "--from");
    return streq(tool, "claude") ? read_claude(loader, files, err)
                                 : codex_read_all(loader, NULL, err);
}

static int read_named_layer(struct loader *loader, struct error *err)
{
    const struct settings_request *request = loader->request;
    __attribute__((cleanup(free_named_list))) struct named_list files = {
        .items = xcalloc(request->files.count + 1, sizeof *files.items)};
    for_each_string (name, &request->files) {
        if (open_named(loader, *name, LAYER_NAMED, &files.items[files.count++], err) < 0)
            return -1;
    }
    for_each_string (tool, &request->tools) {
        if (read_tool(loader, *tool, &files, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < files.count; i++) {
        if (!files.items[i].done && read_named(&files.items[i], err) < 0)
            return -1;
    }
    return 0;
}

static int read_text(struct loader *loader, const char *text, struct error *err)
{
    autodocument struct document document = {0};
    const struct source source = {loader, LAYER_NAMED, ORIGIN_INLINE_FILE, &document,
                                  .base = loader->policy->start};
    if (document_parse(source.file, text, strlen(text), &document, err) < 0)
        return -1;
    return bawn_format_read(&source, err);
}

static int read_layers(struct loader *loader, struct error *err)
{
    const struct settings_request *request = loader->request;
    for_each_string (profile, &request->profiles) {
        if (read_profile(loader, *profile, err) < 0)
            return -1;
    }
    if (request->base == BASE_BAWN && read_usual_files(loader, err) < 0)
        return -1;
    if (read_named_layer(loader, err) < 0)
        return -1;
    if (request->document && read_text(loader, request->document, err) < 0)
        return -1;
    return flags_read(loader, err) < 0 ? -1 : managed_read(loader, err);
}

static int load(struct loader *loader, struct error *err)
{
    loader->policy->takes_no_flags = loader->request->takes_no_flags;
    loader->policy->as_srt = loader->request->base == BASE_SRT;
    if (workspace_find(loader, err) < 0 || read_layers(loader, err) < 0 ||
        locks_apply(loader, err) < 0 || links_check(loader, err) < 0)
        return -1;
    defaults_add(loader);
    return policy_finish(loader, err) < 0 ? -1 : git_state_read(loader, err);
}

int settings_load(const struct settings_request *request, struct policy *policy, struct error *err)
{
    struct loader loader = {request, policy, .etc = request->etc ? request->etc : "/etc"};
    return loader_end(&loader, load(&loader, err));
}

int settings_check_managed(struct error *err)
{
    struct stat status;
    if (lstat("/etc/bawn", &status) < 0 && errno == ENOENT)
        return 0;
    const struct settings_request request = {0};
    autopolicy struct policy policy = {0};
    struct loader loader = {&request, &policy, .etc = "/etc"};
    return loader_end(&loader, workspace_find(&loader, err) < 0 ? -1 : managed_read(&loader, err));
}

int settings_load_file(const char *path, enum layer layer, enum settings_format *format,
                       struct policy *policy, struct error *err)
{
    const struct settings_request request = {0};
    struct loader loader = {&request, policy, .etc = "/etc", .alone = true};
    __attribute__((cleanup(free_named))) struct named named = {.format = *format};
    if (workspace_find(&loader, err) < 0 || open_named(&loader, path, layer, &named, err) < 0)
        return loader_end(&loader, -1);
    *format = named.format;
    return loader_end(&loader, read_named(&named, err));
}
