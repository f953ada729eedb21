#include "settings/agent.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "policy/glob.h"
#include "settings/dirs.h"
#include "settings/formats.h"
#include "settings/gitfiles.h"

static const struct field copy_fields[] = {
    {"name", FIELD_TEXT, .required = true}, {"usual", .type = FIELD_FILE},
    {"set", FIELD_ANY, .map = true},        {"keyMember", .type = FIELD_TEXT},
    {"keyVariable", .type = FIELD_NAME},    {0},
};

static const struct field key_file_fields[] = {
    {"name", FIELD_TEXT, .required = true},
    {"member", FIELD_NAME, .required = true},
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
    {"sharedVariable", .type = FIELD_NAME},
    {"link", FIELD_TEXT, .list = true},
    {"copy", FIELD_OBJECT, .list = true, .members = copy_fields},
    {"share", FIELD_TEXT, .list = true},
    {"protect", FIELD_TEXT, .list = true},
    {"keyFile", FIELD_OBJECT, .members = key_file_fields},
    {0},
};

json_t *agent_file_object(const char *path)
{
    autobuf struct buf text = {0};
    autojson json_t *root = read_regular(path, GIT_TEXT_MOST_BYTES, &text)
                                ? json_loadb(buf_text(&text), text.len, 0, NULL)
                                : NULL;
    return json_is_object(root) ? steal(root) : NULL;
}

static bool stays_beneath(const char *name)
{
    autofree char *fenced = xasprintf("/%s/", name);
    return *name && *name != '/' && !strstr(fenced, "/../") && !strstr(fenced, "/./");
}

static int check_names(const struct source *source, const char *place, json_t *agent,
                       struct error *err)
{
    static const char *const lists[] = {"link", "copy", "share", "protect", "keyFile", "without"};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        json_t *list = json_object_get(agent, lists[i]);
        for (size_t j = 0; j < entry_count(list); j++) {
            json_t *entry = entry_at(list, j);
            const char *name =
                json_is_string(entry) ? json_string_value(entry) : json_text(entry, "name");
            if (!stays_beneath(name))
                return fail_at(source, place, err,
                               "%s: \"%.100s\" is not a name beneath the agent's directory",
                               lists[i], name);
        }
    }
    return 0;
}

/* `name` may be a glob; the directory never is. */
static int add_beneath(const struct source *source, enum key key, const char *place,
                       const json_t *agent, const char *name, json_t *detail, struct error *err)
{
    struct source beneath = *source;
    beneath.base = json_text(agent, "outer");
    autofree char *relative = xasprintf("./%s", name);
    return source_add_path(&beneath, key, place, relative, false, detail, err);
}

/* A key needs no renewing, so its file can be masked instead of shared. Returns 1 if it was. */
static int mask_key_file(const struct source *source, const char *place, const json_t *agent,
                         const char *name, struct error *err)
{
    const json_t *file = json_object_get(agent, "keyFile");
    if (!file || !streq(json_text(file, "name"), name))
        return 0;
    autofree char *path = path_join(json_text(agent, "outer"), name);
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
    if (add_beneath(source, KEY_ALLOW_WRITE, place, agent, name, data, err) < 0 ||
        add_beneath(source, KEY_UNPROTECT, place, agent, name, data, err) < 0)
        return -1;
    return glob_has_wildcard(name)
               ? 0
               : add_beneath(source, KEY_ALLOW_READ, place, agent, name, NULL, err);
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
    const char *moved = getenv(json_text(agent, "variable"));
    bool is_moved = moved && moved[0] == '/';
    autofree char *outer = xstrdup(is_moved ? moved : json_text(agent, "usual"));
    autofree char *data = directory_from("XDG_DATA_HOME", ".local/share");
    autofree char *id =
        settings_workspace_id(policy->workspace ? policy->workspace : policy->start);
    autofree char *inner = xasprintf("%s/bawn/agents/%s/%s", data, json_text(agent, "name"), id);
    path_clean(outer);
    return json_object_update_new(
        agent, json_pack("{sssssb}", "outer", outer, "inner", inner, "moved", is_moved));
}

int agent_read(const struct source *source, const char *place, json_t *agent, struct error *err)
{
    if (check_names(source, place, agent, err) < 0)
        return -1;
    if (add_directories(source->loader->policy, agent) < 0)
        return fail_at(source, place, err, "the paths of the agent's directories must be UTF-8");
    const char *inner = json_text(agent, "inner");
    autojson json_t *own = json_pack("{sb}", "ownState", true);
    if (source_add_path(source, KEY_ALLOW_WRITE, place, inner, true, own, err) < 0 ||
        point_variable(source, place, json_text(agent, "variable"), inner, err) < 0 ||
        point_variable(source, place, json_text(agent, "sharedVariable"), json_text(agent, "outer"),
                       err) < 0)
        return -1;
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(agent, "share"), i, name) {
        if (add_shared(source, place, agent, json_string_value(name), err) < 0)
            return -1;
    }
    json_array_foreach (json_object_get(agent, "protect"), i, name) {
        if (add_beneath(source, KEY_PROTECT, place, agent, json_string_value(name), NULL, err) < 0)
            return -1;
    }
    return 0;
}

static const json_t *find_agent(const struct policy *policy, const char *program)
{
    const json_t *found = NULL;
    for_each_rule (rule, policy, KEY_AGENT) {
        size_t i;
        json_t *name;
        json_array_foreach (json_object_get(rule->detail, "programs"), i, name) {
            if (streq(json_string_value(name), path_name(program)))
                found = rule->detail;
        }
    }
    return found;
}

static void add_arguments(const json_t *holder, struct strv *command)
{
    size_t i;
    json_t *argument;
    json_array_foreach (json_object_get(holder, "arguments"), i, argument)
        strv_add(command, json_string_value(argument));
}

void agent_command(const struct policy *policy, char *const *argv, struct strv *command)
{
    const json_t *agent = find_agent(policy, argv[0]);
    strv_add(command, argv[0]);
    add_arguments(agent, command);
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(agent, "without"), i, entry) {
        autofree char *path = path_join(json_text(agent, "outer"), json_text(entry, "name"));
        if (access(path, F_OK) < 0)
            add_arguments(entry, command);
    }
    while (*++argv)
        strv_add(command, *argv);
}

/* Only the profile that is named after the program is opened, so that other runs lose no time. */
char *agent_hint(const struct policy *policy, const char *program)
{
    const char *name = path_name(program);
    if (find_agent(policy, program) || policy_is_on(policy, KEY_QUIET))
        return NULL;
    autofree char *relative = xasprintf("share/bawn/profiles/%s.json", name);
    autofree char *path = self_path(relative);
    autojson json_t *profile = agent_file_object(path);
    for_each_string (source, &policy->sources) {
        if (ends_with(*source, strstr(relative, "/profiles/")))
            return NULL;
    }
    if (!json_object_get(profile, key_place(KEY_AGENT)))
        return NULL;
    return xasprintf("%s needs its hosts, its sign-in and a place for its state: add --profile %s",
                     name, name);
}
