#include "gateway/secrets/agent_copies.h"

#include "gateway/secrets/config_mask.h"
#include "gateway/secrets/exposure.h"
#include "gateway/secrets/provide.h"
#include "gateway/secrets/sign_in.h"
#include "lib/agents/agent_directory.h"
#include "lib/agents/agent_files.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"
#include "lib/policy/glob.h"
#include "lib/policy/protected.h"
#include "lib/policy/secret_file.h"
#include "lib/policy/verdict.h"

#include <fnmatch.h>

enum {
    MOST_FILE_BYTES = 64 << 20,
};

struct copier {
    struct secrets *secrets;
    const struct policy *policy;
    const json_t *agent;
    struct entry **own; /* leads to this agent's entries, of which its sign-ins come first */
    int root;
};

static bool is_toml(const char *name)
{
    return ends_with(name, ".toml");
}

/* NULL unless it is an object. Editors on Windows start a file with a byte order mark. */
static json_t *parse(const char *name, const struct buf *text)
{
    const char *start = buf_text(text) + (starts_with(buf_text(text), "\xef\xbb\xbf") ? 3 : 0);
    if (!start[strspn(start, " \t\r\n")])
        return json_object();
    autodocument struct document document = {0};
    buf_add_text(&document.text, start);
    if (is_toml(name))
        (void)!toml_text_parse(name, &document, &(struct error){0});
    else
        document.root = json_loads(start, JSON_ALLOW_NUL, NULL);
    if (!document.root && !is_toml(name)) /* it may have comments */
        (void)!json_text_parse(name, &document, &(struct error){0});
    return json_is_object(document.root) ? json_incref(document.root) : NULL;
}

static json_t *read_inner(const struct copier *copier, const char *name)
{
    autobuf struct buf text = {0};
    return agent_read_file(copier->root, name, MOST_FILE_BYTES, &text) ? parse(name, &text) : NULL;
}

static bool write_inner(const struct copier *copier, const char *name, json_t *root)
{
    autobuf struct buf text = {0};
    autofree char *dumped = is_toml(name) ? NULL : json_dumps(root, JSON_INDENT(2));
    if (is_toml(name))
        toml_text_write(root, "", &text);
    else
        buf_add_text(&text, dumped ? dumped : "");
    if (agent_put_file(copier->root, name, &text))
        return true;
    vault_warn(copier->secrets, name,
               "cannot be passed on to the agent: %s; remove what is in the way in %s",
               strerror(errno), json_text(copier->agent, "inner"));
    return false;
}

/* The member that "byDirectory" names has an entry for each project. The others' are private. */
static void drop_other_projects(const struct copier *copier, const json_t *entry, json_t *root)
{
    const char *member = json_text(entry, "byDirectory");
    const char *here = policy_place(copier->policy);
    json_t *projects = member ? json_object_get(root, member) : NULL;
    const char *directory = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (projects, next, directory, value) {
        if (!streq(directory, here) && !(copier->policy->workspace && path_within(directory, here)))
            (void)json_object_del(projects, directory);
    }
}

/* An API key moves from the file to a variable, which is masked. */
static void take_key(const struct copier *copier, const json_t *entry, json_t *root)
{
    const char *member = json_text(entry, "keyMember");
    const char *variable = json_text(entry, "keyVariable");
    const char *key = member ? json_text(root, member) : NULL;
    if (key && variable && policy_lists(copier->policy, KEY_SECRET_ENV, variable))
        (void)setenv(variable, key, 0);
    if (key)
        (void)json_object_del(root, member);
}

static bool holds_sign_in(const struct copier *copier, const char *name)
{
    for_each_json (sign_in, json_object_get(copier->agent, "signIn"))
        if (streq(json_text(sign_in, "name"), name))
            return true;
    return false;
}

static void adapt(const struct copier *copier, const json_t *entry, const char *name,
                  const char *real, json_t *root)
{
    for_each_json (dropped, json_object_get(entry, "drop"))
        (void)json_object_del(root, json_string_value(dropped));
    drop_other_projects(copier, entry, root);
    take_key(copier, entry, root);
    autostrv struct strv tokens = {0};
    for (const struct entry *own = *copier->own; own && own->sign_in; own = own->next)
        sign_in_mask(own->sign_in, name, root, &tokens);
    struct verdict verdict = verdict_read(copier->policy, real);
    bool reopened = verdict_allows(&verdict) && verdict.rule &&
                    !streq(verdict.rule->origin.key, key_place(KEY_AGENT));
    if (reopened)
        return;
    config_mask(copier->secrets, name, root, json_object_get(entry, "keys"));
    config_mask_providers(copier->secrets, name, root, json_object_get(entry, "providers"),
                          &tokens);
}

/* A record that is a link is of version 1 of the state, in which the copies held real secrets. So
 * do the backups that the agent made of them. */
static void remove_backups(const struct copier *copier)
{
    autostrv struct strv names = {0};
    (void)!list_names(copier->root, ".", &names);
    for_each_string (name, &names)
        for_each_json (pattern, json_object_get(copier->agent, "backups"))
            if (fnmatch(json_string_value(pattern), *name, 0) == 0)
                agent_remove(copier->root, *name);
}

/* A file of another format is copied as it is, whenever it has changed. */
static void refresh_text(const struct copier *copier, const char *name, const char *record,
                         const struct buf *text)
{
    autobuf struct buf before = {0};
    if ((!agent_read_file(copier->root, record, MOST_FILE_BYTES, &before) ||
         !bytes_equal(bytes_of_buf(&before), bytes_of_buf(text))) &&
        agent_put_file(copier->root, name, text))
        (void)!agent_put_file(copier->root, record, text);
}

