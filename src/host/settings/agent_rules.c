/* Reads an entry of the `agents` setting, and adds the rules that follow from it. */
#include "host/settings/agent.h"
#include "host/settings/dirs.h"
#include "host/settings/formats/formats.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

#include <ctype.h>

enum {
    LONGEST_DIRECTORY_NAME = 200, /* beyond this, Claude Code adds a hash of its own */
};

static const struct field copy_fields[] = {
    {"name", FIELD_TEXT, .required = true}, {"usual", .type = FIELD_FILE},
    {"set", FIELD_ANY, .map = true},        {"keys", FIELD_TEXT, .list = true},
    {"providers", FIELD_TEXT, .map = true}, {"drop", FIELD_TEXT, .list = true},
    {"keyMember", .type = FIELD_TEXT},      {"keyVariable", .type = FIELD_NAME},
    {"byDirectory", .type = FIELD_TEXT},    {0},
};

static const struct field member_fields[] = {
    {"at", FIELD_TEXT, .required = true},
    {"as", FIELD_TEXT, .required = true, .choices = "token text words deadline claim now constant"},
    {"from", .type = FIELD_TEXT},
    {"claim", FIELD_TEXT, .list = true},
    {0},
};

static const struct field sign_in_fields[] = {
    {"name", FIELD_TEXT, .required = true},
    {"injectHosts", FIELD_HOST, .list = true, .required = true, .non_empty = true},
    {"tokenHost", FIELD_HOST, .required = true},
    {"tokenPath", FIELD_TEXT, .required = true},
    {"renewLock", .type = FIELD_TEXT},
    {"writeLock", .type = FIELD_TEXT},
    {"members", FIELD_OBJECT, .list = true, .required = true, .members = member_fields},
    {0},
};

static const struct field transcript_fields[] = {
    {"name", FIELD_TEXT, .required = true},
    {"directoryAt", FIELD_TEXT, .required = true},
    {0},
};

static const struct field key_file_fields[] = {
    {"name", FIELD_TEXT, .required = true},
    {"member", FIELD_TEXT, .required = true},
    {"injectHosts", FIELD_HOST, .list = true, .required = true, .non_empty = true},
    {0},
};

static const struct field without_fields[] = {
    {"name", FIELD_TEXT, .required = true},
    {"arguments", FIELD_TEXT, .list = true, .required = true},
    {0},
};

const struct field agent_fields[] = {
    {"name", FIELD_NAME, .required = true},
    {"programs", FIELD_TEXT, .list = true},
    {"arguments", FIELD_TEXT, .list = true},
    {"without", FIELD_OBJECT, .list = true, .members = without_fields},
    {"variable", FIELD_NAME, .required = true},
    {"usual", FIELD_FILE, .required = true},
    {"beneath", .type = FIELD_TEXT},
    {"inPlace", .type = FIELD_BOOL},
    {"noteIn", .type = FIELD_TEXT},
    {"signInHosts", FIELD_HOST, .list = true},
    {"sharedVariable", .type = FIELD_NAME},
    {"keyFile", FIELD_OBJECT, .members = key_file_fields},
    {"link", FIELD_TEXT, .list = true},
    {"copy", FIELD_OBJECT, .list = true, .members = copy_fields},
    {"share", FIELD_TEXT, .list = true},
    {"protect", FIELD_TEXT, .list = true},
    {"hide", FIELD_TEXT, .list = true},
    {"backups", FIELD_TEXT, .list = true},
    {"signIn", FIELD_OBJECT, .list = true, .members = sign_in_fields},
    {"transcripts", FIELD_OBJECT, .members = transcript_fields},
    {0},
};

static bool stays_beneath(const char *name)
{
    autofree char *restricted = xasprintf("/%s/", name);
    return *name && *name != '/' && !strstr(restricted, "/../") && !strstr(restricted, "/./");
}

static int check_names(const struct source *source, const char *place, json_t *agent,
                       struct error *err)
{
    static const char *const lists[] = {"link",    "copy",    "share",   "protect",
                                        "hide",    "backups", "signIn",  "transcripts",
                                        "without", "keyFile", "beneath", "noteIn"};
    for_each_in (member, lists) {
        json_t *list = json_object_get(agent, *member);
        for (size_t i = 0; i < entry_count(list); i++) {
            json_t *entry = entry_at(list, i);
            const char *name =
                json_is_string(entry) ? json_string_value(entry) : json_text(entry, "name");
            if (!stays_beneath(name))
                return fail_at(source, place, err,
                               "%s: \"%.100s\" is not a name beneath the agent's directory",
                               *member, name);
        }
    }
    return 0;
}

