#include "host/undo/changes.h"

#include "host/undo/repositories.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/files.h"

#include <fcntl.h>

enum {
    MOST_JOURNAL_BYTES = 1 << 30,
};

/* A recorder that was killed may have missed a change that was under way. */
#define UNRECORDED_NS UINT64_C(2000000000)

static void take_record(struct undo_changes *changes, json_t *indexes, const uint64_t *numbers,
                        const char *path, uint64_t offset)
{
    struct identity file = identity_from_numbers(numbers + 2);
    const json_t *index = json_object_get(indexes, path);
    if (!index && numbers[0] != UNDO_BEFORE)
        return;
    if (!index || !changes->items) {
        (void)json_object_set_new_nocheck(indexes, path, json_integer((json_int_t)changes->count));
        changes->items = array_grow(changes->items, changes->count, sizeof *changes->items);
        changes->items[changes->count++] = (struct undo_change){
            xstrdup(path), file, .run = changes->run, .content = offset, .began = numbers[1]};
        return;
    }
    struct undo_change *change = &changes->items[json_integer_value(index)];
    if (numbers[0] == UNDO_AFTER) {
        change->after = file;
        change->settled = numbers[1];
    } else if (change->has_after && !same_version(&change->after, &file)) {
        struct undo_change *earlier = memcpy(xmalloc(sizeof *change), change, sizeof *change);
        *change = (struct undo_change){steal(earlier->path), file,
                                       .run = changes->run,  .content = offset,
                                       .began = numbers[1],  .earlier = earlier};
    }
    change->has_after = numbers[0] == UNDO_AFTER;
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct undo_change *)left)->path,
                  ((const struct undo_change *)right)->path);
}

int undo_changes_load(const struct kept_run *run, struct undo_changes *changes, struct error *err)
{
    json_int_t version = json_integer_value(json_object_get(run->about, "version"));
    if (version > UNDO_VERSION) {
        error_set(err, 0, "run %s was recorded by a later bawn", run->id);
        return fail_with_fix(err, "undo it with that one");
    }
    autofree char *path = path_join(run->path, UNDO_JOURNAL);
    autobuf struct buf journal = {0};
    autojson json_t *indexes = json_object();
    changes->run = run;
    if (version == 0)
        return 0; /* it was killed before its first change */
    if (read_file(AT_FDCWD, path, MOST_JOURNAL_BYTES, &journal, err) < 0)
        return -1;
    /* The last record may be cut short, and then its change was never made. */
    uint64_t numbers[UNDO_NUMBERS];
    const char *name = NULL;
    struct cursor rest = cursor_over(journal.data, journal.len);
    for (size_t at = 0; record_next(&rest, numbers, UNDO_NUMBERS, &name);
         at = journal.len - rest.left)
        take_record(changes, indexes, numbers, name, at);
    if (changes->count > 1)
        qsort(changes->items, changes->count, sizeof *changes->items, by_path);
    return 0;
}

void undo_changes_free(struct undo_changes *changes)
{
    for_each_undo (change, changes) {
        free(change->path);
        for (struct undo_change *part = change->earlier, *next; part; part = next) {
            next = part->earlier;
            free(part);
        }
    }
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
    autoclose int store = open(change->run->path, O_PATH | O_CLOEXEC);
    autoclose int holder = open_holder(change->path);
    int same = same_content(store, content_name(change->content).text, holder,
                            path_name(change->path), now->mode);
    return same < 0 ? now->inode == before->inode : same;
}

bool undo_change_matters(const struct undo_change *change)
{
    struct identity now = {0};
    if (change->has_after && !same_version(&change->before, &change->after))
        return true;
    if (identify_path(change->path, &now) < 0)
        return !change->has_after;
    return (!change->has_after || same_version(&change->after, &now)) &&
           !is_as_before(change, &now);
}

struct undo_change *undo_changes_find(const struct undo_changes *changes, const char *path)
{
    struct undo_change key = {.path = (char *)path};
    return changes->count ? bsearch(&key, changes->items, changes->count, sizeof key, by_path)
                          : NULL;
}

static bool is_as_left(const struct undo_changes *changes, const struct undo_change *change,
                       bool is_live)
{
    if (change->has_after)
        return same_version(&change->after, &change->now);
    return is_live || changes->run->has_ended ||
           change->now.changed <= changes->run->last_written + UNRECORDED_NS;
}

/* The path is as that part of the run left it, so that part is the one to take back. */
static void take_back_part(struct undo_change *change, const struct undo_change *part,
                           const struct identity *after)
{
    change->before = part->before;
    change->content = part->content;
    change->after = *after;
    change->has_after = true;
    change->state = is_as_before(change, &change->now) ? UNDO_NEEDLESS : UNDO_DUE;
}

