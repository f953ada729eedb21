/* The layers, in their order. */
#include "host/settings/allowed.h"
#include "host/settings/dirs.h"
#include "host/settings/formats/formats.h"
#include "host/settings/trust.h"
#include "lib/base/choice.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"

#include <fcntl.h>

int list_drop_ins(const char *directory, struct strv *paths, struct error *err)
{
    autofree char *followed = path_join(directory, ".");
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, followed, &names) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", directory);
    for_each_string (name, &names) {
        if (**name != '.' && ends_with(*name, ".json"))
            strv_add_owned(paths, path_join(directory, *name));
    }
    return 0;
}

/* Reads a file in bawn's format, and returns as source_open() does. */
static int read_optional(struct source source, struct error *err)
{
    enum document_need need = source.layer == LAYER_MANAGED ? DOCUMENT_MANAGED : DOCUMENT_OPTIONAL;
    if ((source.layer == LAYER_USER || source.layer == LAYER_WORKSPACE) && source_is_named(&source))
        return 0;
    autodocument struct document document = {0};
    int found = source_open(&source, need, &document, err);
    if (found <= 0)
        return found;
    if (source.layer == LAYER_WORKSPACE && !source.enclosing)
        source_check_trust(&source);
    return bawn_format_read(&source, err) < 0 ? -1 : 1;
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
    text_join(&list, &known, ", ");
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
        int found = read_optional((struct source){loader, LAYER_PROFILE, .file = path}, err);
        if (found != 0)
            return found;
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
    return access(path, F_OK) < 0 ? 0 : read_optional(outer, err);
}

static int read_usual_files(struct loader *loader, struct error *err)
{
    const char *workspace = loader->policy->workspace;
    autofree char *allowed = allowed_file(loader->policy);
    autofree char *own = settings_config_path("settings.json");
    autofree char *project = workspace ? path_join(workspace, WORKSPACE_FILE) : NULL;
    if (read_optional((struct source){loader, ALLOWED_LAYER, .file = allowed}, err) < 0 ||
        read_optional((struct source){loader, LAYER_USER, .file = own}, err) < 0 ||
        (project && read_enclosing(loader, workspace, err) < 0))
        return -1;
    return project ? read_optional((struct source){loader, LAYER_WORKSPACE, .file = project}, err)
                   : 0;
}

/* A file of --settings is opened only once, since it may be a pipe. */
static int open_named(struct source *source, const char *name, struct error *err)
{
    struct loader *loader = source->loader;
    source->base = loader->policy->start;
    char *path = source_path(source, "--settings", name, err);
    if (!path)
        return -1;
    source->file = loader_keep(loader, path);
    if (loader->request->base != BASE_SRT)
        source->base = NULL;
    if (source_open(source, DOCUMENT_NAMED, loader_document(loader), err) < 0)
        return -1;
    if (source->format == FORMAT_DETECT && source->document->is_toml)
        source->format = FORMAT_CODEX;
    else if (source->format == FORMAT_DETECT)
        source->format = claude_recognises(source) ? FORMAT_CLAUDE : FORMAT_BAWN;
    return 0;
}

static int read_named(const struct source *source, struct error *err)
{
    if (source->format == FORMAT_BAWN)
        return bawn_format_read(source, err);
    return source->format == FORMAT_CLAUDE ? claude_read_file(source, err)
                                           : codex_read_file(source, err);
}

static int read_tool(struct loader *loader, const char *tool, const struct source *named,
                     struct error *err)
{
    if (starts_with(tool, "codex:"))
        return codex_read_all(loader, tool + strlen("codex:"), err);
    if (check_choice(tool, "claude codex", err) < 0)
        return fail_within(err, "--from");
    return streq(tool, "claude") ? claude_read_all(loader, named, err)
                                 : codex_read_all(loader, NULL, err);
}

static int read_named_layer(struct loader *loader, struct error *err)
{
    const struct settings_request *request = loader->request;
    autofree struct source *named = xcalloc(request->files.count + 1, sizeof *named);
    for (size_t i = 0; i < request->files.count; i++) {
        named[i] = (struct source){loader, .layer = LAYER_NAMED};
        if (open_named(&named[i], request->files.items[i], err) < 0)
            return -1;
    }
    for_each_string (tool, &request->tools) {
        if (read_tool(loader, *tool, named, err) < 0)
            return -1;
    }
    for (const struct source *source = named; source->file; source++) {
        bool is_read = source->format == FORMAT_CLAUDE && strv_contains(&request->tools, "claude");
        if (!is_read && read_named(source, err) < 0)
            return -1;
    }
    return 0;
}

static int read_managed_files(struct loader *loader, const char *directory, struct error *err)
{
    autofree char *drop_ins = path_join(directory, "managed.d");
    autostrv struct strv paths = {0};
    strv_add_owned(&paths, path_join(directory, "managed.json"));
    if (list_drop_ins(drop_ins, &paths, err) < 0)
        return -1;
    for_each_string (path, &paths) {
        if (read_optional((struct source){loader, LAYER_MANAGED, .file = *path}, err) < 0)
            return -1;
    }
    return 0;
}

static int read_managed(struct loader *loader, struct error *err)
{
    autofree char *directory = path_join(loader->etc, "bawn");
    autolocation struct location location = resolver_locate(&loader->resolver, directory);
    if (location.absent && !resolver_look(&loader->resolver, directory)->link_text)
        return 0;
    if (location.absent)
        error_set(err, 0, "%s is a link to nothing", directory);
    else if (read_managed_files(loader, directory, err) == 0)
        return 0;
    if (err->fix[0] == '\0')
        error_set_fix(err, "ask your administrator: nothing runs until the managed settings load");
    return -1;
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
    return flags_read(loader, err) < 0 ? -1 : read_managed(loader, err);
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
    return loader_end(&loader, workspace_find(&loader, err) < 0 ? -1 : read_managed(&loader, err));
}

int settings_load_file(const char *path, enum layer layer, enum settings_format *format,
                       struct policy *policy, struct error *err)
{
    const struct settings_request request = {0};
    struct loader loader = {&request, policy, .etc = "/etc", .alone = true};
    struct source source = {&loader, layer, .format = *format};
    if (workspace_find(&loader, err) < 0 || open_named(&source, path, err) < 0)
        return loader_end(&loader, -1);
    *format = source.format;
    return loader_end(&loader, read_named(&source, err));
}
