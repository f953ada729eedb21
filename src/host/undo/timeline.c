#include "host/undo/timeline.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

enum {
    MOST_JOURNAL_BYTES = 1 << 30,
};

/* The last record may be cut short, and then its change was never made. */
static void advance(struct timeline_source *source)
{
    do {
        source->offset = source->journal.len - source->rest.left;
        if (!record_next(&source->rest, &source->record, sizeof source->record, &source->path))
            source->path = NULL;
    } while (source->path && source->record.time > source->until &&
             source->record.type != UNDO_KEPT);
}

static int add_source(struct timeline *timeline, struct timeline_source source, struct error *err)
{
    json_int_t version = json_integer_value(json_object_get(source.run->about, "version"));
    if (version > UNDO_VERSION) {
        error_set(err, 0, "run %s was recorded by a later bawn", source.run->id);
        return fail_with_fix(err, "undo it with that one");
    }
    autofree char *path = path_join(source.run->path, UNDO_JOURNAL);
    /* With no version, it was killed before its first change. */
    int result = version ? read_file(AT_FDCWD, path, MOST_JOURNAL_BYTES, &source.journal, err) : 0;
    source.rest = cursor_over(source.journal.data, source.journal.len);
    advance(&source);
    (void)array_add(timeline->sources, timeline->count, source);
    return result;
}

/* What a run comes from, if it is an undo, an undo of that, and so on. */
struct ancestry {
    const struct kept_run *root;
    uint64_t until; /* up to when this leaves the whole of the root undone, or 0 */
};

static struct ancestry ancestry_of(const struct kept_run *run, const struct kept_run *stop,
                                   const struct kept_runs *runs)
{
    struct ancestry found = {run, 0};
    bool is_whole = true;
    size_t depth = 0;
    for (const struct kept_run *above; found.root != stop && depth < runs->count &&
                                       (above = kept_runs_find(runs, found.root->undoes));
         found.root = above, depth++) {
        const json_t *undoes = json_object_get(found.root->about, "undoes");
        found.until = (uint64_t)json_integer_value(json_object_get(undoes, "until"));
        is_whole &= found.until != 0;
    }
    return (struct ancestry){found.root, is_whole && depth % 2 ? found.until : 0};
}

/* Sets, by index, up to when each root belongs to the timeline, which its latest undo decides.
 * Returns when the first of them began. */
static uint64_t choose_roots(const struct kept_run *run, const struct kept_runs *runs,
                             uint64_t *untils)
{
    autofree bool *decided = xcalloc(runs->count, sizeof *decided);
    uint64_t since = run->started;
    for (size_t i = 0; !run->undoes && i < runs->count && runs->items[i].started >= since; i++) {
        struct ancestry ancestry = ancestry_of(&runs->items[i], run, runs);
        size_t root = (size_t)(ancestry.root - runs->items);
        if (decided[root] || ancestry.root->undoes)
            continue;
        decided[root] = true;
        untils[root] = ancestry.until;
        if (ancestry.until && ancestry.root->started < since)
            since = ancestry.root->started;
    }
    untils[run - runs->items] = UINT64_MAX;
    return since;
}

int timeline_open(const struct kept_run *run, const struct kept_runs *runs,
                  struct timeline *timeline, struct error *err)
{
    *timeline = (struct timeline){.shared = json_object(), .unsettled = json_object()};
    if (!runs)
        return add_source(timeline, (struct timeline_source){run, UINT64_MAX, .is_own = true}, err);
    autofree uint64_t *untils = xcalloc(runs->count, sizeof *untils);
    timeline->since = choose_roots(run, runs, untils);
    for (size_t i = runs->count; i-- > 0;) {
        const struct kept_run *member = &runs->items[i];
        const struct kept_run *root = ancestry_of(member, run, runs).root;
        uint64_t until = untils[root - runs->items];
        struct timeline_source source = {member, member == root || !until ? until : UINT64_MAX,
                                         .is_own = root == run};
        if ((until || member->last_written >= timeline->since) &&
            add_source(timeline, source, err) < 0 && until)
            return -1;
    }
    return 0;
}

uint64_t timeline_bit(const struct timeline *timeline, const struct timeline_source *source)
{
    return UINT64_C(1) << (source - timeline->sources) % 64;
}

static void follow_shared_files(struct timeline *timeline, const struct timeline_source *source)
{
    const struct undo_record *record = &source->record;
    if (record->type != UNDO_SHARED && json_object_size(timeline->unsettled) == 0)
        return;
    autofree char *name = xasprintf("%s%s", source->run->id, source->path);
    if (record->type == UNDO_SHARED) {
        struct content_name inode = content_name(record->file.inode);
        uint64_t bound =
            source->until == UINT64_MAX ? source->run->last_written + UNRECORDED_NS : source->until;
        if (!json_object_get(timeline->shared, inode.text))
            (void)json_object_set_new(timeline->shared, inode.text, json_object());
        json_t *names = json_object_get(timeline->shared, inode.text);
        (void)json_object_set_new_nocheck(names, name, json_integer((json_int_t)bound));
        (void)json_array_append(json_list(timeline->unsettled, name), names);
    } else if (record->type == UNDO_AFTER) {
        for_each_json (names, json_object_get(timeline->unsettled, name)) {
            (void)json_object_del(names, name);
            (void)json_object_set_new(names, "", json_integer((json_int_t)record->time));
        }
        (void)json_object_del(timeline->unsettled, name);
    }
}

uint64_t timeline_file_settled(const struct timeline *timeline, uint64_t inode)
{
    json_t *names = json_object_get(timeline->shared, content_name(inode).text);
    json_int_t latest = 0;
    const char *name = NULL;
    const json_t *time = NULL;
    json_object_foreach (names, name, time) {
        if (json_integer_value(time) > latest)
            latest = json_integer_value(time);
    }
    return (uint64_t)latest;
}

const struct timeline_source *timeline_next(struct timeline *timeline)
{
    if (timeline->current)
        advance(timeline->current);
    timeline->current = NULL;
    timeline->unfinished = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        struct timeline_source *source = &timeline->sources[i];
        if (!source->path)
            continue;
        if (source->record.time <= source->until)
            timeline->unfinished |= timeline_bit(timeline, source);
        if (!timeline->current || source->record.time < timeline->current->record.time)
            timeline->current = source;
    }
    if (timeline->current)
        follow_shared_files(timeline, timeline->current);
    return timeline->current;
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++)
        buf_free(&timeline->sources[i].journal);
    free(timeline->sources);
    json_decref(timeline->shared);
    json_decref(timeline->unsettled);
}
