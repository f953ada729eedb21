/* Takes entries out of the layers. A kill loses no other change. */
#include "host/stage/applying.h"
#include "host/stage/moves.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <sys/xattr.h>

/* The layer's directories have the modes that the command gave them. */
static void set_writable(const struct changes *changes, bool writable)
{
    for_each_change (change, changes) {
        mode_t mode = change->staged.mode & ALLPERMS;
        if (!S_ISDIR(change->staged.mode) || (mode & S_IWUSR))
            continue;
        autoclose int fd = open_below(change->tree->upper, change->relative, O_PATH | O_DIRECTORY);
        if (fd >= 0)
            (void)chmod(fd_path(fd).text, writable ? mode | S_IWUSR : mode);
    }
}

static int spell_out_one(const struct change *change)
{
    if (!change->in_layer) {
        const char *name = NULL;
        autoclose int parent = open_parent(change->tree->upper, change->relative, &name);
        /* Then the whiteout of a directory above stands for it. */
        if (parent < 0)
            return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
        return mknodat(parent, name, S_IFCHR, 0);
    }
    if (!S_ISDIR(change->staged.mode))
        return 0;
    autoclose int fd = open_below(change->tree->upper, change->relative, O_RDONLY | O_DIRECTORY);
    return fd < 0 || (fremovexattr(fd, OPAQUE_ATTRIBUTE) < 0 && errno != ENODATA) ? -1 : 0;
}

/* In a directory that was removed and made again, a name that is missing from the layer is deleted.
 * This gives each such name a whiteout, deepest first, and then makes the directory an ordinary
 * one, so the command's view is the same at every step. */
static bool spell_out_deletions(const struct changes *changes, size_t top)
{
    size_t end = changes->items[top].end;
    for (size_t i = top; i < end; i++)
        if (changes->items[i].error)
            return false;
    for (size_t i = end; i-- > top;)
        if (spell_out_one(&changes->items[i]) < 0)
            return false;
    return true;
}

static int discard_one(const struct change *change, bool pinned, struct error *err)
{
    const char *name = NULL;
    autoclose int parent = open_parent(change->tree->upper, change->relative, &name);
    if (pinned || (parent < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))) {
        error_set(err, 0, "the stage has removed a directory above %s", change->path);
        return fail_with_fix(err, "discard that directory instead");
    }
    if (parent < 0 || remove_tree(parent, name) < 0)
        return fail_errno(err, "cannot discard %s", change->path);
    return 0;
}

/* Whatever cannot be removed stays, and does no harm. */
static void remove_unchanged(const struct change *change)
{
    const char *name = NULL;
    autoclose int parent = open_parent(change->tree->upper, change->relative, &name);
    if (parent >= 0)
        (void)(S_ISDIR(change->staged.mode) ? unlinkat(parent, name, AT_REMOVEDIR)
                                            : remove_tree(parent, name));
}

static int prune(const struct changes *changes, const struct strv *discard,
                 const struct apply_request *request, struct error *err)
{
    autofree bool *pinned = xcalloc(changes->count + 1, sizeof *pinned);
    for (size_t i = 0; i < changes->count;) {
        const struct change *change = &changes->items[i];
        if (!change->hides_below || !S_ISDIR(change->staged.mode) || !S_ISDIR(change->real.mode)) {
            i++;
            continue;
        }
        bool stays_opaque = !spell_out_deletions(changes, i);
        while (++i < change->end)
            pinned[i] = stays_opaque;
    }
    for (size_t i = 0; discard->count > 0 && i < changes->count;) {
        const struct change *change = &changes->items[i];
        bool chosen = path_is_selected(change->path, discard);
        if (chosen && discard_one(change, pinned[i], err) < 0)
            return -1;
        i = chosen ? change->end : i + 1;
    }
    for (size_t i = changes->count; i-- > 0;) {
        progress_show(request, "clearing the stage", changes->count - 1 - i, changes->count);
        /* An empty directory that stays opaque is all that records the deletions in it. */
        bool stays_opaque = changes->items[i].end > i + 1 && pinned[i + 1];
        if (changes->items[i].kind == CHANGE_NONE && !pinned[i] && !stays_opaque)
            remove_unchanged(&changes->items[i]);
    }
    return 0;
}

