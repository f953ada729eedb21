#include "stage/history.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "stage/gitlog.h"

/* Lists the refs of `side` that differ in `other`, and puts them in `moved` too. */
static void compare_refs(json_t *side, json_t *other, bool side_is_staged, json_t *moved,
                         json_t *list)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (side, name, value) {
        json_t *counterpart = json_object_get(other, name);
        if (json_equal(value, counterpart))
            continue;
        (void)json_object_set_nocheck(moved, name, value);
        if (side_is_staged || !counterpart)
            (void)json_array_append_new(list,
                                        json_pack("{so sO? sO?}", "name", json_from_text(name),
                                                  "old", side_is_staged ? counterpart : value,
                                                  "new", side_is_staged ? value : NULL));
    }
}

static void describe(const struct store *store, const struct repository *repository, json_t *out)
{
    autojson json_t *real = refs_read(repository, false);
    autojson json_t *staged = refs_read(repository, true);
    autojson json_t *arrived = json_object();
    autojson json_t *left = json_object();
    autojson json_t *refs = json_array();
    compare_refs(staged, real, true, arrived, refs);
    compare_refs(real, staged, false, left, refs);
    if (json_array_size(refs) == 0)
        return;
    struct error err;
    json_t *commits = gitlog_between(store, repository, arrived, real, &err);
    json_t *dropped = commits ? gitlog_between(store, repository, left, staged, &err) : NULL;
    const char *relative = path_below(repository->path, store->trees.items[0]);
    (void)json_array_append_new(out,
                                json_pack("{so sO so so so*}", "path",
                                          json_from_text(relative ? relative : repository->path),
                                          "refs", refs, "commits", commits ? commits : json_array(),
                                          "dropped", dropped ? dropped : json_array(), "error",
                                          dropped ? NULL : json_from_text(err.text)));
}

static void add_repository(const struct store *store, struct repository repository,
                           const char *path, const struct strv *paths, json_t *out)
{
    autofree char *copy = xstrdup(path);
    const char *relative = path_below(path, store->trees.items[repository.tree]);
    autofree char *prefix = xasprintf("%s%s", relative, *relative ? "/" : "");
    repository.path = copy;
    repository.prefix = prefix;
    if (change_is_within(&(struct change){.path = copy}, paths))
        describe(store, &repository, out);
}

/* A submodule's git directory has any name beneath "modules", and is known by its objects. */
static bool is_git_directory(const struct changes *changes, size_t index)
{
    const struct change *change = &changes->items[index];
    if (!S_ISDIR(change->staged.mode) && !S_ISDIR(change->real.mode))
        return false;
    if (streq(path_name(change->path), ".git"))
        return true;
    size_t git_len = change->git_len;
    if (!git_len || !starts_with(change->path + git_len, "/modules/"))
        return false;
    for (size_t i = index + 1; i < change->end; i = changes->items[i].end)
        if (streq(path_name(changes->items[i].path), "objects"))
            return true;
    return false;
}

json_t *history_describe(const struct store *store, const struct changes *changes,
                         const struct strv *paths)
{
    json_t *out = json_array();
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        struct repository repository = {changes, .first = i, .end = i, .tree = change->tree};
        if (change->tree > 0 && (i == 0 || change[-1].tree != change->tree)) {
            while (repository.end < changes->count &&
                   changes->items[repository.end].tree == change->tree)
                repository.end++;
            add_repository(store, repository, store->trees.items[change->tree], paths, out);
        }
        if (is_git_directory(changes, i)) {
            repository.first = i + 1;
            repository.end = change->end;
            add_repository(store, repository, change->path, paths, out);
        }
    }
    return out;
}
