#include "host/stage/moves.h"

#include "host/stage/pairs.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

#include <sys/xattr.h>

enum {
    MOST_COMPARED_BYTES = 16 << 20,
};

/* Groups are joined as in a union-find: a group's number is GROUP_FIRST plus the index of a change,
 * and that change's own group is the one that has absorbed it. */
static size_t group_of(struct change *items, size_t index)
{
    if (!items[index].ties.group)
        items[index].ties.group = index + GROUP_FIRST;
    while (items[index].ties.group != index + GROUP_FIRST) {
        size_t next = items[index].ties.group - GROUP_FIRST;
        items[index].ties.group = items[next].ties.group;
        index = next;
    }
    return index + GROUP_FIRST;
}

static void join(struct change *items, size_t left, size_t right)
{
    size_t group = group_of(items, left);
    items[group_of(items, right) - GROUP_FIRST].ties.group = group;
}

static void tie_file(struct change *items, const struct pair *pair)
{
    struct change *target = &items[pair->target];
    join(items, pair->source, pair->target);
    target->source = &items[pair->source];
    target->intact = pair->intact;
    /* The scan cannot tell a renamed file from one whose real file the user has removed. */
    if (!target->real.mode && !target->original.identity.mode)
        target->conflict = false;
}

/* For a directory that has to be moved file by file. */
static void tie_tree(struct change *items, const struct pair *pair)
{
    const size_t tops[] = {pair->source, pair->target};
    items[pair->target].source = &items[pair->source];
    for_each_in (top, tops)
        for (size_t i = *top; i < items[*top].end; i++)
            join(items, pair->source, i);
}

static void tie_renames(const struct changes *changes)
{
    autojson json_t *tops = json_object();
    for (size_t i = 0; i < changes->count; i++) {
        if (!changes->items[i].renamed)
            continue;
        const char *source = change_real_path(&changes->items[i]);
        const json_t *other = json_object_get(tops, source);
        if (other)
            join(changes->items, i, (size_t)json_integer_value(other));
        else
            (void)json_object_set_new_nocheck(tops, source, json_integer((json_int_t)i));
    }
}

static void read_lines(int directory, const char *path, struct strv *lines)
{
    autobuf struct buf content = {0};
    if (read_content(directory, path, S_IFREG, MOST_COMPARED_BYTES, &content) == 0)
        strv_split(lines, buf_text(&content), "\n");
}

/* The staged `gitdir` of a linked work tree names the .git file that is of no use without it. */
static void tie_pointer(const struct changes *changes, size_t gitdir)
{
    autostrv struct strv named = {0};
    read_lines(changes->items[gitdir].tree->upper, changes->items[gitdir].relative, &named);
    for (size_t i = 0; named.count > 0 && i < changes->count; i++) {
        if (streq(changes->items[i].path, named.items[0]))
            join(changes->items, gitdir, i);
    }
}

/* What a repository has of a linked work tree goes whole, and comes with its .git file. */
static void tie_work_trees(const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *name =
            change->git_len ? path_below(change->path + change->git_len, "/worktrees") : NULL;
        if (!name || !*name)
            continue;
        const char *below = strchrnul(name, '/');
        if (streq(below, "/gitdir") && change->staged.mode)
            tie_pointer(changes, i);
        for (size_t part = i; !*below && !change->staged.mode && part < change->end; part++)
            join(changes->items, i, part);
    }
}

static bool is_file_to_write(const struct change *change)
{
    return change->kind != CHANGE_NONE && S_ISREG(change->staged.mode) && !change->in_repository;
}

/* The overlay marks each file that it has copied from the real directory, wherever it goes. */
static bool came_from_elsewhere(const struct change *change)
{
    if (change->original.identity.mode && !change->original.changed)
        return false;
    autoclose int fd = open_regular(change->tree->upper, change->relative);
    return fd >= 0 && fgetxattr(fd, ORIGIN_ATTRIBUTE, NULL, 0) >= 0;
}

static void add_lines(json_t *set, int directory, const char *path)
{
    autostrv struct strv lines = {0};
    read_lines(directory, path, &lines);
    for_each_string (line, &lines)
        (void)set_add(set, *line);
}

/* An editor saves to a new file, which has no mark. As git does, this goes by half of its lines. */
static bool is_made_of(const json_t *set, int directory, const char *path)
{
    autostrv struct strv lines = {0};
    size_t shared = 0;
    if (json_object_size(set) > 0 && !protected_in_dependency(path))
        read_lines(directory, path, &lines);
    for_each_string (line, &lines)
        shared += set_has(set, *line);
    return shared > 0 && 2 * shared >= lines.count;
}

static void tie_the_rest(const struct changes *changes)
{
    bool deletes = false;
    autojson json_t *deleted = json_object();
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        if (change->ties.group)
            change->ties.group = group_of(changes->items, i);
        for (size_t below = i + 1; change->renamed && below < change->end; below++)
            changes->items[below].ties.needs = change->ties.group;
        if (change->kind == CHANGE_DELETE && !change->in_repository && !change->ties.group &&
            !change->ties.needs) {
            change->ties.needs = GROUP_UNTRACED;
            deletes = true;
            if (S_ISREG(change->real.mode) && !protected_in_dependency(change->relative))
                add_lines(deleted, change->tree->real, change_real_relative(change));
        }
    }
    for_each_change (change, changes)
        change->ties.untraced = deletes && !change->source && is_file_to_write(change) &&
                                (change->conflict || came_from_elsewhere(change) ||
                                 is_made_of(deleted, change->tree->upper, change->relative));
}

void moves_mark(struct changes *changes)
{
    struct pairs files = {0};
    struct pairs directories = {0};
    pairs_find(changes, &files);
    renames_find(changes, &files, &directories);
    if (directories.count > 0) {
        renames_restate(changes, &directories);
        pairs_find(changes, &files);
        renames_find(changes, &files, &directories);
    }
    for (size_t i = 0; i < files.count; i++)
        tie_file(changes->items, &files.items[i]);
    for (size_t i = 0; i < directories.count; i++)
        tie_tree(changes->items, &directories.items[i]);
    tie_renames(changes);
    tie_work_trees(changes);
    tie_the_rest(changes);
    free(files.items);
    free(directories.items);
}

static void add_edited_sources(const struct changes *changes, const struct strv *paths,
                               struct strv *sources)
{
    autojson json_t *discarded = json_object();
    for_each_change (change, changes) {
        if (is_file_to_write(change) && !change->source && path_is_selected(change->path, paths))
            add_lines(discarded, change->tree->upper, change->relative);
    }
    for_each_change (change, changes) {
        if (change->ties.needs == GROUP_UNTRACED &&
            is_made_of(discarded, change->tree->real, change_real_relative(change)))
            strv_add(sources, change->path);
    }
}

void moves_add_sources(struct changes *changes, struct strv *paths)
{
    autojson json_t *reused = json_object();
    autostrv struct strv sources = {0};
    moves_mark(changes);
    for_each_change (change, changes)
        if (change->renamed && !change->real_path && change->staged.mode)
            (void)set_add(reused, change->path);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (change->renamed && change->real_path && set_has(reused, change->real_path)) {
            i = change->end - 1;
            continue;
        }
        if (!path_is_selected(change->path, paths))
            continue;
        if (change->source && change->source->kind == CHANGE_DELETE)
            strv_add(&sources, change_real_path(change->source));
        if (change->real_path)
            strv_add(&sources, change->real_path);
    }
    add_edited_sources(changes, paths, &sources);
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
