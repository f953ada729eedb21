#include "settings/own_home.h"

#include "base/directory.h"
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "settings/closed_view.h"
#include "settings/loader.h"
#include "settings/mount_points.h"

#include <fcntl.h>

#define TEMPORARY_STORE "/tmp/.bawn-home-"

/* An earlier command may have taken the owner's rights away from the home itself. */
static int open_home(int store)
{
    struct stat status;
    if (fstatat(store, OWN_HOME_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (mkdirat(store, OWN_HOME_NAME, 0700) < 0 && errno != EEXIST)
            return -1;
    } else if ((status.st_mode & S_IRWXU) != S_IRWXU &&
               fchmodat(store, OWN_HOME_NAME, 0700, 0) < 0) {
        return -1;
    }
    return openat(store, OWN_HOME_NAME, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_lasting(const char *path)
{
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    autoclose int store = open(path, flags);
    if (store < 0 && make_directories(path, 0700, &(struct error){0}) == 0)
        store = open(path, flags);
    return store < 0 || faccessat(store, ".", W_OK, 0) < 0 ? -1 : steal_fd(&store);
}

static int open_store(struct policy *policy, struct error *err)
{
    int store = open_lasting(policy->layout.store);
    if (store >= 0)
        return store;
    char temporary[] = TEMPORARY_STORE "XXXXXX";
    if (!mkdtemp(temporary) || (store = open_lasting(temporary)) < 0) {
        error_set(err, errno, "cannot make the workspace's home in %s, or in /tmp",
                  policy->layout.store);
        return fail_with_fix(err, "set XDG_STATE_HOME to a directory that you can write");
    }
    add_note(&policy->notes, "%s cannot be written, so the home lasts only for this run",
             policy->layout.store);
    free(policy->layout.store);
    policy->layout.store = real_path(temporary);
    return store;
}

static int furnish(struct policy *policy, int store, const char *command, struct error *err)
{
    autoplacements struct placements placements = {0};
    if (placements_find(policy, command, &placements, err) < 0 ||
        closed_view_fill(policy, &placements, err) < 0)
        return -1;
    autoclose int home = open_home(store);
    if (home < 0)
        return fail_errno(err, "cannot open the workspace's home in %s", policy->layout.store);
    autofree char *record = path_join(policy->layout.store, "copies");
    if (mount_points_make(policy, store, err) < 0)
        return -1;
    return placements_refresh(policy, &placements, home, record, err);
}

int own_home_prepare(struct policy *policy, const char *command, struct error *err)
{
    if (!policy->layout.store)
        return 0;
    /* Never closed: it carries the lock. */
    int store = open_store(policy, err);
    if (store < 0)
        return -1;
    int result = furnish(policy, store, command, err);
    if (result < 0)
        own_home_finish(policy);
    return result;
}

void own_home_finish(const struct policy *policy)
{
    const char *store = policy->layout.store;
    if (store && starts_with(path_name(store), path_name(TEMPORARY_STORE)))
        (void)!remove_tree(AT_FDCWD, store);
}
