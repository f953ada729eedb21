#include "host/undo/store.h"

#include "host/settings/dirs.h"
#include "lib/base/copy.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

enum {
    MOST_SMALL_BYTES = 1 << 16,
    PRUNE_EVERY_S = 3600,
};

char *undo_store_path(const char *workspace)
{
    autofree char *root = settings_undo_path();
    autofree char *id = settings_workspace_id(workspace);
    return path_join(root, id);
}

static json_t *read_json(const char *directory, const char *name)
{
    autofree char *path = path_join(directory, name);
    autobuf struct buf text = {0};
    return read_regular(path, MOST_SMALL_BYTES, &text)
               ? json_loadb(buf_text(&text), text.len, JSON_DECODE_ANY, NULL)
               : NULL;
}

static void add_runs(const char *directory, struct kept_runs *runs)
{
    for_each_entry (entry, listing, directory) {
        struct kept_run run = {.path = path_join(directory, entry->d_name)};
        autojson json_t *bytes = read_json(run.path, UNDO_ENDED);
        run.id = path_name(run.path);
        run.about = read_json(run.path, "about");
        run.undoes = json_text(json_object_get(run.about, "undoes"), "run");
        run.started = (uint64_t)json_integer_value(json_object_get(run.about, "started"));
        autofree char *journal = path_join(run.path, UNDO_JOURNAL);
        struct stat status;
        run.last_written = stat(journal, &status) == 0 ? nanoseconds(status.st_mtim) : 0;
        run.has_ended = bytes != NULL;
        run.bytes = (uint64_t)json_integer_value(bytes);
        (void)array_add(runs->items, runs->count, run);
    }
}

static int newest_first(const void *left, const void *right)
{
    uint64_t one = ((const struct kept_run *)left)->started;
    uint64_t other = ((const struct kept_run *)right)->started;
    return (one < other) - (one > other);
}

static int last_change_first(const void *left, const void *right)
{
    const struct kept_run *one = *(const struct kept_run *const *)left;
    const struct kept_run *other = *(const struct kept_run *const *)right;
    if (one->last_written == other->last_written)
        return newest_first(one, other);
    return one->last_written < other->last_written ? 1 : -1;
}

const struct kept_run **kept_runs_by_last_change(const struct kept_runs *runs)
{
    const struct kept_run **order = xcalloc(runs->count + 1, sizeof(void *));
    for (size_t i = 0; i < runs->count; i++)
        order[i] = &runs->items[i];
    qsort(order, runs->count, sizeof(void *), last_change_first);
    return order;
}

void undo_store_list(const char *workspace, struct kept_runs *runs)
{
    autofree char *top = workspace ? undo_store_path(workspace) : settings_undo_path();
    if (workspace) {
        add_runs(top, runs);
    } else {
        for_each_entry (entry, listing, top) {
            autofree char *directory = path_join(top, entry->d_name);
            add_runs(directory, runs);
        }
    }
    if (runs->count > 1)
        qsort(runs->items, runs->count, sizeof *runs->items, newest_first);
}

void kept_runs_free(struct kept_runs *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        free(runs->items[i].path);
        json_decref(runs->items[i].about);
    }
    free(runs->items);
    *runs = (struct kept_runs){0};
}

const struct kept_run *kept_runs_find(const struct kept_runs *runs, const char *id)
{
    for (size_t i = 0; id && i < runs->count; i++) {
        if (streq(id, runs->items[i].id))
            return &runs->items[i];
    }
    return NULL;
}

bool kept_run_is_live(const struct kept_run *run)
{
    autofree char *path = path_join(run->path, UNDO_JOURNAL);
    autoclose int journal = run->has_ended ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    return journal >= 0 && flock(journal, LOCK_SH | LOCK_NB) < 0;
}

