#include "host/stage/scan.h"

#include "host/stage/record.h"
#include "host/stage/repository.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/move_directory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/xattr.h>

/* Two descriptors stay open for each level. */
enum {
    MOST_DEPTH = 200
};

struct baseline_entry {
    const char *path;
    struct original original;
};

_Static_assert(sizeof(struct original) == 8 * sizeof(uint64_t), "it is a stored format");

struct scan {
    struct changes *changes;
    bool compare; /* false when only the baseline is wanted */
    /* The start of the run that has not been entered yet, in ns. Without one it is 0, and so any
     * file without a record counts as changed. */
    uint64_t since;
    struct buf records;              /* the baseline as it is stored */
    struct baseline_entry *baseline; /* sorted by path; points into the records */
    size_t baseline_count;
};

/* One directory, on both sides. */
struct level {
    const struct tree_ends *tree;
    const char *path;
    int upper; /* -1 where the layer has no directory */
    int real;  /* likewise */
    int depth;
    bool hidden;    /* the layer hides the real directory's entries */
    bool closed;    /* as in struct original, from an earlier run */
    bool moved;     /* the user moved it here during the run, which leaves its files' times alone */
    bool keeps;     /* it holds git objects, which are never deleted */
    size_t git_len; /* these two as in struct change, for its entries */
    bool in_repository;
};

/* A file or directory that was copied up has this mark, so if the real one is gone the user removed
 * it. A file renamed inside has the mark too, hence the look at the real directory's time. */
static bool was_removed(const struct scan *scan, const struct level *level, const char *name)
{
    struct identity parent;
    if (identify(level->real, ".", &parent) < 0 || parent.changed <= scan->since)
        return false;
    autoclose int fd = open_below(level->upper, name, O_RDONLY);
    return fd >= 0 && fgetxattr(fd, ORIGIN_ATTRIBUTE, NULL, 0) >= 0;
}

static struct original first_sight(const struct scan *scan, const struct level *level,
                                   const struct change *change)
{
    const struct identity *real = &change->real;
    const char *name = path_name(change->path);
    struct original original = {.identity = *real};
    if (real->mode == 0)
        original.changed = change->staged.mode && was_removed(scan, level, name);
    else if (!S_ISDIR(real->mode))
        original.changed = level->moved || real->changed > scan->since;
    if (!change->in_layer || original.changed)
        return original;
    original.digest = digest_file(level->real, name, real);
    /* The digest must not be of a version that the user has saved just now. */
    struct identity again;
    original.changed = original.digest &&
                       (identify(level->real, name, &again) < 0 || again.changed != real->changed);
    return original;
}

static bool matches_original(const struct change *change, int directory,
                             const struct identity *file)
{
    const struct original *original = &change->original;
    if (original->changed || plain_mode(file->mode) != plain_mode(original->identity.mode))
        return false;
    if (file->mode == 0 || S_ISDIR(file->mode))
        return true;
    bool same = file == &change->real && same_identity(file, &original->identity);
    if (!original->digest || (same && file->changed == original->identity.changed))
        return same;
    return digest_file(directory, path_name(change->path), file) == original->digest;
}

static bool differs(const struct level *level, struct change *change)
{
    const struct identity *real = &change->real;
    const struct identity *staged = &change->staged;
    if (S_ISDIR(real->mode) && S_ISDIR(staged->mode))
        return S_ISDIR(change->original.identity.mode) &&
               plain_mode(real->mode) != plain_mode(staged->mode) &&
               !matches_original(change, level->upper, staged);
    if (staged->mode == 0 || S_ISDIR(staged->mode))
        return real->mode != staged->mode;
    if (plain_mode(real->mode) == plain_mode(staged->mode) && real->size == staged->size) {
        const char *name = path_name(change->path);
        int same = same_content(level->upper, name, level->real, name, real->mode);
        if (same < 0)
            change->error = errno;
        if (same > 0)
            return false;
    }
    /* A file that was only touched inside must not undo what the user has done since. */
    return !matches_original(change, level->upper, staged);
}

