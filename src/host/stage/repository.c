#include "host/stage/repository.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

const char *git_file_in_work_tree(const char *name)
{
    const char *below = path_below(name, "worktrees");
    return below && strchr(below, '/') ? strchr(below, '/') + 1 : name;
}

bool git_file_is_index(const char *name)
{
    name = git_file_in_work_tree(name);
    return streq(name, "index") || starts_with(name, "sharedindex.");
}

bool git_file_is_state(const char *name)
{
    return git_file_is_index(name) ||
           text_match(git_file_in_work_tree(name), path_within,
                      TEXTS("HEAD", "packed-refs", "refs", "reftable", "logs"));
}

/* These describe the packs and the refs, and so must not outlive them. */
static bool is_cache(const char *name)
{
    return streq(name, "info/refs") || streq(name, "objects/info/packs") ||
           starts_with(name, "objects/info/commit-graph") ||
           starts_with(name, "objects/pack/multi-pack-index");
}

/* What the last command left for the next. */
static bool is_leftover(const char *name)
{
    name = git_file_in_work_tree(name);
    return !strchr(name, '/') && (ends_with(name, "_HEAD") || ends_with(name, "MSG") ||
                                  streq(name, "AUTO_MERGE") || starts_with(name, "gc."));
}

const char *repository_name(const struct repository *repository, const struct change *change)
{
    return change->path + strlen(repository->path) + 1;
}

static struct repository repository_at(const char *path, const char *relative, struct change *first,
                                       struct change *end)
{
    bool diverged = false;
    for (const struct change *change = first; change < end; change++)
        diverged |= change->by_git && change->git_len == strlen(path);
    return (struct repository){path, relative, first->tree, first, end, diverged};
}

/* The scan has told each change which git directory it is in. */
struct repository *repositories_find(const struct changes *changes)
{
    struct repository *found = NULL;
    size_t count = 0;
    for_each_change (change, changes) {
        if (change->git_len && (change == changes->items || change[-1].tree != change->tree)) {
            struct change *end = change;
            while (end < changes->items + changes->count && end->tree == change->tree)
                end++;
            (void)array_add(found, count, repository_at(change->tree->path, ".", change, end));
        }
        struct change *end = changes->items + change->end;
        if (end > change + 1 && change[1].git_len == strlen(change->path))
            (void)array_add(found, count,
                            repository_at(change->path, change->relative, change + 1, end));
    }
    (void)array_add(found, count, (struct repository){0});
    return found;
}

/* The next change of the repository's own, past work trees that only one side has. */
static struct change *next_own(const struct changes *changes, const struct repository *repository,
                               struct change *change)
{
    for (; change < repository->end; change = changes->items + change->end) {
        const char *name = repository_name(repository, change);
        bool is_work_tree = starts_with(name, "worktrees/") && git_file_in_work_tree(name) == name;
        if (change->in_repository && change->git_len == strlen(repository->path) &&
            (!is_work_tree || (S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode))))
            return change;
    }
    return NULL;
}

/* These leave no file in conflict: a ref that the user has made or moved and then packed, and a
 * branch that the user has checked out. */
static bool was_used(const struct store *store, const struct repository *repository)
{
    autoclose int git_dir = open(repository->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    autostrv struct strv linked = {0};
    autostrv struct strv names = {0};
    strv_split(&names, "packed-refs HEAD", " ");
    (void)!list_names(git_dir, "worktrees", &linked);
    for_each_string (name, &linked)
        strv_printf(&names, "worktrees/%s/HEAD", *name);
    struct identity stage;
    if (identify(store->directory, "version", &stage) < 0)
        return false;
    for_each_string (name, &names) {
        struct identity file;
        if (identify(git_dir, *name, &file) == 0 && file.changed > stage.changed)
            return true;
    }
    return false;
}

void repositories_mark(const struct store *store, struct changes *changes)
{
    autofree struct repository *found = repositories_find(changes);
    for (const struct repository *each = found; each->path; each++) {
        bool diverged = was_used(store, each);
        for (struct change *own = each->first; (own = next_own(changes, each, own)); own++) {
            const char *name = repository_name(each, own);
            diverged |=
                own->conflict && (git_file_is_state(name) || is_cache(name) || is_leftover(name));
        }
        for (struct change *own = each->first; diverged && (own = next_own(changes, each, own));
             own++) {
            const char *name = repository_name(each, own);
            own->by_git =
                git_file_is_state(name) || is_cache(name) || (own->conflict && is_leftover(name));
            own->conflict &= !own->by_git;
        }
    }
}
