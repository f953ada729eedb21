#include "host/undo/restore.h"

#include "host/undo/recorder.h"
#include "lib/base/copy.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/rebuildable.h"

#include <fcntl.h>
#include <inttypes.h>

struct restorer {
    struct undo_changes *changes;
    struct recorder *recorder;
    struct refusals *left;
    json_t *first_names; /* by inode: where a file that had several names was put back first */
    size_t restored;
};

static void give_up(struct restorer *restorer, struct undo_change *change, const char *reason)
{
    change->state = UNDO_CHANGED_SINCE;
    if (change->is_own)
        refusals_add(restorer->left, change->path, reason);
}

/* Opens the directory of a path that is still as it was judged, after keeping what is there. */
static int approach(struct restorer *restorer, struct undo_change *change, enum undo_kind kind)
{
    autoclose int holder = open_holder(change->path);
    struct identity now;
    if (holder < 0 || identify(holder, path_name(change->path), &now) < 0 ||
        (errno = recorder_note(restorer->recorder, kind, change->path, NULL)) != 0) {
        give_up(restorer, change, strerror(errno));
        return -1;
    }
    if (!change->now.inode || now.inode == change->now.inode)
        return steal_fd(&holder);
    give_up(restorer, change, "it changed while it was being restored");
    return -1;
}

static int set_mode_and_time(int holder, const char *name, uint64_t mode, uint64_t modified)
{
    const struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT}, {(time_t)(modified / 1000000000), (long)(modified % 1000000000)}};
    autoclose int fd = openat(holder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (!S_ISLNK(status.st_mode) && chmod(fd_path(fd).text, mode & ALLPERMS) < 0))
        return -1;
    return modified ? utimensat(holder, name, times, AT_SYMLINK_NOFOLLOW) : 0;
}

/* The directories and files that the run has closed are opened for the work, and given their modes
 * back at its end. */
static void open_up(struct restorer *restorer, struct undo_change *change)
{
    mode_t needed = S_ISDIR(change->now.mode) ? S_IRWXU : change->state == UNDO_DUE ? S_IRUSR : 0;
    autoclose int holder = open_holder(change->path);
    if (identify(holder, path_name(change->path), &change->now) == 0 && change->now.mode &&
        (change->now.mode & needed) != needed &&
        recorder_note(restorer->recorder, UNDO_METADATA, change->path, NULL) == 0)
        (void)set_mode_and_time(holder, path_name(change->path), change->now.mode | needed, 0);
}

/* From here on a kill loses nothing, though the file's new place may be removed first. */
static void gather_moved(struct restorer *restorer, struct undo_change *change)
{
    const struct undo_change *place = change->moved_to;
    if (!place || place == change)
        return;
    if (recorder_keep(restorer->recorder, place->path, &change->copy) < 0)
        give_up(restorer, change, strerror(errno));
    change->moved_to = NULL;
}