static void classify(const struct level *level, struct change *change)
{
    /* An object's name says what it holds, and the user's gc may have pruned one that the stage
     * needs. A pack that was only touched has left its index behind. */
    bool is_object = level->keeps &&
                     !starts_with(change->path + change->git_len, "/objects/info") &&
                     !starts_with(path_name(change->path), "multi-pack-index");
    if (is_object && change->staged.mode && !change->real.mode &&
        !(change->original.identity.mode && ends_with(change->path, ".pack")))
        change->kind = CHANGE_ADD;
    if (is_object || (level->keeps && change->staged.mode == 0) || !differs(level, change))
        return;
    change->kind = change->real.mode == 0     ? CHANGE_ADD
                   : change->staged.mode == 0 ? CHANGE_DELETE
                                              : CHANGE_MODIFY;
    change->conflict = !matches_original(change, level->real, &change->real);
}

static bool is_opaque(int directory)
{
    char value = 0;
    return fgetxattr(directory, OPAQUE_ATTRIBUTE, &value, 1) == 1 && value == 'y';
}

/* `git gc` inside drops the objects that the stage's refs do not reach, and the user's refs may
 * have come to need them. A later gc outside can tell. */
static bool keeps_objects(const struct level *level, const struct change *change)
{
    const char *name = path_name(change->path);
    if (level->keeps)
        return change->kind != CHANGE_MODIFY && !streq(name, "info");
    return change->in_repository && S_ISDIR(change->staged.mode) &&
           streq(change->path + change->git_len, "/objects");
}

static bool has_git_shape(int directory)
{
    struct identity head;
    struct identity objects;
    return identify(directory, "HEAD", &head) == 0 && S_ISREG(head.mode) &&
           identify(directory, "objects", &objects) == 0 && S_ISDIR(objects.mode);
}

/* Only where git itself puts them: a command could give any directory that shape, and the review
 * folds a git directory's files. A submodule's has any name beneath "modules". */
static void note_git_directory(struct level *level)
{
    bool among_modules = level->git_len && starts_with(level->path + level->git_len, "/modules/");
    if (!streq(path_name(level->path), ".git") &&
        !((among_modules || level->depth == 0) && has_git_shape(level->real)) &&
        !(among_modules && has_git_shape(level->upper)))
        return;
    level->git_len = strlen(level->path);
    level->in_repository = !level->hidden && has_git_shape(level->real);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct baseline_entry *)left)->path,
                  ((const struct baseline_entry *)right)->path);
}

static const struct baseline_entry *find_in_baseline(const struct scan *scan, const char *path)
{
    const struct baseline_entry key = {.path = path};
    return scan->baseline ? bsearch(&key, scan->baseline, scan->baseline_count, sizeof key, by_path)
                          : NULL;
}

static int walk(const struct scan *scan, const struct level *level);

/* Returns -1 with errno set if the directory cannot be read. */
static int descend(const struct scan *scan, const struct level *level, size_t index, bool closed)
{
    struct change *change = &scan->changes->items[index];
    const char *name = path_name(change->path);
    bool in_upper = S_ISDIR(change->staged.mode);
    bool in_real = S_ISDIR(change->real.mode);
    if (!in_real && (!in_upper || (!scan->compare && !S_ISDIR(change->original.identity.mode))))
        return 0;
    errno = ENAMETOOLONG;
    if (level->depth == MOST_DEPTH)
        return -1;
    autoclose int upper = in_upper ? open_below(level->upper, name, O_RDONLY | O_DIRECTORY) : -1;
    autoclose int real = in_real ? open_below(level->real, name, O_PATH | O_DIRECTORY) : -1;
    if ((in_upper && upper < 0) || (in_real && real < 0))
        return -1;
    change->hides_below = level->hidden || !in_upper || is_opaque(upper);
    change->original.closed |= change->hides_below;
    bool moved = in_real && change->real.changed > scan->since &&
                 change->real.changed != change->real.modified;
    struct level below = *level;
    below.path = change->path;
    below.upper = upper;
    below.real = real;
    below.depth++;
    below.hidden = change->hides_below;
    below.closed = closed;
    below.moved |= moved;
    below.keeps = keeps_objects(level, change);
    note_git_directory(&below);
    return walk(scan, &below);
}

