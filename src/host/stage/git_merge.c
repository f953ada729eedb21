#include "host/git/run.h"
#include "host/stage/applying.h"
#include "host/stage/ref_plan.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"

#define REFLOG_MESSAGE "bawn stage apply"

struct merge {
    const struct git_copies *copies;
    const struct ref_plan *plan;
    struct strv *options; /* for the real repository */
};

/* The work tree is one with no files, so that git has nothing to run a filter on. */
static bool run_real(const struct merge *merge, const char *work_tree, const char *const *words,
                     const struct buf *input, struct buf *output)
{
    const struct git_copies *copies = merge->copies;
    autofree char *git_dir = xasprintf("%s/%s", copies->repository->path, work_tree);
    autostrv struct strv arguments = {0};
    strv_extend(&arguments, merge->options->items);
    strv_extend(&arguments, (char *const *)words);
    struct git_call call = {copies->policy,    git_dir,
                            copies->directory, (const char *const *)arguments.items,
                            .input = input,    .user_config = true};
    return git_run(&call, output, copies->err) == 0;
}

/* core.hooksPath has no say over the hooks that a config defines. */
static void disable_hooks(const struct merge *merge)
{
    autobuf struct buf keys = {0};
    const char *const *words =
        TEXTS("config", "-z", "--name-only", "--get-regexp", "^hook\\..*\\.command$");
    (void)run_real(merge, "", words, NULL, &keys);
    for (const char *key = NULL; git_next_field(&keys, &key);) {
        strv_add(merge->options, "-c");
        strv_printf(merge->options, "%.*s.enabled=false", (int)(strrchr(key, '.') - key), key);
    }
}

static bool has_objects(const struct merge *merge)
{
    autobuf struct buf tips = {0};
    refs_add_ids(&tips, merge->plan->updates, "");
    const char *const *words = TEXTS("rev-list", "--objects", "--quiet", "--missing=allow-promisor",
                                     "--stdin", "--not", "--all");
    return run_real(merge, "", words, &tips, NULL);
}

/* Brings back those objects of the stage's refs and index that the user's git has pruned. */
static void restore_objects(const struct merge *merge)
{
    autobuf struct buf tips = {0};
    autobuf struct buf pack = {0};
    refs_add_ids(&tips, merge->copies->refs[SIDE_STAGED], "");
    refs_add_ids(&tips, merge->copies->refs[SIDE_REAL], "^");
    if (merge->copies->objects[2] >= 0 &&
        git_copies_run(merge->copies, SIDE_STAGED, "",
                       TEXTS("pack-objects", "-q", "--indexed-objects", "--stdout"), &tips, &pack))
        (void)run_real(merge, "", TEXTS("unpack-objects", "-q"), &pack, NULL);
}

static bool is_plain_ref(const char *name, const json_t *value)
{
    return starts_with(name, "refs/") && is_object_id(json_string_value(value)) &&
           !streq(name, STASH_REF);
}

/* Each old value is checked, so nothing that the user does at this moment is lost. Deletions go
 * first, since a name cannot be both a ref and a directory of refs. */
static bool update_refs(const struct merge *merge)
{
    autobuf struct buf deletions = {0};
    autobuf struct buf updates = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (merge->copies->refs[SIDE_REAL], name, value) {
        if (is_plain_ref(name, value) && !json_object_get(merge->plan->result, name))
            buf_printf(&deletions, "delete %s %s\n", name, json_string_value(value));
    }
    json_object_foreach (merge->plan->updates, name, value) {
        const char *old = refs_resolve(merge->copies->refs[SIDE_REAL], name);
        if (is_plain_ref(name, value))
            buf_printf(&updates, "%s %s %s%s%s\n", *old ? "update" : "create", name,
                       json_string_value(value), *old ? " " : "", old);
    }
    const char *const *words = TEXTS("update-ref", "-m", REFLOG_MESSAGE, "--stdin");
    return run_real(merge, "", words, &deletions, NULL) &&
           run_real(merge, "", words, &updates, NULL);
}

