#include "host/stage/moves.h"

#include "host/stage/renames.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

#include <sys/xattr.h>

enum {
    MOST_COMPARED_BYTES = 16 << 20,
};

/* Groups are joined as in a union-find: a group's number is GROUP_FIRST plus the index of a change,
 * and that change's own mark leads to the group that has absorbed it. */
static size_t group_of(struct move_mark *marks, size_t index)
{
    if (!marks[index].ties.group)
        marks[index].ties.group = index + GROUP_FIRST;
    while (marks[index].ties.group != index + GROUP_FIRST) {
        size_t next = marks[index].ties.group - GROUP_FIRST;
        marks[index].ties.group = marks[next].ties.group;
        index = next;
    }
    return index + GROUP_FIRST;
}

static void join(struct move_mark *marks, size_t left, size_t right)
{
    size_t group = group_of(marks, left);
    marks[group_of(marks, right) - GROUP_FIRST].ties.group = group;
}

static void tie_files(struct changes *changes, const struct pairs *files, struct move_mark *marks)
{
    for (const struct pair *pair = files->items; pair < files->items + files->count; pair++) {
        struct change *target = &changes->items[pair->target];
        join(marks, pair->source, pair->target);
        marks[pair->target].source = &changes->items[pair->source];
        marks[pair->target].intact = pair->intact;
        /* The scan cannot tell a renamed file from one whose real file the user has removed. */
        if (!target->real.mode && !target->original.identity.mode)
            target->conflict = false;
    }
}

/* For a directory that has to be moved file by file. */
static void tie_trees(const struct changes *changes, const struct pair *pair,
                      struct move_mark *marks)
{
    const size_t tops[] = {pair->source, pair->target};
    marks[pair->target].source = &changes->items[pair->source];
    for (size_t side = 0; side < ARRAY_LEN(tops); side++)
        for (size_t i = tops[side]; i < changes->items[tops[side]].end; i++)
            join(marks, pair->source, i);
}

static void tie_renames(const struct changes *changes, struct move_mark *marks)
{
    autojson json_t *tops = json_object();
    for_each_change (change, changes) {
        if (!change->renamed)
            continue;
        const char *source = change->real_path ? change->real_path : change->path;
        const json_t *other = json_object_get(tops, source);
        size_t index = (size_t)(change - changes->items);
        if (other)
            join(marks, index, (size_t)json_integer_value(other));
        else
            (void)json_object_set_new_nocheck(tops, source, json_integer((json_int_t)index));
    }
}

static void read_lines(int directory, const char *path, struct strv *lines)
{
    autobuf struct buf content = {0};
    if (read_content(directory, path, S_IFREG, MOST_COMPARED_BYTES, &content) == 0)
        strv_split(lines, buf_text(&content), "\n");
}

static bool is_file_to_write(const struct change *change)
{
    return change->kind != CHANGE_NONE && S_ISREG(change->staged.mode) && !change->in_repository;
}

/* The overlay marks each file that it has copied from the real directory, wherever it goes. */
static bool came_from_elsewhere(const struct changes *changes, const struct change *change)
{
    if (change->original.identity.mode && !change->original.changed)
        return false;
    autoclose int fd = open_regular(changes->trees[change->tree].upper, change->relative);
    return fd >= 0 && fgetxattr(fd, ORIGIN_ATTRIBUTE, NULL, 0) >= 0;
}

static void add_lines(json_t *set, int directory, const char *path)
{
    autostrv struct strv lines = {0};
    read_lines(directory, path, &lines);
    for_each_string (line, &lines)
        (void)json_object_set_new_nocheck(set, *line, json_true());
}

/* An editor saves to a new file, which has no mark. As git does, this goes by half of its lines. */
static bool is_made_of(const json_t *set, int directory, const char *path)
{
    autostrv struct strv lines = {0};
    size_t shared = 0;
    if (json_object_size(set) > 0 && !protected_in_dependency(path))
        read_lines(directory, path, &lines);
    for_each_string (line, &lines)
        shared += json_object_get(set, *line) != NULL;
    return shared > 0 && 2 * shared >= lines.count;
}

