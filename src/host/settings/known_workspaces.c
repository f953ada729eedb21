#include "host/settings/known_workspaces.h"

#include "host/settings/dirs.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>

#define DIRECTORY RUNS_NAME "/workspaces"

void known_workspaces_add(const char *workspace)
{
    autofree char *directory = settings_state_path(DIRECTORY);
    autofree char *id = settings_workspace_id(workspace);
    autofree char *link = path_join(directory, id);
    if (utimensat(AT_FDCWD, link, NULL, AT_SYMLINK_NOFOLLOW) < 0 && settings_may_keep(directory) &&
        make_directories(directory, 0700, &(struct error){0}) == 0)
        (void)!symlink(workspace, link);
}

static bool is_gone(const char *workspace)
{
    struct stat status;
    autofree char *parent = path_parent(workspace);
    if (lstat(workspace, &status) == 0 || errno != ENOENT)
        return false;
    return !text_match(workspace, path_within, TEXTS("/mnt", "/media", "/run/media", "/net")) ||
           access(parent, F_OK) == 0;
}

json_t *known_workspaces_gone(void)
{
    json_t *gone = json_object();
    autofree char *directory = settings_state_path(DIRECTORY);
    for_each_entry (entry, listing, directory) {
        char workspace[PATH_MAX] = "";
        if (readlinkat(dirfd(listing), entry->d_name, workspace, sizeof workspace - 1) > 0 &&
            workspace[0] == '/' && is_gone(workspace))
            (void)json_object_set_new_nocheck(gone, entry->d_name, json_from_text(workspace));
    }
    return gone;
}

time_t known_workspaces_last_run(const char *id)
{
    autofree char *directory = settings_state_path(DIRECTORY);
    autofree char *link = path_join(directory, id);
    struct stat status;
    return lstat(link, &status) == 0 ? status.st_mtime : time(NULL);
}

void known_workspaces_forget(json_t *gone)
{
    autofree char *directory = settings_state_path(DIRECTORY);
    for (void *item = json_object_iter(gone); item; item = json_object_iter_next(gone, item)) {
        autofree char *link = path_join(directory, json_object_iter_key(item));
        (void)unlink(link);
    }
}