static bool holds_only_rebuildable(int holder, const char *name)
{
    autostrv struct strv names = {0};
    if (list_names(holder, name, &names) < 0)
        return false;
    autoclose int inside = openat(holder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    for_each_string (entry, &names) {
        if (!rebuildable_marker(*entry) && !holds_only_rebuildable(inside, *entry))
            return false;
    }
    return true;
}

static void remove_made(struct restorer *restorer, struct undo_change *change)
{
    bool was_directory = S_ISDIR(change->before.mode);
    bool is_directory = S_ISDIR(change->now.mode);
    if (!change->now.mode ||
        (change->before.mode && was_directory == is_directory && !S_ISFIFO(change->before.mode)))
        return;
    autoclose int holder = approach(restorer, change, UNDO_REMOVE);
    const char *name = path_name(change->path);
    if (holder < 0)
        return;
    if (unlinkat(holder, name, is_directory ? AT_REMOVEDIR : 0) == 0) {
        change->now = (struct identity){0};
        restorer->restored += !change->before.mode;
    } else if (errno != ENOTEMPTY) {
        give_up(restorer, change, strerror(errno));
    } else if (!change->before.mode &&
               (rebuildable_marker(name) || holds_only_rebuildable(holder, name))) {
        change->state = UNDO_NEEDLESS;
    } else {
        give_up(restorer, change, "it holds files that the run did not make");
    }
}

/* Its other names, which the run never used, get the content back too. */
static int write_in_place(int store, int holder, const struct undo_change *change)
{
    autoclose int from = open_regular(store, change->copy.name.text);
    autoclose int to = from < 0 ? -1 : open_below(holder, path_name(change->path), O_WRONLY);
    struct stat kept;
    struct stat present;
    /* After a removal that failed, the store has the file itself. */
    if (to < 0 || fstat(from, &kept) < 0 || fstat(to, &present) < 0 || same_inode(&kept, &present))
        return -1;
    return ftruncate(to, 0) < 0 ? -1 : copy_bytes(from, to);
}

static int link_to_first(const char *first, int holder, const char *name)
{
    autoclose int first_holder = open_holder(first);
    (void)unlinkat(holder, name, 0);
    return linkat(first_holder, path_name(first), holder, name, 0);
}

static int put_content(struct restorer *restorer, int holder, const struct undo_change *change,
                       bool in_place)
{
    const char *name = path_name(change->path);
    autofree char *key = xasprintf("%" PRIx64 " %" PRIx64 " %" PRIx64, change->before.inode,
                                   change->before.size, change->before.modified);
    const char *first = json_text(restorer->first_names, key);
    if (!first)
        (void)json_object_set_new(restorer->first_names, key, json_string_nocheck(change->path));
    autoclose int store = kept_copy_holder(&change->copy);
    if (change->moved_to || (in_place && write_in_place(store, holder, change) == 0) ||
        (first && link_to_first(first, holder, name) == 0))
        return 0;
    const char *content = change->copy.name.text;
    struct stat status;
    if (fstatat(store, content, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
        !(status.st_mode & S_IRUSR))
        (void)!fchmodat(store, content, S_IRUSR, 0);
    return copy_to_name(store, content, holder, name);
}

static void put_back(struct restorer *restorer, struct undo_change *change)
{
    const struct identity *before = &change->before;
    struct stat status;
    if (!before->mode)
        return;
    bool in_place = S_ISREG(change->now.mode) && change->now.inode == before->inode &&
                    lstat(change->path, &status) == 0 && status.st_nlink > 1;
    bool keeps_content = change->moved_to || S_ISDIR(change->now.mode);
    autoclose int holder = approach(restorer, change,
                                    keeps_content ? UNDO_METADATA
                                    : in_place    ? UNDO_CHANGE
                                                  : UNDO_REMOVE);
    const char *name = path_name(change->path);
    if (holder < 0)
        return;
    autofree char *above = path_parent(change->path);
    struct stat around;
    bool keeps_time = !undo_changes_find(restorer->changes, above) && fstat(holder, &around) == 0;
    int result = S_ISDIR(before->mode)    ? (change->now.mode ? 0 : mkdirat(holder, name, S_IRWXU))
                 : S_ISFIFO(before->mode) ? mkfifoat(holder, name, S_IRWXU)
                                          : put_content(restorer, holder, change, in_place);
    if (result < 0 || (!S_ISDIR(before->mode) &&
                       set_mode_and_time(holder, name, before->mode, before->modified) < 0))
        give_up(restorer, change, strerror(errno));
    else
        restorer->restored++;
    if (keeps_time)
        (void)utimensat(holder, ".", (struct timespec[]){around.st_atim, around.st_mtim}, 0);
}

/* A directory in which something else has changed since keeps its time. */
static void close_directory(const struct undo_change *change, const struct identity *found)
{
    bool restored = change->state == UNDO_DUE && S_ISDIR(change->before.mode);
    if (!restored && !S_ISDIR(found->mode))
        return;
    bool has_old_time =
        change->wanted && S_ISDIR(change->before.mode) &&
        (restored || !change->has_after || found->modified == change->after.modified ||
         found->modified == change->before.modified);
    autoclose int holder = open_holder(change->path);
    struct identity now;
    if (identify(holder, path_name(change->path), &now) == 0 && S_ISDIR(now.mode))
        (void)set_mode_and_time(holder, path_name(change->path),
                                restored ? change->before.mode : found->mode,
                                has_old_time ? change->before.modified : 0);
}

size_t undo_restore(const struct policy *policy, struct undo_changes *changes, bool is_whole,
                    struct refusals *left, struct run_id *id)
{
    autofree char *command = xasprintf("bawn undo --run %s", changes->run->id);
    autojson json_t *undoing =
        json_pack("{ss so*}", "run", changes->run->id, "until",
                  is_whole ? json_integer((json_int_t)changes->until) : NULL);
    autojson json_t *first_names = json_object();
    autofree struct identity *found = xcalloc(changes->count + 1, sizeof *found);
    struct restorer restorer = {changes, recorder_new(policy, command, undoing), left, first_names,
                                0};
    /* Though nothing is due now, a later undo is to finish this one (timeline.h). */
    (void)!recorder_begin(restorer.recorder);
    for_each_undo (change, changes) {
        if (change->state == UNDO_DUE || S_ISDIR(change->now.mode)) {
            struct identity judged = change->now;
            open_up(&restorer, change);
            if (change->state == UNDO_DUE &&
                (!judged.mode || (judged.inode && change->has_after)) &&
                !same_version(&judged, &change->now))
                give_up(&restorer, change, "it has just changed");
        }
        if (change->state == UNDO_CHANGED_SINCE)
            recorder_note_left(restorer.recorder, change->path, &change->now);
        found[change - changes->items] = change->now;
    }
    for_each_undo (change, changes) {
        if (change->state == UNDO_DUE)
            gather_moved(&restorer, change);
    }
    for (size_t i = changes->count; i-- > 0;) {
        if (changes->items[i].state == UNDO_DUE)
            remove_made(&restorer, &changes->items[i]);
    }
    for_each_undo (change, changes) {
        if (change->state == UNDO_DUE)
            put_back(&restorer, change);
    }
    for (size_t i = changes->count; i-- > 0;)
        close_directory(&changes->items[i], &found[i]);
    *id = recorder_finish(restorer.recorder, NULL);
    return restorer.restored;
}