/* HEADs and other symbolic refs. */
static bool update_pointers(const struct merge *merge)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (merge->plan->updates, name, value) {
        const char *text = json_string_value(value);
        bool is_head = !starts_with(name, "refs/");
        /* A new work tree has come as files. */
        if (is_head ? !json_object_get(merge->copies->refs[SIDE_REAL], name) : is_object_id(text))
            continue;
        autofree char *work_tree = xstrndup(name, is_head ? strlen(name) - strlen("HEAD") : 0);
        const char *ref = name + strlen(work_tree);
        const char *const *detach =
            TEXTS("update-ref", "-m", REFLOG_MESSAGE, "--no-deref", ref, text);
        const char *const *point =
            TEXTS("symbolic-ref", "-m", REFLOG_MESSAGE, ref, text + strlen("ref: "));
        if (!run_real(merge, work_tree, is_object_id(text) ? detach : point, NULL, NULL))
            return false;
    }
    return true;
}

/* The stage's new stashes go on top of the user's. None is taken away. */
static bool add_stashes(const struct merge *merge)
{
    if (!json_object_get(merge->copies->refs[SIDE_STAGED], STASH_REF))
        return true;
    autobuf struct buf staged = {0};
    autobuf struct buf known = {0};
    const char *const *list = TEXTS("log", "-g", "--format=%H %gs", STASH_REF, "--");
    for (enum git_side side = 0; side < SIDE_END; side++)
        (void)git_copies_run(merge->copies, side, "", list, NULL,
                             side == SIDE_STAGED ? &staged : &known);
    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&staged), "\n");
    for (size_t i = lines.count; i-- > 0;) {
        autofree char *id = xstrndup(lines.items[i], strcspn(lines.items[i], " "));
        autofree char *message = xasprintf("%s ", lines.items[i] + strlen(id));
        const char *const *add =
            TEXTS("update-ref", "--create-reflog", "-m", message, STASH_REF, id);
        if (is_object_id(id) && !strstr(buf_text(&known), id) &&
            !run_real(merge, "", add, NULL, NULL))
            return false;
    }
    return true;
}

