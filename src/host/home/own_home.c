#include "host/home/own_home.h"

#include "host/home/closed_view.h"
#include "host/home/mount_points.h"
#include "host/settings/dirs.h"
#include "host/settings/loader.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <stdio.h>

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
    int store = settings_may_keep(policy->layout.store) ? open_lasting(policy->layout.store) : -1;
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

/* Chromium reads this list of NSS modules. The second has the gateway's authority. */
static void name_authority_for_nss(int home)
{
    static const char modules[] =
        "library=\nname=NSS Internal PKCS #11 Module\n"
        "NSS=Flags=internal,critical trustOrder=75 cipherOrder=100\n\n"
        "library=libsoftokn3.so\nname=bawn\n"
        "parameters=configdir='sql:" NSS_DIRECTORY "' flags=readOnly,noKeyDB,noModDB\n\n";
    if (mkdirat(home, ".pki", 0700) < 0)
        return;
    autoclose int above = mount_points_open(home, ".pki");
    autoclose int directory =
        mkdirat(above, "nssdb", 0700) < 0 ? -1 : mount_points_open(above, "nssdb");
    autoclose int fd =
        openat(directory, "pkcs11.txt", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    (void)!write_all(fd, modules, strlen(modules));
}

static int fill_store(struct policy *policy, int store, const char *command, struct error *err)
{
    autoplacements struct placements placements = {0};
    if (closed_view_fill(policy, command, &placements, err) < 0)
        return -1;
    autoclose int home = open_home(store);
    if (home < 0)
        return fail_errno(err, "cannot open the workspace's home in %s", policy->layout.store);
    name_authority_for_nss(home);
    autofree char *record = path_join(policy->layout.store, "copies");
    if (placements_refresh(policy, &placements, home, record, err) < 0)
        return -1;
    return mount_points_make(policy, store, err);
}

static void remove_if_temporary(const char *store)
{
    if (starts_with(path_name(store), path_name(TEMPORARY_STORE)))
        (void)!remove_tree(AT_FDCWD, store);
}

int own_home_prepare(struct policy *policy, const char *command, struct error *err)
{
    if (!policy->layout.store)
        return 0;
    /* Never closed: it carries the lock. */
    int store = open_store(policy, err);
    if (store < 0)
        return -1;
    int result = fill_store(policy, store, command, err);
    if (result < 0)
        remove_if_temporary(policy->layout.store);
    return result;
}

/* An earlier run, without the grant, may have left a link there. */
static void deliver(const struct policy *policy, const char *path, struct buf *summary)
{
    const struct layout *layout = &policy->layout;
    autofree char *stored = layout_stored_path(layout, path);
    autofree char *holder = stored ? path_parent(stored) : NULL;
    autoclose int store = stored ? open(layout->store, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    autoclose int from =
        store < 0 ? -1 : mount_points_open(store, path_below(holder, layout->store));
    struct stat status;
    if (from < 0 || layout_has_below(layout, path) ||
        streq(layout_find(layout, path)->path, path) ||
        fstatat(from, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISLNK(status.st_mode))
        return;
    autofree char *parent = path_parent(path);
    struct error err;
    if (make_directories(parent, 0777, &err) == 0 &&
        renameat2(from, path_name(path), AT_FDCWD, path, RENAME_NOREPLACE) == 0)
        return;
    autofree char *notice =
        xasprintf("cannot put %s in place: %s; it is kept as %s", path, strerror(errno), stored);
    text_add_notice(summary, notice);
}

void own_home_finish(const struct policy *policy, struct buf *summary)
{
    if (!policy->layout.store)
        return;
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        autofree char *base = grant->absent ? rule_base(grant) : NULL;
        if (base)
            deliver(policy, base, summary);
    }
    remove_if_temporary(policy->layout.store);
}
