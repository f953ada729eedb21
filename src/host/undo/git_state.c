#include "host/undo/git_state.h"

#include "host/undo/store.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/files.h"

static enum walk_step add_path(void *paths, const struct file_place *entry, mode_t type)
{
    (void)type;
    strv_add(paths, entry->path);
    return WALK_INTO;
}

static void list_state(const char *git_dir, struct strv *paths)
{
    static const char *const names[] = {"HEAD",        "ORIG_HEAD", "index",    "logs",
                                        "packed-refs", "refs",      "reftable", "worktrees"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        autofree char *path = path_join(git_dir, names[i]);
        if (access(path, F_OK) == 0)
            strv_add(paths, path);
        (void)!walk_below(&(struct file_place){-1, path},
                          &(struct walk){add_path, paths, SIZE_MAX, true});
    }
    strv_sort_unique(paths);
}

int git_state_keep(struct recorder *recorder, const char *git_dir, struct strv *present)
{
    list_state(git_dir, present);
    int code = recorder_note(recorder, UNDO_METADATA, git_dir, NULL);
    for (size_t i = 0; code == 0 && i < present->count; i++)
        code = recorder_note(recorder, UNDO_CHANGE, present->items[i], NULL);
    return code;
}

void git_state_note_new(struct recorder *recorder, const char *git_dir, const struct strv *present)
{
    autostrv struct strv paths = {0};
    list_state(git_dir, &paths);
    size_t known = 0;
    for_each_string (path, &paths) {
        while (known < present->count && strcmp(present->items[known], *path) < 0)
            known++;
        autofree char *above = path_parent(*path);
        struct identity parent;
        if ((known == present->count || !streq(present->items[known], *path)) &&
            identify_path(above, &parent) == 0)
            recorder_note_created(recorder, *path, &parent, wall_clock_ns());
    }
}