static void look_at_earlier_parts(struct undo_change *change)
{
    for (const struct undo_change *part = change->earlier;
         part && change->state == UNDO_CHANGED_SINCE; part = part->earlier) {
        if (same_version(&part->after, &change->now))
            take_back_part(change, part, &part->after);
    }
}

/* If another run wrote a path before this one had recorded how it left it, the other has that. */
static void excuse_overlap(struct undo_change *change, const struct undo_change *twin)
{
    for (; twin; twin = twin->earlier) {
        for (const struct undo_change *part = change; part && change->state == UNDO_CHANGED_SINCE;
             part = part->earlier) {
            if (twin->began >= part->began && twin->began <= part->settled &&
                same_version(&twin->before, &change->now))
                take_back_part(change, part, &twin->before);
        }
    }
}

static void excuse_overlaps(struct undo_changes *changes, const struct kept_run *other)
{
    autoundo struct undo_changes others = {0};
    if (other == changes->run || other->started > changes->run->last_written + UNRECORDED_NS ||
        json_object_get(other->about, "undoes") ||
        undo_changes_load(other, &others, &(struct error){0}) < 0)
        return;
    for_each_undo (change, changes)
        excuse_overlap(change, undo_changes_find(&others, change->path));
}

bool undo_change_has_copy(const struct undo_change *change)
{
    autofree char *path = path_join(change->run->path, content_name(change->content).text);
    struct stat status;
    return lstat(path, &status) == 0;
}

static const struct undo_change *holder_of(const struct undo_changes *changes,
                                           const json_t *holders, const struct identity *file)
{
    const json_t *index = json_object_get(holders, file_key(file).text);
    return index ? &changes->items[json_integer_value(index)] : NULL;
}

/* The copy is made once, when the content is about to go, and is named after the first record. */
static void take_earlier_copy(struct undo_change *change)
{
    for (const struct undo_change *part = change->earlier; part && !undo_change_has_copy(change);
         part = part->earlier) {
        if (streq(file_key(&part->before).text, file_key(&change->before).text) &&
            undo_change_has_copy(part))
            change->content = part->content;
    }
}

/* A file with several names has one copy. One that was moved is where the run left it. */
static void find_contents(struct undo_changes *changes, bool is_live)
{
    autojson json_t *copied = json_object();
    autojson json_t *standing = json_object();
    for_each_undo (change, changes) {
        json_int_t index = change - changes->items;
        take_earlier_copy(change);
        if (change->before.mode && undo_change_has_copy(change))
            (void)json_object_set_new(copied, file_key(&change->before).text, json_integer(index));
        if (change->now.mode && is_as_left(changes, change, is_live))
            (void)json_object_set_new(
                standing, file_key(change->has_after ? &change->after : &change->now).text,
                json_integer(index));
    }
    for_each_undo (change, changes) {
        if (change->state == UNDO_CHANGED_SINCE && S_ISREG(change->now.mode) &&
            change->now.inode == change->after.inode &&
            holder_of(changes, standing, &change->now) &&
            holder_of(changes, standing, &change->now) != change)
            change->state = UNDO_DUE; /* the run wrote it under another name */
        if (change->state != UNDO_DUE || undo_change_has_copy(change) ||
            !(S_ISREG(change->before.mode) || S_ISLNK(change->before.mode)))
            continue;
        const struct undo_change *twin = holder_of(changes, copied, &change->before);
        bool stayed = streq(file_key(&change->before).text,
                            file_key(change->has_after ? &change->after : &change->now).text);
        if (twin)
            change->content = twin->content;
        else if (!(change->moved_to =
                       stayed ? change : holder_of(changes, standing, &change->before)))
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

void undo_changes_judge(struct undo_changes *changes, const struct strv *paths,
                        const struct kept_runs *runs)
{
    bool is_live = kept_run_is_live(changes->run);
    bool conflicts = false;
    for_each_undo (change, changes) {
        /* The run has closed a directory above it, and nobody has been in there since. */
        if (identify_path(change->path, &change->now) < 0)
            change->now = change->has_after ? change->after : (struct identity){.mode = S_IFREG};
        change->wanted =
            is_wanted(change->path, paths, S_ISDIR(change->before.mode) && !change->now.mode);
        if (change->wanted && !is_as_before(change, &change->now) && !S_ISSOCK(change->before.mode))
            change->state = is_as_left(changes, change, is_live) ? UNDO_DUE : UNDO_CHANGED_SINCE;
        look_at_earlier_parts(change);
        conflicts |= change->state == UNDO_CHANGED_SINCE;
    }
    for (size_t i = 0; conflicts && i < runs->count; i++)
        excuse_overlaps(changes, &runs->items[i]);
    for_each_undo (change, changes) {
        if (change->state == UNDO_CHANGED_SINCE && !undo_change_matters(change))
            change->state = UNDO_NEEDLESS;
    }
    find_contents(changes, is_live);
    repositories_judge(changes);
}