/* `name` may be a glob; the source's base, which is the user's directory, never is. */
static int add_beneath(const struct source *source, enum key key, const char *place,
                       const char *name, json_t *detail, struct error *err)
{
    autofree char *relative = xasprintf("./%s", name);
    return source_add_path(source, key, place, relative, false, detail, err);
}

static int show_linked(const struct source *source, const char *place, const json_t *agent,
                       struct error *err)
{
    autostrv struct strv names = {0};
    for_each_json (link, json_object_get(agent, "link")) {
        /* Where each entry of a directory is linked, one rule and one mount show them all. */
        autofree char *pattern = xstrdup(json_string_value(link));
        if (ends_with(pattern, "/*"))
            *strrchr(pattern, '/') = '\0';
        agent_matches(agent, pattern, &names);
    }
    autostrv struct strv paths = {0};
    for_each_string (name, &names) {
        autofree char *path = path_join(source->base, *name);
        strv_add(&paths, path);
        /* People link single skills and commands to other places, which are then shown too. */
        for_each_entry (entry, stream, path) {
            if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
                strv_add_owned(&paths, path_join(path, entry->d_name));
        }
    }
    for_each_string (path, &paths) {
        if (source_add_path(source, KEY_ALLOW_READ, place, *path, true, NULL, err) < 0)
            return -1;
    }
    return 0;
}

/* The closed view lacks these anyway. The rules hold where the home is opened, or elsewhere. */
static void hide_users_files(const struct source *source, const json_t *agent)
{
    const struct policy *policy = source->loader->policy;
    autostrv struct strv paths = {0};
    for_each_json (entry, json_object_get(agent, "hide"))
        strv_add_owned(&paths, path_join(source->base, json_string_value(entry)));
    for_each_json (entry, json_object_get(agent, "copy")) {
        autostrv struct strv names = {0};
        if (json_object_get(entry, "keys") || json_object_get(entry, "providers"))
            agent_matches(agent, json_text(entry, "name"), &names);
        for_each_string (name, &names)
            strv_add_owned(&paths, agent_copy_source(agent, entry, *name));
    }
    for_each_string (path, &paths) {
        path_clean(*path);
        autofree char *real = resolve_path(&source->loader->resolver, *path, NULL);
        if (!policy->workspace || !path_within(real, policy->workspace))
            add_default_path(source->loader, KEY_DENY_READ, ORIGIN_AGENT_SIGN_INS, *path);
    }
}

/* A directory's path as Claude Code makes a name of it: a dash for each UTF-16 unit that is no
 * letter or digit. */
static char *flatten(const char *path)
{
    struct buf name = {0};
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at < 0x80)
            buf_add_char(&name, isalnum(*at) ? (char)*at : '-');
        else if (*at >= 0xc0)
            buf_add_text(&name, *at >= 0xf0 ? "--" : "-");
    }
    return buf_take(&name);
}

/* In "share", {directory} stands for the workspace and for the current directory. */
static void expand_shared(const struct source *source, const char *place, json_t *agent)
{
    static const char mark[] = "{directory}";
    const struct policy *policy = source->loader->policy;
    const char *directories[] = {policy->start, policy->workspace};
    size_t count = policy->workspace && !streq(policy->workspace, policy->start) ? 2 : 1;
    json_t *expanded = json_array();
    for_each_json (entry, json_object_get(agent, "share")) {
        const char *text = json_string_value(entry);
        const char *at = strstr(text, mark);
        if (!at)
            (void)json_array_append(expanded, entry);
        for (size_t j = 0; at && j < count; j++) {
            autofree char *name = flatten(directories[j]);
            if (strlen(name) > LONGEST_DIRECTORY_NAME)
                source_warn(source, place,
                            "the directory's path is over 200 characters long, so the agent's "
                            "transcripts stay inside");
            else
                (void)json_array_append_new(expanded, json_sprintf("%.*s%s%s", (int)(at - text),
                                                                   text, name, at + strlen(mark)));
        }
    }
    (void)json_object_set_new(agent, "share", expanded);
}