/* An object from each path to its lines "MODE ID STAGE". With no base, HEAD stands for it. */
static json_t *read_index(const struct git_copies *copies, enum git_side side,
                          const char *work_tree)
{
    bool from_tree = side == SIDE_BASE && !copies->has_base;
    const char *const *tree = TEXTS("ls-tree", "-rz", "--full-tree", "HEAD");
    const char *const *index = TEXTS("ls-files", "-sz");
    autobuf struct buf listed = {0};
    if (!git_copies_run(copies, side, work_tree, from_tree ? tree : index, NULL, &listed) &&
        !from_tree)
        return NULL;
    json_t *entries = json_object();
    for (const char *entry = NULL; git_next_field(&listed, &entry);) {
        const char *path = strchr(entry, '\t');
        autofree char *head = xstrndup(entry, strcspn(entry, "\t"));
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
    for (const char *line = new ? new : ""; *line; line = strchr(line, '\n') + 1)
        buf_printf(info, "%.*s\t%s%c", (int)strcspn(line, "\n"), line, path, '\0');
}

/* Takes each entry that only the stage has changed, unless its commit went to another branch. */
static bool merge_index(const struct merge *merge, const char *work_tree)
{
    autofree char *head = xasprintf("%sHEAD", work_tree);
    json_t *const *sides = merge->copies->refs;
    const char *commit = refs_resolve(sides[SIDE_STAGED], head);
    if (!json_object_get(sides[SIDE_REAL], head) || !json_object_get(sides[SIDE_STAGED], head) ||
        (!streq(commit, refs_resolve(merge->plan->result, head)) &&
         !streq(commit, refs_resolve(sides[SIDE_BASE], head))))
        return true;
    autojson json_t *base = read_index(merge->copies, SIDE_BASE, work_tree);
    autojson json_t *staged = read_index(merge->copies, SIDE_STAGED, work_tree);
    autojson json_t *real = read_index(merge->copies, SIDE_REAL, work_tree);
    if (!base || !staged || !real)
        return false;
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
    return info.len == 0 ||
           run_real(merge, work_tree, TEXTS("update-index", "-z", "--index-info"), &info, NULL);
}

static void clear_layer(const struct repository *repository)
{
    for (const struct change *change = repository->first; change < repository->end; change++) {
        if (!change->by_git || change->git_len != strlen(repository->path))
            continue;
        const char *name = NULL;
        autoclose int parent = open_parent(change->tree->upper, change->relative, &name);
        if (parent >= 0)
            (void)!remove_tree(parent, name);
    }
}

static int merge_repository(const struct apply *apply, const struct repository *repository,
                            struct error *err)
{
    autogitcopies struct git_copies copies = {apply->request->policy, repository, .err = err};
    if (git_copies_open(&copies, apply->store) < 0)
        return -1;
    autorefplan struct ref_plan plan = ref_plan_make(&copies, apply->request->force);
    autostrv struct strv options = {0};
    const struct merge merge = {&copies, &plan, &options};
    disable_hooks(&merge);
    restore_objects(&merge);
    if (!has_objects(&merge))
        return -1;
    /* The refs come last, since the plan of a second try would no longer let the index follow. */
    for_each_string (work_tree, &copies.work_trees) {
        if (!merge_index(&merge, *work_tree))
            return -1;
    }
    if (!add_stashes(&merge) || !update_refs(&merge) || !update_pointers(&merge))
        return -1;
    const char *own = NULL;
    json_t *moved = NULL;
    json_object_foreach (plan.diverted, own, moved) {
        const char *branch = path_below(own, "refs/heads");
        strv_printf(&apply->result->steps.notes,
                    "you have used %s in %s meanwhile, so the stage's commits are on %s",
                    json_string_value(moved), repository->path, branch ? branch : own);
    }
    clear_layer(repository);
    return 0;
}

static enum walk_step add_path(void *paths, const struct file_place *entry, mode_t type)
{
    (void)type;
    strv_add(paths, entry->path);
    return WALK_INTO;
}

/* The refs and the index, in sorted order. */
static void list_state(const char *git_dir, struct strv *paths)
{
    static const char *const names[] = {"HEAD",        "ORIG_HEAD", "index",    "logs",
                                        "packed-refs", "refs",      "reftable", "worktrees"};
    for_each_in (name, names) {
        autofree char *path = path_join(git_dir, *name);
        if (access(path, F_OK) == 0)
            strv_add(paths, path);
        (void)!walk_below(&(struct file_place){-1, path},
                          &(struct walk){add_path, paths, SIZE_MAX, true});
    }
    strv_sort_unique(paths);
}

/* git tells nobody before a change, so all that it may change is kept for `bawn undo` first. What
 * is new is recorded afterwards. */
static void merge_with_undo(const struct apply *apply, const struct repository *repository)
{
    autostrv struct strv before = {0};
    autostrv struct strv after = {0};
    autojson json_t *existed = json_object();
    list_state(repository->path, &before);
    bool kept = recorder_note(apply->recorder, UNDO_METADATA, repository->path, NULL) == 0;
    for_each_string (path, &before) {
        (void)set_add(existed, *path);
        kept = kept && recorder_note(apply->recorder, UNDO_CHANGE, *path, NULL) == 0;
    }
    struct error err = {.text = RECORDER_OBJECTION};
    if (kept && merge_repository(apply, repository, &err) == 0)
        apply->result->steps.changed++;
    else
        refusals_add(&apply->result->steps.refusals, repository->path, err.text);
    list_state(repository->path, &after);
    for_each_string (path, &after) {
        autofree char *above = path_parent(*path);
        struct identity parent;
        if (!set_has(existed, *path) && identify_path(above, &parent) == 0)
            recorder_note_created(apply->recorder, *path, &parent, wall_clock_ns());
    }
}

void git_merge_all(const struct apply *apply)
{
    autofree struct repository *found = repositories_find(&apply->changes);
    for (const struct repository *each = found; each->path; each++) {
        if (each->diverged && path_is_selected(each->path, &apply->request->paths))
            merge_with_undo(apply, each);
    }
}
