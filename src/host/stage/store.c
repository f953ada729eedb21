#include "host/stage/store.h"

#include "host/settings/dirs.h"
#include "host/stage/record.h"
#include "host/stage/stage.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/overlay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#define VERSION_PREFIX "bawn stage "
#define VERSION_NUMBER "1"
#define VERSION_LINE VERSION_PREFIX VERSION_NUMBER "\n"
/* In the directory of stages: what is here and not locked can be removed. */
#define SCRATCH ".scratch"

enum {
    MOST_FILE_BYTES = 1 << 30,
    /* A run that was just killed needs a moment to let go. */
    LOCK_TRIES = 30,
    LOCK_PAUSE_US = 10000,
};

char *store_path(const char *state, const char *workspace)
{
    autofree char *name = settings_workspace_id(workspace);
    return xasprintf("%s/" STAGES_NAME "/%s", state, name);
}

int store_list(const char *state, struct strv *paths, struct error *err)
{
    autofree char *stages = xasprintf("%s/" STAGES_NAME "/.", state);
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, stages, &names) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot list the stages in %s", state);
    for_each_string (name, &names)
        if (**name != '.')
            strv_printf(paths, "%s/" STAGES_NAME "/%s", state, *name);
    return 0;
}

bool store_has(const struct store *store, const char *name)
{
    return faccessat(store->directory, name, F_OK, 0) == 0;
}

int store_read(const struct store *store, const char *name, struct buf *out, struct error *err)
{
    if (read_file(store->directory, name, MOST_FILE_BYTES, out, err) < 0 && err->code != ENOENT)
        return fail_within(err, "the stage in %s", store->path);
    return 0;
}

int store_write(const struct store *store, const char *name, const char *bytes, size_t len,
                struct error *err)
{
    int directory = store->directory;
    autoclose int fd = openat(directory, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, bytes, len) < 0 || fsync(fd) < 0 ||
        renameat(directory, "draft", directory, name) < 0 || fsync(directory) < 0)
        return fail_errno(err, "cannot write %s/%s", store->path, name);
    return 0;
}