/* A key needs no renewing, so its file can be masked instead of shared. Returns 1 if it was. */
static int mask_key_file(const struct source *source, const char *place, const json_t *agent,
                         const char *name, struct error *err)
{
    const json_t *file = json_object_get(agent, "keyFile");
    if (!file || !streq(json_text(file, "name"), name))
        return 0;
    autofree char *path = path_join(source->base, name);
    autojson json_t *content = agent_file_object(path);
    const char *key = json_text(content, json_text(file, "member"));
    if (!key || !*key)
        return 0;
    autofree char *extract = xasprintf("\"%s\"\\s*:\\s*\"([^\"]+)\"", json_text(file, "member"));
    autojson json_t *mask = json_pack("{sssssO}", "path", path, "extract", extract, "injectHosts",
                                      json_object_get(file, "injectHosts"));
    return object_read(source, KEY_SECRET_FILE, place, mask, err) < 0 ? -1 : 1;
}

static int add_shared(const struct source *source, const char *place, const json_t *agent,
                      const char *name, struct error *err)
{
    int masked = mask_key_file(source, place, agent, name, err);
    if (masked != 0)
        return masked;
    autojson json_t *data = json_pack("{sb}", "data", true);
    if (add_beneath(source, KEY_ALLOW_WRITE, place, name, data, err) < 0 ||
        add_beneath(source, KEY_UNPROTECT, place, name, data, err) < 0)
        return -1;
    return glob_has_wildcard(name) ? 0
                                   : add_beneath(source, KEY_ALLOW_READ, place, name, NULL, err);
}

static int point_variable(const struct source *source, const char *place, const char *variable,
                          const char *directory, struct error *err)
{
    if (!variable)
        return 0;
    autofree char *assignment = xasprintf("%s=%s", variable, directory);
    return source_add(source, KEY_SET_ENV, place, assignment, NULL, err);
}

/* "outer" is the user's directory, and "inner" the one that stands for it. */
static int add_directories(const struct policy *policy, json_t *agent)
{
    autofree char *moved = path_from(json_text(agent, "variable"));
    const char *beneath = json_text(agent, "beneath");
    autofree char *outer =
        moved ? path_join(moved, beneath ? beneath : ".") : xstrdup(json_text(agent, "usual"));
    autofree char *data = directory_from("XDG_DATA_HOME", ".local/share");
    autofree char *id = settings_workspace_id(policy_place(policy));
    autofree char *inner = xasprintf("%s/bawn/agents/%s/%s", data, json_text(agent, "name"), id);
    path_clean(outer);
    return json_object_update_new(
        agent, json_pack("{sssssb}", "outer", outer, "inner", inner, "moved", moved != NULL));
}

static int add_state(const struct source *source, const char *place, const json_t *agent,
                     struct error *err)
{
    const char *inner = json_text(agent, "inner");
    const char *variable = agent_is_in_place(agent) ? NULL : json_text(agent, "variable");
    autojson json_t *own = json_pack("{sb}", "ownState", true);
    if (source_add_path(source, KEY_ALLOW_WRITE, place, inner, true, own, err) < 0 ||
        point_variable(source, place, variable, inner, err) < 0 ||
        point_variable(source, place, json_text(agent, "sharedVariable"), source->base, err) < 0)
        return -1;
    if (!json_text(agent, "noteIn"))
        return 0;
    autofree char *note = path_join(inner, json_text(agent, "noteIn"));
    return source_add_path(source, KEY_PROTECT, place, note, true, NULL, err);
}

int agent_read(struct source source, const char *place, json_t *agent, struct error *err)
{
    if (check_names(&source, place, agent, err) < 0)
        return -1;
    if (add_directories(source.loader->policy, agent) < 0)
        return fail_at(&source, place, err, "the paths of the agent's directories must be UTF-8");
    source.base = json_text(agent, "outer");
    if (add_state(&source, place, agent, err) < 0)
        return -1;
    hide_users_files(&source, agent);
    expand_shared(&source, place, agent);
    if (show_linked(&source, place, agent, err) < 0)
        return -1;
    for_each_json (name, json_object_get(agent, "share")) {
        if (add_shared(&source, place, agent, json_string_value(name), err) < 0)
            return -1;
    }
    for_each_json (name, json_object_get(agent, "protect")) {
        if (add_beneath(&source, KEY_PROTECT, place, json_string_value(name), NULL, err) < 0)
            return -1;
    }
    return 0;
}