/* Forgets the pruned paths, and starts afresh for directories that have been applied. */
static int renew_baseline(const struct store *store, struct error *err)
{
    autochanges struct changes changes = {0};
    if (scan_changes(store, &changes, err) < 0)
        return -1;
    for_each_change (change, &changes)
        if (change->kind == CHANGE_NONE && S_ISDIR(change->real.mode) &&
            plain_mode(change->real.mode) == plain_mode(change->staged.mode))
            change->original = (struct original){change->real, .closed = change->hides_below};
    return changes_save_baseline(store, &changes, err) < 0 ? -1 : changes.count > 0;
}

/* Removes what no longer differs from the workspace, and the changes at and beneath the paths in
 * `discard`. Returns whether the layers still hold anything. */
static int prune_layers(const struct store *store, const struct strv *discard,
                        const struct apply_request *request, struct error *err)
{
    autochanges struct changes changes = {0};
    if (scan_changes(store, &changes, err) < 0 || changes_require_paths(&changes, discard, err) < 0)
        return -1;
    set_writable(&changes, true);
    int result = prune(&changes, discard, request, err);
    set_writable(&changes, false);
    struct error later;
    int left = renew_baseline(store, result < 0 ? &later : err);
    return result < 0 ? -1 : left;
}

/* Returns whether the step was done. */
static bool cover_renamed(const struct store *store, const struct apply_step *step)
{
    struct error ignored;
    autoclose int real = store_open_real(store, step->tree, &ignored);
    autoclose int moved = open_below(real, step->relative, O_PATH | O_DIRECTORY);
    struct identity present;
    if (identify(moved, ".", &present) < 0 || !same_identity(&present, &step->before))
        return false;
    autoclose int upper = store_open_upper(store, step->tree, &ignored);
    autoclose int copy = open_below(upper, step->relative, O_RDONLY | O_DIRECTORY);
    struct stat info;
    if (copy < 0 || fstat(copy, &info) < 0)
        return true;
    (void)fchmod(copy, (info.st_mode & ALLPERMS) | S_IWUSR);
    (void)fsetxattr(copy, OPAQUE_ATTRIBUTE, "y", 1, 0);
    (void)fchmod(copy, info.st_mode & ALLPERMS);
    return true;
}

/* A directory that the apply renamed has brought real files beneath the layer's copy. This keeps
 * the command's view as it was, and takes those files as the ones that the stage saw. */
static int follow_renames(const struct store *store, const struct journal *journal,
                          struct error *err)
{
    autostrv struct strv ends = {0};
    for (size_t i = 0; i < journal->count; i++) {
        const struct apply_step *step = &journal->steps[i];
        if (step->kind == STEP_RENAME && cover_renamed(store, step)) {
            strv_add(&ends, step->from);
            strv_add(&ends, step->path);
        }
    }
    autochanges struct changes changes = {0};
    if (ends.count == 0)
        return 0;
    if (scan_changes(store, &changes, err) < 0)
        return -1;
    for_each_change (change, &changes)
        if (path_is_selected(change->path, &ends))
            change->original = (struct original){change->real, .closed = true};
    /* Once pruning has begun, an opaque directory would hide the files that it has cleared. */
    return changes_save_baseline(store, &changes, err) < 0
               ? -1
               : store_write(store, JOURNAL_FOLLOWED, "", 0, err);
}

int prune_applied(const struct apply *apply)
{
    if (!store_has(apply->store, JOURNAL_FOLLOWED) &&
        follow_renames(apply->store, &apply->journal, apply->err) < 0)
        return -1;
    return prune_layers(apply->store, &(struct strv){0}, apply->request, apply->err);
}

int stage_discard(const struct store *store, struct strv *paths, struct error *err)
{
    autochanges struct changes changes = {0};
    if (scan_record(store, err) < 0 || scan_changes(store, &changes, err) < 0)
        return -1;
    moves_add_sources(&changes, paths);
    return prune_layers(store, paths, &(struct apply_request){0}, err);
}