/* Makes in the object `ours` the changes that lead from `base`, which may be NULL, to `theirs`.
 * Objects are merged member by member. Where both sides changed a value, theirs wins. */
static void merge(json_t *ours, json_t *base, json_t *theirs)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (base, name, value) {
        json_t *own = json_object_get(ours, name);
        if (json_object_get(theirs, name))
            continue;
        if (json_is_object(own) && json_is_object(value))
            merge(own, value, NULL);
        if (json_object_size(own) == 0)
            (void)json_object_del(ours, name);
    }
    json_object_foreach (theirs, name, value) {
        json_t *own = json_object_get(ours, name);
        json_t *before = json_object_get(base, name);
        if (json_is_object(own) && json_is_object(value))
            merge(own, before, value);
        else if (!json_equal(before, value))
            (void)json_object_set_new(ours, name, json_deep_copy(value));
    }
}

static void refresh(const struct copier *copier, const json_t *entry, const char *name)
{
    autofree char *path = agent_copy_source(copier->agent, entry, name);
    autofree char *real = real_path(path);
    autofree char *record = xasprintf(AGENT_RECORDS "%s", name);
    autowipe struct buf text = {0};
    json_t *changes = json_object_get(entry, "set");
    bool found = agent_may_read(copier->policy, real) &&
                 exposure_of(copier->policy, path) != EXPOSURE_REDIRECTED &&
                 read_regular(real, MOST_FILE_BYTES, &text);
    autojson json_t *theirs = parse(name, &text);
    autojson json_t *base = read_inner(copier, record);
    autofree char *old_record = agent_read_link(copier->root, record);
    if (!theirs && !strstr(name, ".json") && !is_toml(name) && !json_object_get(entry, "keys") &&
        !changes && !json_object_get(entry, "keyMember")) {
        refresh_text(copier, name, record, &text);
        return;
    }
    if (!theirs) {
        vault_warn(copier->secrets, path, "not passed on to the agent, since it is not %s",
                   is_toml(name) ? "valid TOML" : "a JSON object");
        return;
    }
    if (!found && !changes && !base && !old_record)
        return;
    adapt(copier, entry, name, real, theirs);
    autojson json_t *before = read_inner(copier, name);
    autojson json_t *ours = json_deep_copy(before ? before : theirs);
    merge(ours, base, theirs);
    /* The user's sign-in is the only one, whatever the agent has made of its copy. */
    if (holds_sign_in(copier, name))
        merge(ours, NULL, theirs);
    if (old_record) {
        drop_other_projects(copier, entry, ours);
        remove_backups(copier);
    }
    if (changes)
        (void)json_object_update_recursive(ours, changes);
    if (!found && json_object_size(ours) == 0) {
        agent_remove(copier->root, name);
        agent_remove(copier->root, record);
    } else if ((json_equal(ours, before) || write_inner(copier, name, ours)) &&
               !json_equal(base, theirs)) {
        (void)write_inner(copier, record, theirs);
    }
}

static void refresh_all(const struct copier *copier)
{
    for_each_json (entry, json_object_get(copier->agent, "copy")) {
        const char *pattern = json_text(entry, "name");
        autostrv struct strv names = {0};
        if (glob_has_wildcard(pattern))
            agent_matches(copier->agent, pattern, &names);
        else
            strv_add(&names, pattern);
        for_each_string (name, &names)
            refresh(copier, entry, *name);
    }
}

/* In any other file, a sandbox could have chosen the host that a key is sent to. */
static bool is_protected(const struct policy *policy, const char *path)
{
    const char *name = policy->workspace ? path_below(path, policy->workspace) : NULL;
    return name && protected_in_project(name);
}

/* The launcher has covered the workspace's own settings, such as .mcp.json, with copies that lack
 * their keys. These have stand-ins instead. */
static int provide_project_settings(struct secrets *secrets, const struct policy *policy,
                                    struct error *err)
{
    autojson json_t *everywhere = json_pack("[s]", "*");
    for_each_rule (rule, policy, KEY_DENY_READ) {
        autowipe struct buf text = {0};
        if (!secret_files_is_rule(rule) || !streq(rule->text, rule->real) ||
            secret_file_kind(rule->real) != SECRET_FILE_AGENT ||
            !secret_files_governs(policy, rule->real) || !is_protected(policy, rule->real) ||
            !read_real_file(rule->real, MOST_FILE_BYTES, &text))
            continue;
        autojson json_t *root = parse(rule->real, &text);
        if (!root)
            continue;
        config_mask(secrets, path_below(rule->real, policy->workspace), root, everywhere);
        autofree char *masked = json_dumps(root, JSON_INDENT(2));
        if (masked && provide_file(secrets->channel, rule->real, bytes_of_text(masked), err) < 0)
            return -1;
    }
    return 0;
}

int agent_copies_refresh(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    for_each_rule (rule, policy, KEY_AGENT) {
        autoclose int root = agent_is_prepared(rule) ? agent_directory_open(rule->detail) : -1;
        struct copier copier = {secrets, policy, rule->detail, entries_end(&secrets->entries),
                                root};
        if (root < 0)
            continue;
        for_each_json (sign_in, json_object_get(rule->detail, "signIn"))
            if (sign_in_open(secrets, policy, rule->detail, sign_in, err) < 0)
                return -1;
        refresh_all(&copier);
    }
    return policy->lists[KEY_AGENT].count > 0 ? provide_project_settings(secrets, policy, err) : 0;
}
