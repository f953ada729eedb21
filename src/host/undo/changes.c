#include "host/undo/changes.h"

#include "host/undo/repositories.h"
#include "host/undo/timeline.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"

#include <fcntl.h>

struct loader {
    struct undo_changes *changes;
    bool from_start;
    struct timeline timeline;
    json_t *indexes; /* by path */
    json_t *waiting; /* by file_key(), the indexes of the changes that have no copy yet */
};

/* `settled` is as `file_settled`, which is known only after the last record. */
static bool is_as_after(const struct undo_change *change, const struct identity *found,
                        uint64_t settled)
{
    return same_version(&change->after, found) ||
           (S_ISREG(found->mode) && found->inode == change->after.inode &&
            found->changed <= settled);
}

/* Whether someone outside the timeline has changed the path. It then goes back to their version. */
static bool was_interrupted(const struct loader *loader, const struct undo_change *change,
                            const struct identity *found)
{
    uint64_t settled = timeline_file_settled(&loader->timeline, change->after.inode);
    if ((change->unsettled & loader->timeline.unfinished) ||
        (loader->from_start && change->is_own) ||
        (ends_with(change->path, "/.git/index") && found->size == change->after.size))
        return false;
    return change->has_after ? !is_as_after(change, found, settled)
                             : !change->last && !loader->timeline.current->run->undoes;
}

static void begin_change(struct loader *loader, struct undo_change *change,
                         const struct undo_record *record)
{
    change->before = record->file;
    change->began = record->time;
    change->copy.directory = NULL;
    if (mode_has_content(record->file.mode))
        (void)json_array_append_new(json_list(loader->waiting, file_key(&record->file).text),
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
static void take_copy(struct loader *loader, const struct timeline_source *source)
{
    const struct identity *file = &source->record.file;
    struct file_key key = file_key(file);
    struct kept_copy copy = {source->run->path, content_name(source->offset)};
    const json_t *indexes = json_object_get(loader->waiting, key.text);
    bool is_final = loader->timeline.count == 1 || (indexes && is_intact(&copy, file));
    for_each_json (index, indexes) {
        struct undo_change *change = &loader->changes->items[json_integer_value(index)];
        if ((is_final || !change->copy.directory) &&
            streq(file_key(&change->before).text, key.text) &&
            (source->record.time <= source->until || file->modified == change->before.modified))
            change->copy = copy;
    }
    if (is_final)
        (void)json_object_del(loader->waiting, key.text);
}

/* `change` is NULL for a new path. Returns the path's change. */
static struct undo_change *take_before(struct loader *loader, struct undo_change *change,
                                       const struct timeline_source *source)
{
    struct undo_changes *changes = loader->changes;
    const struct undo_record *record = &source->record;
    if (!ends_with(source->path, "/.git") && !strstr(source->path, "/.git/index"))
        changes->latest = record->time;
    if (!change) {
        (void)json_object_set_new_nocheck(loader->indexes, source->path,
                                          json_integer((json_int_t)changes->count));
        change = array_add(changes->items, changes->count,
                           (struct undo_change){.path = xstrdup(source->path)});
        begin_change(loader, change, record);
        return change;
    }
    /* A creation is recorded a little after its time. */
    bool is_earlier =
        !record->file.mode && record->time < change->began && source->run != change->last;
    bool interrupts = was_interrupted(loader, change, &record->file);
    if (is_earlier || interrupts)
        begin_change(loader, change, record);
    change->was_interrupted |= interrupts;
    return change;
}

static void take_record(struct loader *loader, const struct timeline_source *source)
{
    const struct undo_record *record = &source->record;
    const json_t *index = json_object_get(loader->indexes, source->path);
    struct undo_change *change = index ? &loader->changes->items[json_integer_value(index)] : NULL;
    if (record->type == UNDO_KEPT)
        take_copy(loader, source);
    /* What another run's undo left because of a stranger's change is not this undo's to finish. */
    if (record->type == UNDO_LEFT && change && !source->is_own &&
        was_interrupted(loader, change, &record->file)) {
        begin_change(loader, change, record);
        change->after = record->file;
        change->has_after = true;
    }
    if (record->type == UNDO_BEFORE)
        change = take_before(loader, change, source);
    else if (record->type == UNDO_AFTER && change)
        change->after = record->file;
    else
        return;
    uint64_t bit = timeline_bit(&loader->timeline, source);
    change->has_after = record->type == UNDO_AFTER;
    change->unsettled = change->has_after ? change->unsettled & ~bit : change->unsettled | bit;
    change->last = source->until == UINT64_MAX ? source->run : NULL;
    change->is_own |= source->is_own;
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
        change->file_settled = timeline_file_settled(&loader.timeline, change->after.inode);
    timeline_free(&loader.timeline);
    json_decref(loader.indexes);
    json_decref(loader.waiting);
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
    if (!mode_has_content(now->mode) ||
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
    return (!change->has_after || is_as_after(change, &now, change->file_settled)) &&
           !is_as_before(change, &now);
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
        return is_as_after(change, &change->now, change->file_settled);
    return last && (last->has_ended || change->now.changed <= last->last_written + UNRECORDED_NS ||
                    kept_run_is_live(last));
}

static struct file_key last_key(const struct undo_change *change)
{
    return file_key(change->has_after ? &change->after : &change->now);
}

/* A file that was only moved is where the run left it. */
static void find_contents(struct undo_changes *changes)
{
    autojson json_t *standing = json_object();
    for_each_undo (change, changes) {
        if (change->now.mode && is_as_left(change))
            (void)json_object_set_new(standing, last_key(change).text,
                                      json_integer(change - changes->items));
    }
    for_each_undo (change, changes) {
        if (change->state != UNDO_DUE || change->copy.directory ||
            !mode_has_content(change->before.mode))
            continue;
        const json_t *index = json_object_get(standing, file_key(&change->before).text);
        if (streq(file_key(&change->before).text, last_key(change).text))
            change->moved_to = change;
        else if (index)
            change->moved_to = &changes->items[json_integer_value(index)];
        else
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
    undo_keep_repositories_whole(changes);
    restore_holders(changes);
}
