#include "host/stage/git_merge.h"

#include "host/git/run.h"
#include "host/stage/ref_plan.h"
#include "host/undo/git_state.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define REFLOG_MESSAGE "bawn stage apply"

struct merge {
    struct git_copies copies;
    struct ref_plan plan;
    struct strv options; /* for the real repository */
    struct error *err;
};

static void merge_free(struct merge *merge)
{
    git_copies_close(&merge->copies);
    ref_plan_free(&merge->plan);
    strv_free(&merge->options);
}

/* The work tree is one with no files, so that git has nothing to run a filter on. */
static int run_real(const struct merge *merge, const char *work_tree, const char *const *words,
                    const struct buf *input, struct buf *output)
{
    autofree char *git_dir = xasprintf("%s/%s", merge->copies.repository->path, work_tree);
    autostrv struct strv arguments = {0};
    autobuf struct buf unwanted = {0};
    for_each_string (option, &merge->options)
        strv_add(&arguments, *option);
    while (*words)
        strv_add(&arguments, *words++);
    struct git_call call = {merge->copies.policy,    git_dir,
                            merge->copies.directory, (const char *const *)arguments.items,
                            .input = input,          .user_config = true};
    return git_run(&call, output ? output : &unwanted, merge->err) == 0 ? 0 : -1;
}

/* core.hooksPath has no say over the hooks that a config defines. */
static void disable_hooks(struct merge *merge)
{
    autobuf struct buf names = {0};
    (void)run_real(
        merge, "",
        GIT_WORDS("config", "-z", "--name-only", "--get-regexp", "^hook\\..*\\.command$"), NULL,
        &names);
    for (size_t at = 0; at < names.len; at += strlen(names.data + at) + 1) {
        const char *key = names.data + at;
        strv_add(&merge->options, "-c");
        strv_add_owned(&merge->options,
                       xasprintf("%.*s.enabled=false", (int)(strrchr(key, '.') - key), key));
    }
}

static bool is_new(const struct merge *merge, const char *name, const json_t *value)
{
    return !json_equal(json_object_get(merge->plan.sides[SIDE_REAL], name), value);
}

static int require_objects(const struct merge *merge)
{
    autobuf struct buf tips = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (merge->plan.result, name, value) {
        if (is_new(merge, name, value) && is_object_id(json_string_value(value)))
            buf_printf(&tips, "%s\n", json_string_value(value));
    }
    return run_real(merge, "",
                    GIT_WORDS("rev-list", "--objects", "--quiet", "--missing=allow-promisor",
                              "--stdin", "--not", "--all"),
                    &tips, NULL);
}

/* Brings back those objects of the stage's refs and index that the user's git has pruned. */
static void restore_objects(const struct merge *merge)
{
    autobuf struct buf tips = {0};
    const char *name = NULL;
    json_t *value = NULL;
    for (enum git_side side = SIDE_STAGED; side <= SIDE_REAL; side++) {
        json_object_foreach (merge->plan.sides[side], name, value) {
            if (is_object_id(json_string_value(value)))
                buf_printf(&tips, "%s%s\n", side == SIDE_REAL ? "^" : "", json_string_value(value));
        }
    }
    autobuf struct buf pack = {0};
    if (merge->copies.objects[2] >= 0 &&
        git_copies_run(&merge->copies, SIDE_STAGED, "",
                       GIT_WORDS("pack-objects", "-q", "--indexed-objects", "--stdout"), &tips,
                       &pack, merge->err) == 0)
        (void)run_real(merge, "", GIT_WORDS("unpack-objects", "-q"), &pack, NULL);
}

/* Each old value is checked, so nothing that the user does at this moment is lost. Deletions go
 * first, since a name cannot be both a ref and a directory of refs. */
static int update_refs(const struct merge *merge)
{
    autobuf struct buf deletions = {0};
    autobuf struct buf updates = {0};
    json_t *real = merge->plan.sides[SIDE_REAL];
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (real, name, value) {
        if (starts_with(name, "refs/") && !json_object_get(merge->plan.result, name) &&
            is_object_id(json_string_value(value)) && !streq(name, STASH_REF))
            buf_printf(&deletions, "delete %s %s\n", name, json_string_value(value));
    }
    json_object_foreach (merge->plan.result, name, value) {
        const char *old = refs_resolve(real, name);
        if (starts_with(name, "refs/") && is_new(merge, name, value) &&
            is_object_id(json_string_value(value)) && !streq(name, STASH_REF))
            buf_printf(&updates, "%s %s %s%s%s\n", *old ? "update" : "create", name,
                       json_string_value(value), *old ? " " : "", old);
    }
    const char *const *words = GIT_WORDS("update-ref", "-m", REFLOG_MESSAGE, "--stdin");
    return run_real(merge, "", words, &deletions, NULL) < 0
               ? -1
               : run_real(merge, "", words, &updates, NULL);
}