bool *undo_store_choose_old(const struct kept_runs *runs)
{
    bool *old = xcalloc(runs->count + 1, sizeof *old);
    uint64_t total = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const struct kept_run *run = &runs->items[i];
        struct stat status;
        total += run->has_ended ? run->bytes : directory_bytes(run->path);
        bool aged =
            stat(run->path, &status) == 0 && time(NULL) - status.st_mtime > UNDO_MOST_SECONDS;
        old[i] = (aged || (total > UNDO_MOST_BYTES && i > 0)) && !kept_run_is_live(run);
    }
    return old;
}

void undo_store_prune(bool due)
{
    autofree char *root = settings_undo_path();
    autofree char *stamp = path_join(root, ".pruned");
    struct stat status;
    if (!due && stat(stamp, &status) == 0 && labs(time(NULL) - status.st_mtime) < PRUNE_EVERY_S)
        return;
    autoclose int stamped = open(stamp, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    autokept struct kept_runs runs = {0};
    if (futimens(stamped, NULL) == 0)
        undo_store_list(NULL, &runs);
    autofree bool *old = undo_store_choose_old(&runs);
    for (size_t i = 0; i < runs.count; i++) {
        if (old[i])
            (void)!remove_tree(AT_FDCWD, runs.items[i].path);
    }
}

bool same_version(const struct identity *left, const struct identity *right)
{
    return left->mode == right->mode &&
           (!mode_has_content(left->mode) ||
            (left->size == right->size && left->modified == right->modified));
}

struct content_name content_name(uint64_t offset)
{
    struct content_name name;
    (void)snprintf(name.text, sizeof name.text, "%" PRIx64, offset);
    return name;
}

int kept_copy_holder(const struct kept_copy *copy)
{
    return open(copy->directory ?: "", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct file_key file_key(const struct identity *file)
{
    struct file_key key;
    (void)snprintf(key.text, sizeof key.text, "%" PRIx64 " %" PRIx64, file->inode, file->size);
    return key;
}

/* A path may be longer than the kernel takes at once. */
int open_holder(const char *path)
{
    autofree char *parent = path_parent(path);
    autoclose int at = AT_FDCWD;
    for (char *rest = parent;;) {
        char *cut = strlen(rest) >= PATH_MAX ? memrchr(rest, '/', PATH_MAX) : NULL;
        if (cut)
            *cut = '\0';
        int next = open_without_links(at, rest, O_PATH | O_DIRECTORY, 0);
        if (!cut || next < 0)
            return next;
        close_fd(&at);
        at = next;
        rest = cut + 1;
    }
}

int identify_path(const char *path, struct identity *identity)
{
    autoclose int holder = open_holder(path);
    if (holder < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return -1;
    return identify(holder, streq(path, "/") ? "." : path_name(path), identity);
}

static int copy_link(int from_directory, const char *from, int to_directory, const char *to)
{
    char text[PATH_MAX] = "";
    struct stat status;
    if (readlinkat(from_directory, from, text, sizeof text - 1) < 0 ||
        fstatat(from_directory, from, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        symlinkat(text, to_directory, to) < 0)
        return -1;
    return utimensat(to_directory, to, (struct timespec[]){status.st_atim, status.st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}

static int copy_file(int from_directory, const char *from, int to_directory, const char *to)
{
    autoclose int input = open_regular(from_directory, from);
    if (input < 0)
        return errno == ELOOP ? copy_link(from_directory, from, to_directory, to) : -1;
    autoclose int output = create_private(to_directory, to);
    return output < 0 ? -1 : copy_whole(input, output);
}

/* No sandbox may use the name. What a killed process left under it is taken away. */
int copy_to_name(int from_directory, const char *from, int to_directory, const char *to)
{
    static const char temporary[] = COPY_PREFIX "undo";
    (void)unlinkat(to_directory, temporary, 0);
    if (copy_file(from_directory, from, to_directory, temporary) == 0 &&
        renameat(to_directory, temporary, to_directory, to) == 0)
        return 0;
    int cause = errno;
    (void)unlinkat(to_directory, temporary, 0);
    errno = cause;
    return -1;
}
