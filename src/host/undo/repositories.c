#include "host/undo/repositories.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/git/files.h"

struct search {
    const struct undo_changes *changes;
    uint64_t since;
    const struct undo_change *index; /* NULL, or one to pass over. Then objects count too */
};

static enum walk_step find_later_use(void *context, const struct file_place *entry, mode_t type)
{
    const struct search *search = context;
    const struct undo_change *change = undo_changes_find(search->changes, entry->path);
    struct identity file;
    if (S_ISDIR(type))
        return !search->index && streq(path_name(entry->path), "objects") ? WALK_PAST : WALK_INTO;
    if (!change) {
        bool is_old = identify(entry->directory, path_name(entry->path), &file) == 0 &&
                      file.modified <= search->since;
        return is_old ? WALK_PAST : WALK_STOP;
    }
    bool goes_back = change->state == UNDO_DUE || same_version(&change->before, &change->now);
    return change == search->index || (goes_back && !change->was_interrupted) ? WALK_PAST
                                                                              : WALK_STOP;
}

static bool is_git_directory(const char *path)
{
    autofree char *head = path_join(path, "HEAD");
    return access(head, F_OK) == 0;
}

static bool was_used(const char *git_dir, struct search search)
{
    struct walk walk = {find_later_use, &search, SIZE_MAX, true};
    return walk_below(&(struct file_place){-1, git_dir}, &walk) != 0;
}

/* `git status` writes the index anew, and editors and prompts run it all the time. Staging
 * something changes the size or adds an object. */
static void excuse_refreshed_index(struct undo_changes *changes, struct undo_change *change)
{
    if (change->state != UNDO_CHANGED_SINCE || !streq(path_name(change->path), "index") ||
        !change->has_after || change->now.size != change->after.size)
        return;
    autofree char *git_dir = path_parent(change->path);
    if ((!change->before.mode || change->copy.directory) && is_git_directory(git_dir) &&
        !was_used(git_dir, (struct search){changes, change->began, change}))
        change->state = UNDO_DUE;
}

/* A ref that has no file is in packed-refs, where it may have moved on. A file would hide that. */
static void leave_packed_ref(const struct undo_changes *changes, struct undo_change *change)
{
    if (change->state != UNDO_DUE || change->now.mode || !S_ISREG(change->before.mode))
        return;
    for (const char *refs = change->path; (refs = strstr(refs, "/refs/")); refs++) {
        autofree char *path =
            xasprintf("%.*s/packed-refs", (int)(refs - change->path), change->path);
        const struct undo_change *packed = undo_changes_find(changes, path);
        struct identity file;
        if (packed ? packed->state == UNDO_CHANGED_SINCE
                   : identify_path(path, &file) == 0 && file.modified > change->began)
            change->state = UNDO_CHANGED_SINCE;
    }
}

static bool was_made(const struct undo_changes *changes, const char *git_dir)
{
    autofree char *head = path_join(git_dir, "HEAD");
    autofree char *objects = path_join(git_dir, "objects");
    autofree char *common = path_join(git_dir, "commondir");
    const struct undo_change *made = undo_changes_find(changes, head);
    return made && made->wanted && !made->before.mode &&
           (undo_changes_find(changes, objects) || undo_changes_find(changes, common));
}

/* The git directory that cannot do without this new path once it has been used, or NULL. That holds
 * for what git finds by a name in another file, and for all of the git directory and the .git file
 * of a repository or a work tree that the run made. The caller frees the result. */
static char *repository_needing(const struct undo_changes *changes, const char *path)
{
    const char *const *stores = TEXTS("/objects/", "/lfs", "/reftable/", "/sharedindex.");
    for (const char *rest = strrchr(path, '/'); rest > path;
         rest = memrchr(path, '/', (size_t)(rest - path))) {
        autofree char *above = xstrndup(path, (size_t)(rest - path));
        autofree char *named = streq(rest, "/.git") ? git_follow_pointer(above, ".git") : NULL;
        if (named && was_made(changes, named))
            return steal(named);
        if ((was_made(changes, above) || text_match(rest, starts_with, stores)) &&
            is_git_directory(above))
            return steal(above);
    }
    return NULL;
}

/* Whatever was done in a repository since may need the run's objects, and spare ones do no harm. */
static void keep_needed_objects(struct undo_changes *changes)
{
    autojson json_t *used = json_object(); /* by git directory */
    for_each_undo (change, changes) {
        if (change->state != UNDO_DUE || change->before.mode)
            continue;
        autofree char *git_dir = repository_needing(changes, change->path);
        if (!git_dir)
            continue;
        if (!json_object_get(used, git_dir)) {
            bool answer = was_used(git_dir, (struct search){changes, changes->since, NULL});
            (void)json_object_set_new_nocheck(used, git_dir, json_boolean(answer));
        }
        if (json_is_true(json_object_get(used, git_dir)))
            change->state = UNDO_NEEDLESS;
    }
}

/* A HEAD that is older than the run named a branch with no commit yet, and may do so again. */
static bool is_checked_out(const struct undo_changes *changes, const char *git_dir, const char *ref)
{
    autofree char *head = path_join(git_dir, "HEAD");
    autofree char *line = xasprintf("ref: %s\n", ref);
    const struct undo_change *change = undo_changes_find(changes, head);
    struct identity file;
    autobuf struct buf text = {0};
    return (!change || change->state != UNDO_DUE) && identify_path(head, &file) == 0 &&
           file.modified > changes->since && read_regular(head, GIT_TEXT_MOST_BYTES, &text) &&
           streq(buf_text(&text), line);
}

/* The user may have checked out a branch that the run made. */
static void leave_branch_in_use(const struct undo_changes *changes, struct undo_change *change)
{
    const char *ref = strstr(change->path, "/refs/heads/");
    if (!ref || change->state != UNDO_DUE || change->before.mode || !S_ISREG(change->now.mode))
        return;
    autofree char *common = xstrndup(change->path, (size_t)(ref - change->path));
    autofree char *list = path_join(common, "worktrees");
    bool in_use = is_checked_out(changes, common, ref + 1);
    for_each_entry (entry, listing, list) {
        autofree char *git_dir = path_join(list, entry->d_name);
        in_use = in_use || is_checked_out(changes, git_dir, ref + 1);
    }
    if (in_use)
        change->state = UNDO_CHANGED_SINCE;
}

void undo_keep_repositories_whole(struct undo_changes *changes)
{
    for_each_undo (change, changes)
        leave_packed_ref(changes, change);
    for_each_undo (change, changes)
        excuse_refreshed_index(changes, change);
    keep_needed_objects(changes);
    for_each_undo (change, changes)
        leave_branch_in_use(changes, change);
}