/* HEADs and other symbolic refs. */
static int update_pointers(const struct merge *merge)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (merge->plan.result, name, value) {
        const char *text = json_string_value(value);
        bool is_head = !starts_with(name, "refs/");
        /* A new work tree has come as files. */
        if (!is_new(merge, name, value) || (!is_head && is_object_id(text)) ||
            (is_head && !json_object_get(merge->plan.sides[SIDE_REAL], name)))
            continue;
        autofree char *work_tree = xstrndup(name, is_head ? strlen(name) - strlen("HEAD") : 0);
        const char *ref = name + strlen(work_tree);
        const char *const *detach =
            GIT_WORDS("update-ref", "-m", REFLOG_MESSAGE, "--no-deref", ref, text);
        const char *const *point =
            GIT_WORDS("symbolic-ref", "-m", REFLOG_MESSAGE, ref, text + strlen("ref: "));
        if (run_real(merge, work_tree, is_object_id(text) ? detach : point, NULL, NULL) < 0)
            return -1;
    }
    return 0;
}

/* The stage's new stashes go on top of the user's. None is taken away. */
static int add_stashes(const struct merge *merge)
{
    if (!json_object_get(merge->plan.sides[SIDE_STAGED], STASH_REF))
        return 0;
    struct buf lists[SIDE_END] = {0};
    for (enum git_side side = 0; side < SIDE_END; side++)
        (void)!git_copies_run(&merge->copies, side, "",
                              GIT_WORDS("log", "-g", "--format=%H %gs", STASH_REF, "--"), NULL,
                              &lists[side], merge->err);
    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&lists[SIDE_STAGED]), "\n");
    int result = 0;
    for (size_t i = lines.count; result == 0 && i-- > 0;) {
        autofree char *id = xstrndup(lines.items[i], strcspn(lines.items[i], " "));
        autofree char *message = xasprintf("%s ", lines.items[i] + strlen(id));
        if (is_object_id(id) && !strstr(buf_text(&lists[SIDE_BASE]), id) &&
            !strstr(buf_text(&lists[SIDE_REAL]), id))
            result = run_real(
                merge, "", GIT_WORDS("update-ref", "--create-reflog", "-m", message, STASH_REF, id),
                NULL, NULL);
    }
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        buf_free(&lists[i]);
    return result;
}

/* An object from each path to its lines "MODE ID STAGE". With no base, HEAD stands for it. */
static json_t *read_index(const struct merge *merge, enum git_side side, const char *work_tree)
{
    bool from_tree = side == SIDE_BASE && !merge->copies.has_base;
    const char *const *tree = GIT_WORDS("ls-tree", "-rz", "--full-tree", "HEAD");
    const char *const *index = GIT_WORDS("ls-files", "-sz");
    autobuf struct buf listed = {0};
    if (git_copies_run(&merge->copies, side, work_tree, from_tree ? tree : index, NULL, &listed,
                       merge->err) != 0 &&
        !from_tree)
        return NULL;
    json_t *entries = json_object();
    for (size_t at = 0; at < listed.len; at += strlen(listed.data + at) + 1) {
        const char *path = strchr(listed.data + at, '\t');
        autofree char *head = xstrndup(listed.data + at, strcspn(listed.data + at, "\t"));
        autostrv struct strv words = {0};
        strv_split(&words, head, " ");
        if (!path++ || words.count != 3)
            continue;
        const char *earlier = json_text(entries, path);
        autofree char *lines =
            xasprintf("%s%s %s %s\n", earlier ? earlier : "", words.items[0],
                      words.items[from_tree ? 2 : 1], from_tree ? "0" : words.items[2]);
        (void)json_object_set_new_nocheck(entries, path, json_string(lines));
    }
    return entries;
}

static void add_index_info(struct buf *info, const char *path, const char *old, const char *new)
{
    if (old) {
        const char *id = strchr(old, ' ') + 1;
        buf_printf(info, "0 %0*d\t%s%c", (int)strcspn(id, " "), 0, path, '\0');
    }
    for (const char *line = new; line &&*line; line = strchr(line, '\n') + 1)
        buf_printf(info, "%.*s\t%s%c", (int)strcspn(line, "\n"), line, path, '\0');
}