static void tie_the_rest(const struct changes *changes, struct move_mark *marks)
{
    bool deletes = false;
    autojson json_t *deleted = json_object();
    for (size_t i = 0; i < changes->count; i++)
        if (marks[i].ties.group)
            marks[i].ties.group = group_of(marks, i);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        for (size_t below = i + 1; change->renamed && below < change->end; below++)
            marks[below].ties.needs = marks[i].ties.group;
        if (change->kind == CHANGE_DELETE && !change->in_repository && !marks[i].ties.group &&
            !marks[i].ties.needs) {
            marks[i].ties.needs = GROUP_UNTRACED;
            deletes = true;
            if (S_ISREG(change->real.mode) && !protected_in_dependency(change->relative))
                add_lines(deleted, changes->trees[change->tree].real, change_real_relative(change));
        }
    }
    for (size_t i = 0; deletes && i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        marks[i].ties.untraced =
            !marks[i].source && is_file_to_write(change) &&
            (change->conflict || came_from_elsewhere(changes, change) ||
             is_made_of(deleted, changes->trees[change->tree].upper, change->relative));
    }
}

struct move_mark *moves_mark(struct changes *changes)
{
    struct pairs files = {0};
    struct pairs directories = {0};
    pairs_find(changes, &files);
    renames_find(changes, &files, &directories);
    if (renames_restate(changes, &directories)) {
        free(steal(files.items));
        free(steal(directories.items));
        files.count = directories.count = 0;
        pairs_find(changes, &files);
        renames_find(changes, &files, &directories);
    }
    struct move_mark *marks = xcalloc(changes->count + 1, sizeof *marks);
    tie_files(changes, &files, marks);
    for (size_t i = 0; i < directories.count; i++)
        tie_trees(changes, &directories.items[i], marks);
    tie_renames(changes, marks);
    tie_the_rest(changes, marks);
    free(files.items);
    free(directories.items);
    return marks;
}

static void add_edited_sources(const struct changes *changes, const struct move_mark *marks,
                               const struct strv *paths, struct strv *sources)
{
    autojson json_t *discarded = json_object();
    for_each_change (change, changes) {
        if (is_file_to_write(change) && !marks[change - changes->items].source &&
            change_is_within(change, paths))
            add_lines(discarded, changes->trees[change->tree].upper, change->relative);
    }
    for_each_change (change, changes) {
        if (marks[change - changes->items].ties.needs == GROUP_UNTRACED &&
            is_made_of(discarded, changes->trees[change->tree].real, change_real_relative(change)))
            strv_add(sources, change->path);
    }
}

void moves_add_sources(struct changes *changes, struct strv *paths)
{
    autofree struct move_mark *marks = moves_mark(changes);
    autojson json_t *reused = json_object();
    autostrv struct strv sources = {0};
    for_each_change (change, changes)
        if (change->renamed && !change->real_path && change->staged.mode)
            (void)json_object_set_new_nocheck(reused, change->path, json_true());
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const struct change *source = marks[i].source;
        if (change->renamed && change->real_path && json_object_get(reused, change->real_path)) {
            i = change->end - 1;
            continue;
        }
        if (!change_is_within(change, paths))
            continue;
        if (source && source->kind == CHANGE_DELETE)
            strv_add(&sources, source->real_path ? source->real_path : source->path);
        if (change->real_path)
            strv_add(&sources, change->real_path);
    }
    add_edited_sources(changes, marks, paths, &sources);
    /* Sorted, so that a directory comes just before what it holds, and stands for it. */
    strv_sort_unique(&sources);
    const char *last = NULL;
    for_each_string (source, &sources) {
        if (last && path_within(*source, last))
            continue;
        last = *source;
        strv_add(paths, last);
    }
}
