#include "host/undo/changes.h"

#include "host/undo/repositories.h"
#include "host/undo/shared_files.h"
#include "host/undo/timeline.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/files.h"

#include <fcntl.h>

struct loader {
    struct undo_changes *changes;
    bool from_start;
    struct timeline timeline;
    json_t *indexes; /* by path */
    json_t *waiting; /* by file_key(), the indexes of the changes that have no copy yet */
    struct shared_files shared;
};

static bool is_as_after(const struct undo_change *change, const struct identity *found)
{
    return same_version(&change->after, found) ||
           (S_ISREG(found->mode) && found->inode == change->after.inode &&
            found->changed <= change->file_settled);
}

/* Whether someone outside the timeline has changed the path. It then goes back to their version. */
static bool was_interrupted(const struct loader *loader, struct undo_change *change,
                            const struct identity *found)
{
    change->file_settled = shared_files_settled(&loader->shared, change->after.inode);
    if ((change->unsettled & loader->timeline.unfinished) ||
        (loader->from_start && change->is_own) ||
        (ends_with(change->path, "/.git/index") && found->size == change->after.size))
        return false;
    return change->has_after ? !is_as_after(change, found)
                             : !change->last && !loader->timeline.current->run->undoes;
}

static void begin_change(struct loader *loader, struct undo_change *change,
                         const struct identity *file, uint64_t time)
{
    change->before = *file;
    change->began = time;
    change->copy.directory = NULL;
    if (S_ISREG(file->mode) || S_ISLNK(file->mode))
        (void)json_array_append_new(json_list(loader->waiting, file_key(file).text),
                                    json_integer(change - loader->changes->items));
}

/* A file that was linked into the store still changes if another run had it open. */
static bool is_intact(const struct kept_copy *copy, const struct identity *file)
{
    autoclose int store = kept_copy_holder(copy);
    struct identity found;
    return identify(store, copy->name.text, &found) == 0 && found.size == file->size &&
           found.modified == file->modified;
}

/* A file's content stays as it is, under whichever names, until it is kept. Beyond the timeline,
 * only its time shows that. */
static void take_copy(struct loader *loader, const struct timeline_source *record,
                      const struct identity *file)
{
    struct file_key key = file_key(file);
    struct kept_copy copy = {record->run->path, content_name(record->offset)};
    const json_t *indexes = json_object_get(loader->waiting, key.text);
    bool is_final = loader->timeline.count == 1 || (indexes && is_intact(&copy, file));
    for (size_t i = 0; loader->changes->items && i < json_array_size(indexes); i++) {
        struct undo_change *change =
            &loader->changes->items[json_integer_value(json_array_get(indexes, i))];
        if ((is_final || !change->copy.directory) &&
            streq(file_key(&change->before).text, key.text) &&
            (record->numbers[1] <= record->until || file->modified == change->before.modified))
            change->copy = copy;
    }
    if (is_final)
        (void)json_object_del(loader->waiting, key.text);
}

/* What another run's undo left because of a stranger's change is not this undo's to finish. */
static void take_left(struct loader *loader, struct undo_change *change,
                      const struct identity *file, uint64_t time)
{
    if (!was_interrupted(loader, change, file))
        return;
    begin_change(loader, change, file, time);
    change->after = *file;
    change->has_after = true;
}

static void take_record(struct loader *loader, const struct timeline_source *record)
{
    struct undo_changes *changes = loader->changes;
    struct identity file = identity_from_numbers(record->numbers + 2);
    uint64_t type = record->numbers[0];
    const json_t *index = json_object_get(loader->indexes, record->path);
    shared_files_take(&loader->shared, record);
    if (type == UNDO_KEPT)
        take_copy(loader, record, &file);
    if (type == UNDO_LEFT && index && !record->is_own)
        take_left(loader, &changes->items[json_integer_value(index)], &file, record->numbers[1]);
    if (type != UNDO_BEFORE && !(type == UNDO_AFTER && index))
        return;
    if (type == UNDO_BEFORE && !ends_with(record->path, "/.git") &&
        !strstr(record->path, "/.git/index"))
        changes->latest = record->numbers[1];
    if (!index || !changes->items) {
        (void)json_object_set_new_nocheck(loader->indexes, record->path,
                                          json_integer((json_int_t)changes->count));
        changes->items = array_grow(changes->items, changes->count, sizeof *changes->items);
        changes->items[changes->count++] = (struct undo_change){.path = xstrdup(record->path)};
    }
    struct undo_change *change =
        &changes->items[index ? (size_t)json_integer_value(index) : changes->count - 1];
    uint64_t bit = timeline_bit(&loader->timeline, record);
    /* A creation is recorded a little after its time. */
    bool is_earlier =
        !file.mode && record->numbers[1] < change->began && record->run != change->last;
    if (type == UNDO_AFTER)
        change->after = file;
    bool interrupts = type == UNDO_BEFORE && index && was_interrupted(loader, change, &file);
    if (type == UNDO_BEFORE && (!index || is_earlier || interrupts))
        begin_change(loader, change, &file, record->numbers[1]);
    change->was_interrupted |= interrupts;
    change->has_after = type == UNDO_AFTER;
    change->unsettled = change->has_after ? change->unsettled & ~bit : change->unsettled | bit;
    change->last = record->until == UINT64_MAX ? record->run : NULL;
    change->is_own |= record->is_own;
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct undo_change *)left)->path,
                  ((const struct undo_change *)right)->path);
}

