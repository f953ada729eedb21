#include "host/stage/history.h"

#include "host/stage/gitlog.h"
#include "host/stage/ref_plan.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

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
        const char *own = json_string_value(value);
        const char *others = json_string_value(counterpart);
        const char *before = side_is_staged ? others : own;
        if (side_is_staged || !counterpart)
            (void)json_array_append_new(
                list, json_pack("{so so? so?}", "name", json_from_text(name), "old",
                                before ? json_from_text(before) : NULL, "new",
                                side_is_staged ? json_from_text(own) : NULL));
    }
}

static void describe(const struct policy *policy, const struct store *store,
                     const struct repository *repository, json_t *out)
{
    autogitcopies struct git_copies copies = {0};
    autorefplan struct ref_plan plan = {0};
    autojson json_t *arrived = json_object();
    autojson json_t *left = json_object();
    autojson json_t *refs = json_array();
    json_t *commits = NULL;
    json_t *dropped = NULL;
    struct error err;
    if (git_copies_open(&copies, policy, store, repository, &err) == 0 &&
        ref_plan_make(&copies, false, &plan, &err) == 0) {
        json_t *real = plan.sides[SIDE_REAL];
        compare_refs(plan.result, real, true, arrived, refs);
        compare_refs(real, plan.result, false, left, refs);
        if (json_array_size(refs) == 0)
            return;
        commits = gitlog_between(&copies, arrived, real, &err);
        dropped = commits ? gitlog_between(&copies, left, plan.result, &err) : NULL;
    }
    const char *relative = path_below(repository->path, store->trees.items[0]);
    (void)json_array_append_new(out,
                                json_pack("{so sO so so so*}", "path",
                                          json_from_text(relative ? relative : repository->path),
                                          "refs", refs, "commits", commits ? commits : json_array(),
                                          "dropped", dropped ? dropped : json_array(), "error",
                                          dropped ? NULL : json_from_text(err.text)));
}

json_t *history_describe(const struct policy *policy, const struct store *store,
                         const struct changes *changes, const struct strv *paths)
{
    json_t *out = json_array();
    autorepositories struct repositories found = {0};
    repositories_find(store, changes, &found);
    for (const struct repository *each = found.items; each < found.items + found.count; each++) {
        if (change_is_within(&(struct change){.path = each->path}, paths))
            describe(policy, store, each, out);
    }
    return out;
}