int store_unlink(const struct store *store, const char *name, struct error *err)
{
    if (unlinkat(store->directory, name, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove %s/%s", store->path, name);
    return 0;
}

int store_damaged(const struct store *store, const char *name, struct error *err)
{
    error_set(err, 0, "the stage's file %s/%s is damaged", store->path, name);
    return fail_with_fix(err, "copy what you need from %s/upper.0, then run `bawn stage discard`",
                         store->path);
}

int store_require_settled(const struct store *store, struct error *err)
{
    if (!store_has(store, STORE_APPLYING))
        return 0;
    error_set(err, 0, "an apply of this workspace's stage is unfinished");
    return fail_with_fix(err, "finish it with `bawn stage apply`, or undo it with "
                              "`bawn stage apply --rollback`");
}

bool store_is_busy(const struct store *store)
{
    autoclose int fd = openat(store->directory, "lock", O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Opens and locks store->path. ENOENT means that it is gone, and EAGAIN that it is held. */
static int take_lock(struct store *store)
{
    close_fd(&store->directory);
    close_fd(&store->lock);
    store->directory = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0)
        return -1;
    store->lock = openat(store->directory, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock < 0 || fcntl(store->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return -1;
    /* Whoever held it before may have removed it. */
    autofree char *path = path_join(store->path, "lock");
    struct stat held;
    struct stat named;
    if (fstat(store->lock, &held) < 0 || stat(path, &named) < 0)
        return -1;
    errno = EAGAIN;
    return held.st_ino == named.st_ino ? 0 : -1;
}

static int hold(struct store *store, bool create, struct error *err)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (take_lock(store) == 0)
            return 1;
        if (errno == EAGAIN)
            (void)usleep(LOCK_PAUSE_US);
        else if (errno != ENOENT)
            return fail_errno(err, "cannot open the stage in %s", store->path);
        else if (!create)
            return 0;
        else if (make_directories(store->path, 0700, err) < 0)
            return -1;
    }
    error_set(err, 0, "this workspace's stage is in use by another run or an apply");
    return fail_with_fix(err, "wait for it to end (a --name sandbox stays until it is idle); "
                              "--ephemeral runs and other work trees do not share the stage");
}

/* Returns 0 if the stage was never completed. */
static int read_header(struct store *store, struct error *err)
{
    autobuf struct buf version = {0};
    autobuf struct buf trees = {0};
    if (!store_has(store, "version"))
        return 0;
    if (store_read(store, "version", &version, err) < 0)
        return -1;
    if (!starts_with(buf_text(&version), VERSION_PREFIX))
        return store_damaged(store, "version", err);
    if (!streq(buf_text(&version), VERSION_LINE)) {
        const char *number = version.data + strlen(VERSION_PREFIX);
        error_set(err, 0, "the stage in %s has format %.*s, and this bawn reads format %s",
                  store->path, (int)strcspn(number, "\n"), number, VERSION_NUMBER);
        return fail_with_fix(err, "use the bawn that made it");
    }
    if (store_read(store, "trees", &trees, err) < 0)
        return -1;
    struct cursor cursor = cursor_over(trees.data, trees.len);
    do {
        const char *tree = NULL;
        if (!record_next(&cursor, NULL, 0, &tree))
            return store_damaged(store, "trees", err);
        strv_add(&store->trees, tree);
    } while (cursor.left > 0);
    return 1;
}

int store_open(const char *path, enum store_access access, struct store *store, struct error *err)
{
    *store = (struct store)STORE_CLOSED;
    store->path = xstrdup(path);
    if (access == STORE_READ) {
        store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (store->directory < 0)
            return errno == ENOENT ? 0 : fail_errno(err, "cannot open the stage in %s", path);
        return read_header(store, err);
    }
    int held = hold(store, access == STORE_CREATE, err);
    if (held <= 0 || access == STORE_REMOVE)
        return held;
    int found = read_header(store, err);
    return found == 0 && access == STORE_CREATE ? 1 : found;
}

int store_open_ephemeral(const char *state, struct store *store, struct error *err)
{
    autofree char *path = xasprintf("%s/" STAGES_NAME "/" SCRATCH "/%" PRIx64 "-%d", state,
                                    wall_clock_ns(), getpid());
    return store_open(path, STORE_CREATE, store, err) < 0 ? -1 : 0;
}

/* The lock goes last, so that a sweep does not join in. */
static int erase(const struct store *store)
{
    autostrv struct strv names = {0};
    if (list_names(store->directory, ".", &names) < 0)
        return -1;
    for_each_string (name, &names)
        if (!streq(*name, "lock") && remove_tree(store->directory, *name) < 0)
            return -1;
    (void)unlinkat(store->directory, "lock", 0);
    /* This fails only if a sweep has just made a new lock, and then that sweep removes it. */
    (void)rmdir(store->path);
    return 0;
}

void store_sweep(const char *state)
{
    autofree char *scratch = xasprintf("%s/" STAGES_NAME "/" SCRATCH, state);
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, scratch, &names) < 0)
        return;
    for_each_string (name, &names) {
        autostore struct store left = STORE_CLOSED;
        left.path = path_join(scratch, *name);
        if (take_lock(&left) == 0)
            (void)erase(&left);
    }
}

int store_remove(struct store *store, struct error *err)
{
    autofree char *parent = path_parent(store->path);
    if (!streq(path_name(parent), SCRATCH)) {
        struct stat info;
        autofree char *scratch = path_join(parent, SCRATCH);
        if (fstat(store->directory, &info) < 0)
            return fail_errno(err, "cannot remove the stage in %s", store->path);
        autofree char *unwanted = xasprintf("%s/%ju", scratch, (uintmax_t)info.st_ino);
        (void)mkdir(scratch, 0700);
        if (rename(store->path, unwanted) == 0) {
            free(store->path);
            store->path = steal(unwanted);
        } else if (store_unlink(store, "version", err) < 0) {
            /* A full disk must not prevent it: without a version, the rest is no stage. */
            return -1;
        }
    }
    if (erase(store) < 0)
        return fail_errno(err, "cannot remove the stage in %s", store->path);
    return 0;
}

void store_close(struct store *store)
{
    close_fd(&store->directory);
    close_fd(&store->lock);
    strv_free(&store->trees);
    free(steal(store->path));
}

int store_add_tree(struct store *store, const char *tree, bool durable, struct error *err)
{
    bool is_first = store->trees.count == 0;
    if (overlay_make_layer(store->directory, store->trees.count, tree) < 0)
        return fail_errno(err, "cannot make a layer for %s in %s", tree, store->path);
    strv_add(&store->trees, tree);
    if (!durable)
        return 0;
    autobuf struct buf trees = {0};
    for_each_string (each, &store->trees)
        record_add(&trees, NULL, 0, *each);
    if ((is_first && (store_unlink(store, STORE_BASELINE, err) < 0 ||
                      store_unlink(store, STORE_RUNNING, err) < 0)) ||
        store_write(store, "trees", trees.data, trees.len, err) < 0)
        return -1;
    return is_first ? store_write(store, "version", VERSION_LINE, strlen(VERSION_LINE), err) : 0;
}

int store_open_upper(const struct store *store, size_t tree, struct error *err)
{
    autofree char *name = xasprintf("upper.%zu", tree);
    int fd = open_below(store->directory, name, O_RDONLY | O_DIRECTORY);
    return fd < 0 ? fail_errno(err, "cannot open %s/%s", store->path, name) : fd;
}

int store_open_real(const struct store *store, size_t tree, struct error *err)
{
    const char *path = store->trees.items[tree];
    int fd = open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    return fd < 0 ? fail_errno(err, "cannot open the staged directory %s", path) : fd;
}

int store_find_tree(const struct store *store, const char *path, const char **relative)
{
    for (size_t i = 0; i < store->trees.count; i++) {
        *relative = path_below(path, store->trees.items[i]);
        if (*relative && **relative)
            return (int)i;
    }
    return -1;
}