int undo_changes_load(const struct kept_run *run, const struct kept_runs *runs, bool from_start,
                      struct undo_changes *changes, struct error *err)
{
    struct loader loader = {changes, from_start, .indexes = json_object(),
                            .waiting = json_object()};
    *changes = (struct undo_changes){run, .until = wall_clock_ns()};
    int result = timeline_open(run, runs, &loader.timeline, err);
    changes->since = loader.timeline.since;
    while (result == 0 && timeline_next(&loader.timeline))
        take_record(&loader, loader.timeline.current);
    for_each_undo (change, changes)
        change->file_settled = shared_files_settled(&loader.shared, change->after.inode);
    timeline_free(&loader.timeline);
    json_decref(loader.indexes);
    json_decref(loader.waiting);
    shared_files_free(&loader.shared);
    if (changes->count > 1)
        qsort(changes->items, changes->count, sizeof *changes->items, by_path);
    return result;
}

void undo_changes_free(struct undo_changes *changes)
{
    for_each_undo (change, changes)
        free(change->path);
    free(changes->items);
    *changes = (struct undo_changes){0};
}

/* Two files can have one size and one time, as those of a checkout do. */
static bool is_as_before(const struct undo_change *change, const struct identity *now)
{
    const struct identity *before = &change->before;
    if (!same_version(before, now))
        return false;
    if (!(S_ISREG(now->mode) || S_ISLNK(now->mode)) ||
        (now->inode == before->inode && now->changed == before->changed))
        return true;
    autoclose int holder = open_holder(change->path);
    autoclose int store = kept_copy_holder(&change->copy);
    int same =
        same_content(store, change->copy.name.text, holder, path_name(change->path), now->mode);
    return same < 0 ? now->inode == before->inode : same;
}

bool undo_change_matters(const struct undo_change *change)
{
    struct identity now = {0};
    if (change->has_after && !same_version(&change->before, &change->after))
        return true;
    if (identify_path(change->path, &now) < 0)
        return !change->has_after;
    return (!change->has_after || is_as_after(change, &now)) && !is_as_before(change, &now);
}

struct undo_change *undo_changes_find(const struct undo_changes *changes, const char *path)
{
    struct undo_change key = {.path = (char *)path};
    return changes->count ? bsearch(&key, changes->items, changes->count, sizeof key, by_path)
                          : NULL;
}

static bool is_as_left(const struct undo_change *change)
{
    const struct kept_run *last = change->last;
    if (change->has_after)
        return is_as_after(change, &change->now);
    return last && (last->has_ended || change->now.changed <= last->last_written + UNRECORDED_NS ||
                    kept_run_is_live(last));
}

static const struct undo_change *holder_of(const struct undo_changes *changes,
                                           const json_t *holders, const struct identity *file)
{
    const json_t *index = json_object_get(holders, file_key(file).text);
    return index ? &changes->items[json_integer_value(index)] : NULL;
}

/* A file that was only moved is where the run left it. */
static void find_contents(struct undo_changes *changes)
{
    autojson json_t *standing = json_object();
    for_each_undo (change, changes) {
        if (change->now.mode && is_as_left(change))
            (void)json_object_set_new(
                standing, file_key(change->has_after ? &change->after : &change->now).text,
                json_integer(change - changes->items));
    }
    for_each_undo (change, changes) {
        if (change->state != UNDO_DUE || change->copy.directory ||
            !(S_ISREG(change->before.mode) || S_ISLNK(change->before.mode)))
            continue;
        bool stayed = streq(file_key(&change->before).text,
                            file_key(change->has_after ? &change->after : &change->now).text);
        change->moved_to = stayed ? change : holder_of(changes, standing, &change->before);
        if (!change->moved_to)
            change->state = UNDO_LOST;
    }
}

static bool is_wanted(const char *path, const struct strv *paths, bool is_missing_directory)
{
    for_each_string (wanted, paths) {
        if (path_within(path, *wanted) || (is_missing_directory && path_within(*wanted, path)))
            return true;
    }
    return paths->count == 0;
}

/* Someone else may have put the file into a directory that the run made, and then removed. */
static void restore_holders(struct undo_changes *changes)
{
    for (size_t i = changes->count; i-- > 0;) {
        const struct undo_change *change = &changes->items[i];
        autofree char *above =
            change->state == UNDO_DUE && change->before.mode ? path_parent(change->path) : NULL;
        struct undo_change *holder = above ? undo_changes_find(changes, above) : NULL;
        if (holder && !holder->before.mode && !holder->now.mode) {
            holder->before.mode = S_IFDIR | S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH;
            holder->state = UNDO_DUE;
        }
    }
}

void undo_changes_judge(struct undo_changes *changes, const struct strv *paths)
{
    for_each_undo (change, changes) {
        /* The run has closed a directory above it, and nobody has been in there since. */
        if (identify_path(change->path, &change->now) < 0)
            change->now = change->has_after ? change->after : (struct identity){.mode = S_IFREG};
        change->wanted =
            is_wanted(change->path, paths, S_ISDIR(change->before.mode) && !change->now.mode);
        if (!change->wanted || is_as_before(change, &change->now) || S_ISSOCK(change->before.mode))
            continue;
        change->state = is_as_left(change)            ? UNDO_DUE
                        : undo_change_matters(change) ? UNDO_CHANGED_SINCE
                                                      : UNDO_NEEDLESS;
    }
    find_contents(changes);
    repositories_judge(changes);
    restore_holders(changes);
}
