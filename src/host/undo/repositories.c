#include "host/undo/repositories.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"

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
    if (change)
        return change == search->index ||
                       (!change->was_interrupted &&
                        (change->state == UNDO_DUE || same_version(&change->before, &change->now)))
                   ? WALK_PAST
                   : WALK_STOP;
    return identify(entry->directory, path_name(entry->path), &file) < 0 ||
                   file.modified > search->since
               ? WALK_STOP
               : WALK_PAST;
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

/* Whatever was done in a repository since may need the run's objects, and spare ones do no harm. */
static void keep_needed_objects(struct undo_changes *changes)
{
    autofree char *git_dir = NULL;
    bool used = false;
    for_each_undo (change, changes) {
        const char *objects = strstr(change->path, "/objects/");
        if (change->state != UNDO_DUE || change->before.mode || !objects)
            continue;
        if (!git_dir || !path_within(change->path, git_dir)) {
            free(git_dir);
            git_dir = xstrndup(change->path, (size_t)(objects - change->path));
            used = is_git_directory(git_dir) &&
                   was_used(git_dir, (struct search){changes, changes->since, NULL});
        }
        change->state = used ? UNDO_NEEDLESS : UNDO_DUE;
    }
}

void repositories_judge(struct undo_changes *changes)
{
    for_each_undo (change, changes)
        leave_packed_ref(changes, change);
    for_each_undo (change, changes)
        excuse_refreshed_index(changes, change);
    keep_needed_objects(changes);
}