static void visit(const struct scan *scan, const struct level *level, const char *name)
{
    struct changes *changes = scan->changes;
    size_t index = changes->count;
    struct change *change =
        array_add(changes->items, changes->count, (struct change){.tree = level->tree});
    change->path = path_join(level->path, name);
    change->relative = change->path + strlen(level->tree->path) + 1;
    change->git_len = level->git_len;
    change->in_repository = level->in_repository;
    if (identify(level->upper, name, &change->staged) < 0 ||
        identify(level->real, name, &change->real) < 0)
        change->error = errno;
    else if (strlen(change->path) >= PATH_MAX)
        change->error = ENAMETOOLONG;
    change->in_layer = change->staged.mode != 0;
    bool same_special = (S_ISFIFO(change->staged.mode) || S_ISSOCK(change->staged.mode)) &&
                        (change->staged.mode & S_IFMT) == (change->real.mode & S_IFMT);
    bool is_carried = mode_has_content(change->staged.mode) || S_ISDIR(change->staged.mode);
    if (!is_carried || (starts_with(name, MOVE_PREFIX) && !change->real.mode))
        change->staged = (struct identity){0};

    const struct baseline_entry *known = find_in_baseline(scan, change->path);
    if (known)
        change->original = known->original;
    else if (!level->closed)
        change->original = first_sight(scan, level, change);
    bool closed = known ? change->original.closed : level->closed;
    change->original.closed = closed || !S_ISDIR(change->original.identity.mode);
    if (scan->compare && !change->error && !same_special)
        classify(level, change);

    int error = change->error;
    if (!error && descend(scan, level, index, closed) < 0)
        error = errno;
    change = &changes->items[index];
    change->end = changes->count;
    change->error = error;
    if (error) {
        /* What cannot be seen now must not pass for untouched later. */
        change->original.closed = true;
        if (change->kind == CHANGE_NONE)
            change->kind = CHANGE_MODIFY;
    }
}

static int walk(const struct scan *scan, const struct level *level)
{
    autostrv struct strv names = {0};
    if ((level->upper >= 0 && list_names(level->upper, ".", &names) < 0) ||
        (level->real >= 0 && level->hidden && list_names(level->real, ".", &names) < 0))
        return -1;
    for_each_string (name, &names)
        visit(scan, level, *name);
    return 0;
}

static int scan_tree(const struct store *store, const struct scan *scan, struct error *err)
{
    size_t number = scan->changes->tree_count++;
    struct tree_ends *tree = &scan->changes->trees[number];
    *tree = (struct tree_ends){store->trees.items[number], number,
                               store_open_upper(store, number, err), -1};
    autostrv struct strv names = {0};
    if (tree->upper < 0)
        return -1;
    if (list_names(tree->upper, ".", &names) < 0)
        return fail_errno(err, "cannot read the stage in %s", store->path);
    if (names.count == 0)
        return 0;
    tree->real = store_open_real(store, number, err);
    if (tree->real < 0)
        return -1;
    struct level top = {tree, tree->path, tree->upper, .real = tree->real};
    note_git_directory(&top);
    for_each_string (name, &names)
        visit(scan, &top, *name);
    return 0;
}

/* The time is the text of a link, which appears whole and needs no sync. */
int scan_begin_run(const struct store *store, struct error *err)
{
    autofree char *text = xasprintf("%ju", (uintmax_t)wall_clock_ns());
    if (symlinkat(text, store->directory, STORE_RUNNING) < 0 && errno != EEXIST)
        return fail_errno(err, "cannot write to the stage in %s", store->path);
    return 0;
}

