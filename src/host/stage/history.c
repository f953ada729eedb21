#include "host/stage/history.h"

#include "host/stage/ref_plan.h"
#include "lib/base/cursor.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static json_t *text_of(struct cursor field)
{
    autofree char *text = xstrndup((const char *)field.at, field.left);
    return json_from_text(text);
}

/* Each commit is NUL, then its ID, author and subject with a NUL each, then a line for each file.
 */
static json_t *parse_log(struct buf *output)
{
    json_t *commits = json_array();
    buf_add_char(output, '\0');
    struct cursor rest = cursor_over(output->data + 1, output->len - 1);
    struct cursor id;
    struct cursor author;
    struct cursor subject;
    struct cursor lines;
    while (cursor_until(&rest, '\0', &id) && cursor_until(&rest, '\0', &author) &&
           cursor_until(&rest, '\0', &subject) && cursor_until(&rest, '\0', &lines)) {
        json_t *files = json_array();
        for (struct cursor line; cursor_until(&lines, '\n', &line);)
            if (line.left > 0)
                (void)json_array_append_new(files, text_of(line));
        (void)json_array_append_new(commits, json_pack("{so so so so}", "id", text_of(id), "author",
                                                       text_of(author), "subject", text_of(subject),
                                                       "files", files));
    }
    return commits;
}

/* The commits that the refs in `from` reach and those in `not_from` do not. NULL after a failure.
 */
static json_t *list_commits(const struct git_copies *copies, json_t *from, json_t *not_from)
{
    autobuf struct buf input = {0};
    autobuf struct buf output = {0};
    refs_add_ids(&input, from, "");
    if (input.len == 0)
        return json_array();
    refs_add_ids(&input, not_from, "^");
    autofree char *most = xasprintf("--max-count=%d", HISTORY_MOST_COMMITS);
    const char *const *words =
        TEXTS("log", "--ignore-missing", "--stdin", "--no-renames", "--name-only", "--root", "-c",
              "--format=%x00%H%x00%an%x00%s%x00", most);
    return git_copies_run(copies, SIDE_STAGED, "", words, &input, &output) ? parse_log(&output)
                                                                           : NULL;
}

static void add_refs(json_t *list, const struct ref_plan *plan, json_t *changed)
{
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (changed, name, unused) {
        const char *old = json_text(plan->copies->refs[SIDE_REAL], name);
        const char *new = json_text(plan->result, name);
        (void)json_array_append_new(list, json_pack("{so so? so?}", "name", json_from_text(name),
                                                    "old", old ? json_from_text(old) : NULL, "new",
                                                    new ? json_from_text(new) : NULL));
    }
}

/* NULL if an apply would change no ref. */
static json_t *describe(const struct policy *policy, const struct store *store,
                        const struct repository *repository)
{
    struct error err;
    autogitcopies struct git_copies copies = {policy, repository, .err = &err};
    autojson json_t *refs = json_array();
    json_t *commits = NULL;
    json_t *dropped = NULL;
    if (git_copies_open(&copies, store) == 0) {
        autorefplan struct ref_plan plan = ref_plan_make(&copies, false);
        autojson json_t *left = refs_differing(copies.refs[SIDE_REAL], plan.result);
        autojson json_t *changed = json_copy(plan.updates);
        (void)json_object_update_missing(changed, left);
        if (json_object_size(changed) == 0)
            return NULL;
        add_refs(refs, &plan, changed);
        commits = list_commits(&copies, plan.updates, copies.refs[SIDE_REAL]);
        dropped = commits ? list_commits(&copies, left, plan.result) : NULL;
    }
    const char *relative = path_below(repository->path, store->trees.items[0]);
    return json_pack(
        "{so sO so so so*}", "path", json_from_text(relative ? relative : repository->path), "refs",
        refs, "commits", commits ? commits : json_array(), "dropped",
        dropped ? dropped : json_array(), "error", dropped ? NULL : json_from_text(err.text));
}

json_t *history_describe(const struct policy *policy, const struct store *store,
                         const struct changes *changes, const struct strv *paths)
{
    json_t *out = json_array();
    autofree struct repository *found = repositories_find(changes);
    for (const struct repository *each = found; each->path; each++) {
        if (path_is_selected(each->path, paths))
            (void)json_array_append_new(out, describe(policy, store, each));
    }
    return out;
}