/* Takes each entry that only the stage has changed, unless its commit went to another branch. */
static int merge_index(const struct merge *merge, const char *work_tree)
{
    autofree char *head = xasprintf("%sHEAD", work_tree);
    json_t *const *sides = merge->plan.sides;
    const char *commit = refs_resolve(sides[SIDE_STAGED], head);
    if (!json_object_get(sides[SIDE_REAL], head) || !json_object_get(sides[SIDE_STAGED], head) ||
        (!streq(commit, refs_resolve(merge->plan.result, head)) &&
         !streq(commit, refs_resolve(sides[SIDE_BASE], head))))
        return 0;
    autojson json_t *base = read_index(merge, SIDE_BASE, work_tree);
    autojson json_t *staged = read_index(merge, SIDE_STAGED, work_tree);
    autojson json_t *real = read_index(merge, SIDE_REAL, work_tree);
    if (!base || !staged || !real)
        return -1;
    autojson json_t *paths = json_copy(base);
    (void)json_object_update(paths, staged);
    autobuf struct buf info = {0};
    const char *path = NULL;
    json_t *unused = NULL;
    json_object_foreach (paths, path, unused) {
        const json_t *before = json_object_get(base, path);
        const json_t *users = json_object_get(real, path);
        if (!json_equal(before, json_object_get(staged, path)) &&
            (users ? json_equal(users, before) : !before))
            add_index_info(&info, path, json_string_value(users), json_text(staged, path));
    }
    return info.len == 0 ? 0
                         : run_real(merge, work_tree,
                                    GIT_WORDS("update-index", "-z", "--index-info"), &info, NULL);
}

static void clear_layer(const struct repository *repository)
{
    int upper = repository->changes->trees[repository->tree].upper;
    for (size_t i = repository->first; i < repository->end; i++) {
        const struct change *change = &repository->changes->items[i];
        const char *name = NULL;
        autoclose int parent = change->by_git && change->git_len == strlen(repository->path)
                                   ? open_parent(upper, change->relative, &name)
                                   : -1;
        if (parent >= 0)
            (void)!remove_tree(parent, name);
    }
}

static int merge_repository(const struct store *store, const struct repository *repository,
                            const struct apply_request *request, struct strv *notes,
                            struct error *err)
{
    __attribute__((cleanup(merge_free))) struct merge merge = {.err = err};
    if (git_copies_open(&merge.copies, request->policy, store, repository, err) < 0 ||
        ref_plan_make(&merge.copies, request->force, &merge.plan, err) < 0)
        return -1;
    disable_hooks(&merge);
    restore_objects(&merge);
    if (require_objects(&merge) < 0)
        return -1;
    /* The refs come last, since the plan of a second try would no longer let the index follow. */
    for_each_string (work_tree, &merge.copies.work_trees) {
        if (merge_index(&merge, *work_tree) < 0)
            return -1;
    }
    if (add_stashes(&merge) < 0 || update_refs(&merge) < 0 || update_pointers(&merge) < 0)
        return -1;
    const char *own = NULL;
    json_t *moved = NULL;
    json_object_foreach (merge.plan.diverted, own, moved) {
        const char *branch = path_below(own, "refs/heads");
        strv_add_owned(notes, xasprintf("you have used %s in %s meanwhile, so the stage's commits "
                                        "are on %s",
                                        json_string_value(moved), repository->path,
                                        branch ? branch : own));
    }
    clear_layer(repository);
    return 0;
}

void git_merge_all(const struct store *store, const struct changes *changes,
                   const struct apply_request *request, struct recorder *recorder,
                   struct steps_outcome *outcome)
{
    autorepositories struct repositories found = {0};
    repositories_find(store, changes, &found);
    for (const struct repository *each = found.items; each < found.items + found.count; each++) {
        struct error err;
        if (!each->diverged ||
            !change_is_within(&(struct change){.path = each->path}, &request->paths))
            continue;
        autostrv struct strv present = {0};
        int code = git_state_keep(recorder, each->path, &present);
        if (code != 0)
            refusals_add(&outcome->refusals, each->path, RECORDER_OBJECTION);
        else if (merge_repository(store, each, request, &outcome->notes, &err) < 0)
            refusals_add(&outcome->refusals, each->path, err.text);
        else
            outcome->changed++;
        git_state_note_new(recorder, each->path, &present);
    }
}