static int load_baseline(const struct store *store, struct scan *scan, struct error *err)
{
    autobuf struct buf since = {0};
    if (read_content(store->directory, STORE_RUNNING, S_IFLNK, PATH_MAX, &since) == 0 &&
        !parse_uint(buf_text(&since), UINT64_MAX, &scan->since))
        return store_damaged(store, STORE_RUNNING, err);
    if (store_read(store, STORE_BASELINE, &scan->records, err) < 0)
        return -1;
    for (struct cursor rest = cursor_over(scan->records.data, scan->records.len); rest.left > 0;) {
        struct baseline_entry entry;
        if (!record_next(&rest, &entry.original, sizeof entry.original, &entry.path))
            return store_damaged(store, STORE_BASELINE, err);
        (void)array_add(scan->baseline, scan->baseline_count, entry);
    }
    if (scan->baseline)
        qsort(scan->baseline, scan->baseline_count, sizeof *scan->baseline, by_path);
    return 0;
}

static int scan_trees(const struct store *store, bool compare, struct changes *changes,
                      struct error *err)
{
    struct scan scan = {changes, .compare = compare};
    changes->trees = xcalloc(store->trees.count, sizeof *changes->trees);
    int result = load_baseline(store, &scan, err);
    while (result == 0 && changes->tree_count < store->trees.count)
        result = scan_tree(store, &scan, err);
    free(scan.baseline);
    buf_free(&scan.records);
    return result;
}

int scan_changes(const struct store *store, struct changes *changes, struct error *err)
{
    if (scan_trees(store, true, changes, err) < 0)
        return -1;
    repositories_mark(store, changes);
    return 0;
}

int changes_save_baseline(const struct store *store, const struct changes *changes,
                          struct error *err)
{
    autobuf struct buf records = {0};
    autobuf struct buf stored = {0};
    for_each_change (change, changes)
        record_add(&records, &change->original, sizeof change->original, change->path);
    if (store_read(store, STORE_BASELINE, &stored, err) < 0 ||
        (!same_bytes(&stored, &records) &&
         store_write(store, STORE_BASELINE, records.data, records.len, err) < 0))
        return -1;
    return store_unlink(store, STORE_RUNNING, err);
}

int scan_record(const struct store *store, struct error *err)
{
    autochanges struct changes changes = {0};
    if (scan_trees(store, false, &changes, err) < 0 ||
        changes_save_baseline(store, &changes, err) < 0)
        return -1;
    return changes.count > 0;
}

int changes_require_paths(const struct changes *changes, const struct strv *paths,
                          struct error *err)
{
    for_each_string (path, paths) {
        bool found = false;
        for_each_change (change, changes)
            found = found || (change->kind != CHANGE_NONE && path_within(change->path, *path));
        if (!found) {
            error_set(err, 0, "the stage has no change at %s", *path);
            return fail_with_fix(err, "`bawn stage diff --stat` lists the changes");
        }
    }
    return 0;
}

const char *change_real_path(const struct change *change)
{
    return change->real_path ? change->real_path : change->path;
}

const char *change_real_relative(const struct change *change)
{
    return change_real_path(change) + (change->relative - change->path);
}

bool change_is_shown(const struct changes *changes, const struct change *change)
{
    if (change->kind == CHANGE_NONE)
        return false;
    bool whole_directory =
        change->kind != CHANGE_MODIFY && S_ISDIR(change->real.mode | change->staged.mode);
    return change->error || !whole_directory || changes->items + change->end == change + 1;
}

void changes_free(struct changes *changes)
{
    for_each_change (change, changes) {
        free(change->path);
        free(change->real_path);
    }
    for (size_t i = 0; i < changes->tree_count; i++) {
        close_fd(&changes->trees[i].upper);
        close_fd(&changes->trees[i].real);
    }
    free(changes->items);
    free(changes->trees);
    *changes = (struct changes){0};
}
