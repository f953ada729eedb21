#include "host/stage/repository.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

/* A linked work tree has the same names as the main one, in a directory of its own. */
static const char *in_work_tree(const char *name)
{
    const char *below = path_below(name, "worktrees");
    return below && strchr(below, '/') ? strchr(below, '/') + 1 : name;
}

bool git_file_is_index(const char *name)
{
    name = in_work_tree(name);
    return streq(name, "index") || starts_with(name, "sharedindex.");
}

bool git_file_is_state(const char *name)
{
    static const char *const names[] = {"HEAD", "packed-refs", "refs", "reftable", "logs"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (path_within(in_work_tree(name), names[i]))
            return true;
    }
    return git_file_is_index(name);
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
    name = in_work_tree(name);
    return !strchr(name, '/') && (ends_with(name, "_HEAD") || ends_with(name, "MSG") ||
                                  streq(name, "AUTO_MERGE") || starts_with(name, "gc."));
}

static void add(const struct store *store, struct repository repository, const char *path,
                struct repositories *found)
{
    const char *relative = path_below(path, store->trees.items[repository.tree]);
    repository.path = xstrdup(path);
    repository.prefix = xasprintf("%s%s", relative, *relative ? "/" : "");
    for (size_t i = repository.first; i < repository.end; i++) {
        const struct change *change = &repository.changes->items[i];
        repository.diverged |= change->by_git && change->git_len == strlen(path);
    }
    found->items = array_grow(found->items, found->count, sizeof repository);
    found->items[found->count++] = repository;
}

/* The scan has told each change which git directory it is in. */
void repositories_find(const struct store *store, const struct changes *changes,
                       struct repositories *found)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        struct repository repository = {changes, .first = i, .end = i, .tree = change->tree};
        if (change->git_len && (i == 0 || change[-1].tree != change->tree)) {
            while (repository.end < changes->count &&
                   changes->items[repository.end].tree == change->tree)
                repository.end++;
            add(store, repository, store->trees.items[change->tree], found);
        }
        if (change->end > i + 1 && change[1].git_len == strlen(change->path)) {
            repository.first = i + 1;
            repository.end = change->end;
            add(store, repository, change->path, found);
        }
    }
}

void repositories_free(struct repositories *found)
{
    for (size_t i = 0; i < found->count; i++) {
        free(found->items[i].path);
        free(found->items[i].prefix);
    }
    free(found->items);
    *found = (struct repositories){0};
}

/* The next change of the repository's own, past work trees that only one side has. */
static size_t next_own(const struct repository *repository, size_t index)
{
    while (index < repository->end) {
        const struct change *change = &repository->changes->items[index];
        const char *name = change->relative + strlen(repository->prefix);
        bool is_work_tree = starts_with(name, "worktrees/") && in_work_tree(name) == name;
        if (change->in_repository && change->git_len == strlen(repository->path) &&
            (!is_work_tree || (S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode))))
            break;
        index = change->end;
    }
    return index;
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
        strv_add_owned(&names, xasprintf("worktrees/%s/HEAD", *name));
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
    autorepositories struct repositories found = {0};
    repositories_find(store, changes, &found);
    for (const struct repository *each = found.items; each < found.items + found.count; each++) {
        bool diverged = was_used(store, each);
        for (size_t i = next_own(each, each->first); i < each->end; i = next_own(each, i + 1)) {
            const char *name = changes->items[i].relative + strlen(each->prefix);
            diverged |= changes->items[i].conflict &&
                        (git_file_is_state(name) || is_cache(name) || is_leftover(name));
        }
        for (size_t i = next_own(each, each->first); diverged && i < each->end;
             i = next_own(each, i + 1)) {
            struct change *change = &changes->items[i];
            const char *name = change->relative + strlen(each->prefix);
            change->by_git = git_file_is_state(name) || is_cache(name) ||
                             (change->conflict && is_leftover(name));
            change->conflict &= !change->by_git;
        }
    }
}
