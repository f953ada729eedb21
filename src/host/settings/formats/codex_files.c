/* Codex's two models of file access: sandbox_mode, and permission profiles. */
#include "host/settings/formats/codex.h"
#include "lib/base/choice.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

/* Codex keeps these read-only in each writable root. So it does .git, which bawn guards instead. */
static int protect_in_root(const struct source *source, const char *place, const char *root,
                           struct error *err)
{
    static const char *const names[] = {".codex", ".agents", ".aws"};
    for (size_t i = 0; root && i < ARRAY_LEN(names); i++) {
        autofree char *path = path_join(root, names[i]);
        if (source_add_path(source, KEY_PROTECT, place, path, true, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int add_full_access(const struct codex *codex, const struct source *chosen,
                           const char *place, struct error *err)
{
    if (source_add_full_access(chosen, place, err) < 0)
        return -1;
    return codex_add_network(codex, chosen, place, place, NULL, err);
}

int codex_add_mode(const struct codex *codex, const struct source *chosen, const char *place,
                   const char *mode, struct error *err)
{
    static const char block[] = "sandbox_workspace_write";
    static const char roots_at[] = "sandbox_workspace_write.writable_roots";
    static const char network_at[] = "sandbox_workspace_write.network_access";
    if (streq(mode, "danger-full-access"))
        return add_full_access(codex, chosen, place, err);
    if (!streq(mode, "workspace-write"))
        return source_add(chosen, KEY_READ_ONLY, place, "true", NULL, err);
    if (protect_in_root(chosen, place, codex->loader->policy->workspace, err) < 0)
        return -1;
    struct codex_value roots = codex_get(codex, codex->tree, roots_at);
    for (size_t i = 0; i < entry_count(roots.json); i++) {
        const char *root = json_string_value(entry_at(roots.json, i));
        if (source_add_path(roots.source, KEY_ALLOW_WRITE, roots_at, root, true, NULL, err) < 0 ||
            protect_in_root(roots.source, roots_at, root, err) < 0)
            return -1;
    }
    struct codex_value network = codex_get(codex, codex->tree, network_at);
    return codex_add_network(codex, json_is_true(network.json) ? network.source : NULL, network_at,
                             block, NULL, err);
}

/* Weakest first: of two entries for one path, the later in this order wins. */
enum access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_DENY,
};

struct entry {
    const char *path;
    bool glob;
    enum access access;
    const struct source *source;
};

enum {
    MOST_ENTRIES = 4096,
    LONGEST_CHAIN = 32,
};

/* A profile with all that it extends. */
struct profile {
    const struct codex *codex;
    const char *place;
    json_t *table; /* merged like the tree */
    struct strv roots;
    struct entry *entries;
    size_t count;
};

static void free_profile(struct profile *profile)
{
    free(profile->entries);
    json_decref(profile->table);
    strv_free(&profile->roots);
}

/* A path with an access stands for a table with that access for ".", so that the two can merge. */
static void inherit(json_t *merged, json_t *own)
{
    autojson json_t *copy = json_deep_copy(own);
    json_t *filesystem = json_object_get(copy, "filesystem");
    const char *key;
    json_t *node;
    json_object_foreach (filesystem, key, node) {
        if (json_is_array(node))
            json_object_set_new(filesystem, key, json_pack("{sO}", ".", node));
    }
    json_object_update_recursive(merged, copy);
}

static int flatten(struct profile *profile, const struct source *naming, const char *place,
                   const char *name, unsigned depth, struct error *err)
{
    const struct codex *codex = profile->codex;
    json_int_t index = naming - codex->sources;
    if (streq_any(name, ":read-only", ":workspace")) {
        autojson json_t *built_in =
            json_pack("{s{s[Is] s[Is]}}", "filesystem", ":root", index, "read", ":workspace_roots",
                      index, streq(name, ":workspace") ? "write" : "read");
        inherit(profile->table, built_in);
        return 0;
    }
    json_t *own = json_object_get(json_object_get(codex->tree, "permissions"), name);
    if (!own || streq(name, "filesystem"))
        return fail_at(naming, place, err, "there is no permission profile \"%s\"", name);
    if (depth == LONGEST_CHAIN)
        return fail_at(naming, place, err, "the profiles extend each other in a circle");
    struct codex_value parent = codex_get(codex, own, "extends");
    autofree char *inner = xasprintf("permissions.%s.extends", name);
    if (parent.json &&
        flatten(profile, parent.source, inner, json_string_value(parent.json), depth + 1, err) < 0)
        return -1;
    inherit(profile->table, own);
    return 0;
}

static int list_roots(struct profile *profile, struct error *err)
{
    if (profile->codex->loader->policy->workspace)
        strv_add(&profile->roots, profile->codex->loader->policy->workspace);
    const char *root;
    json_t *node;
    json_object_foreach (json_object_get(profile->table, "workspace_roots"), root, node) {
        struct codex_value on = codex_leaf(profile->codex, node);
        if (!json_is_true(on.json))
            continue;
        char *path = source_path(on.source, profile->place, root, err);
        if (!path)
            return -1;
        strv_add_owned(&profile->roots, path);
    }
    return 0;
}

/* The sandbox's /tmp is its own and always writable, so the names for it stand for nothing. */
static void list_bases(const struct profile *profile, const char *key, struct strv *bases)
{
    if (streq(key, ":root"))
        strv_add(bases, "/");
    else if (streq(key, ":minimal"))
        strv_split(bases, "/bin /sbin /usr /lib /lib32 /lib64 /etc /nix/store", " ");
    else if (streq_any(key, ":workspace_roots", ":project_roots"))
        strv_extend(bases, profile->roots.items);
    else if (key[0] != ':' && !streq(key, "glob_scan_max_depth"))
        strv_add(bases, key);
}

static int keep_entry(struct profile *profile, struct entry entry, struct error *err)
{
    for (size_t i = 0; i < profile->count; i++) {
        struct entry *earlier = &profile->entries[i];
        if (streq(earlier->path, entry.path)) {
            if (entry.access > earlier->access)
                *earlier = (struct entry){earlier->path, entry.glob, entry.access, entry.source};
            return 0;
        }
    }
    entry.path = loader_keep(profile->codex->loader, xstrdup(entry.path));
    array_add(profile->entries, profile->count, entry);
    if (profile->count > MOST_ENTRIES)
        return fail_at(entry.source, profile->place, err, "a profile has at most %d paths",
                       MOST_ENTRIES);
    return 0;
}

static int add_entry(struct profile *profile, const char *base, bool base_is_literal,
                     const char *subpath, struct codex_value value, struct error *err)
{
    const char *word = json_is_string(value.json) ? json_string_value(value.json) : "";
    if (check_choice(word, "read write deny none", err) < 0)
        return fail_located(value.source, profile->place, err);
    struct entry entry = {.source = value.source, .access = ACCESS_DENY};
    if (streq_any(word, "read", "write"))
        entry.access = streq(word, "read") ? ACCESS_READ : ACCESS_WRITE;
    autofree char *wrapped = xasprintf("/%s/", subpath);
    if ((base[0] != '/' && base[0] != '~') || strstr(wrapped, "/../"))
        return fail_at(value.source, profile->place, err,
                       "\"%s\": a path is absolute or starts with ~/, and a subpath has no ..",
                       base);
    autobuf struct buf text = {0};
    if (base_is_literal && glob_has_wildcard(subpath))
        glob_quote(&text, base);
    else
        buf_add_text(&text, base);
    buf_printf(&text, "/%s", subpath);
    autofree char *path = source_path(value.source, profile->place, text.data, err);
    if (!path)
        return -1;
    if (ends_with(path, "/**") && strlen(path) > strlen("/**"))
        *strrchr(path, '/') = '\0';
    entry.path = path;
    entry.glob = glob_has_wildcard(path) && (!base_is_literal || glob_has_wildcard(subpath));
    return keep_entry(profile, entry, err);
}

static int list_entries(struct profile *profile, struct error *err)
{
    const char *key;
    json_t *subpaths;
    json_object_foreach (json_object_get(profile->table, "filesystem"), key, subpaths) {
        autostrv struct strv bases = {0};
        list_bases(profile, key, &bases);
        const char *subpath;
        json_t *node;
        json_object_foreach (subpaths, subpath, node) {
            struct codex_value value = codex_leaf(profile->codex, node);
            if (!value.source)
                return fail(err, "%s: \"%s\": a subpath takes read, write or deny", profile->place,
                            key);
            for_each_string (base, &bases) {
                if (add_entry(profile, *base, key[0] == ':', subpath, value, err) < 0)
                    return -1;
            }
        }
    }
    return 0;
}

/* The most specific entry that covers `path`, other than `but`; or NULL. */
static const struct entry *nearest_entry(const struct profile *profile, const char *path,
                                         const struct entry *but)
{
    const struct entry *nearest = NULL;
    for (const struct entry *entry = profile->entries;
         entry && entry < profile->entries + profile->count; entry++) {
        if (entry != but && !entry->glob && path_within(path, entry->path) &&
            (!nearest || strlen(entry->path) > strlen(nearest->path)))
            nearest = entry;
    }
    return nearest;
}

static int add_rules_for(const struct profile *profile, const struct entry *entry,
                         struct error *err)
{
    const struct source *source = entry->source;
    const char *place = profile->place;
    const struct entry *above = nearest_entry(profile, entry->path, entry);
    const struct entry *outer = above ? nearest_entry(profile, above->path, above) : NULL;
    enum key key = entry->access == ACCESS_DENY ? KEY_DENY_READ : KEY_ALLOW_WRITE;
    if (entry->access == ACCESS_READ)
        key = above && above->access == ACCESS_WRITE ? KEY_DENY_WRITE : KEY_ALLOW_READ;
    if (key == KEY_ALLOW_READ &&
        (streq(entry->path, "/") || (source->untrusted && above && above->access == ACCESS_READ)))
        return 0;
    if (key == KEY_ALLOW_WRITE && outer && above->access == ACCESS_READ &&
        outer->access == ACCESS_WRITE)
        source_warn(source, place,
                    "a path cannot be made writable within a read-only part of a writable one");
    if (source_add_path(source, key, place, entry->path, !entry->glob, NULL, err) < 0)
        return -1;
    bool is_root = key == KEY_ALLOW_WRITE && strv_contains(&profile->roots, entry->path);
    return protect_in_root(source, place, is_root ? entry->path : NULL, err);
}

static int add_files(const struct profile *profile, const struct source *chosen, struct error *err)
{
    const struct codex *codex = profile->codex;
    const char *workspace = codex->loader->policy->workspace;
    for (size_t i = 0; i < profile->count; i++) {
        if (add_rules_for(profile, &profile->entries[i], err) < 0)
            return -1;
    }
    /* An untrusted file's allows are dropped, so its deny of the root would leave nothing at all.
     */
    if (!nearest_entry(profile, "/", NULL) && !codex->only &&
        source_add(chosen, KEY_DENY_READ, profile->place, "/", NULL, err) < 0)
        return -1;
    const struct entry *own = workspace ? nearest_entry(profile, workspace, NULL) : NULL;
    if (own && own->access == ACCESS_WRITE)
        return 0;
    return source_add(chosen, KEY_READ_ONLY, "default_permissions", "true", NULL, err);
}

int codex_add_profile(const struct codex *codex, const struct source *chosen, const char *name,
                      struct error *err)
{
    static const char place[] = "default_permissions";
    if (streq(name, ":danger-full-access"))
        return add_full_access(codex, chosen, place, err);
    autofree char *files_at = xasprintf("permissions.%s.filesystem", name);
    __attribute__((cleanup(free_profile))) struct profile profile = {
        codex, name[0] == ':' ? place : files_at, .table = json_object()};
    if (flatten(&profile, chosen, place, name, 0, err) < 0 || list_roots(&profile, err) < 0 ||
        list_entries(&profile, err) < 0 || add_files(&profile, chosen, err) < 0)
        return -1;
    json_t *network = json_object_get(profile.table, "network");
    struct codex_value enabled = codex_get(codex, network, "enabled");
    autofree char *network_at = xasprintf("permissions.%s.network", name);
    autofree char *enabled_at = place_member(network_at, "enabled");
    return codex_add_network(codex, json_is_true(enabled.json) ? enabled.source : NULL, enabled_at,
                             network_at, network, err);
}
