#include "host/stage/holding.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/checks/checker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <time.h>

enum {
    COPY_STEP = 1 << 30
};

static struct held_name held(size_t step, const char *suffix)
{
    struct held_name name;
    (void)snprintf(name.text, sizeof name.text, "%zu.%s", step, suffix);
    return name;
}

struct held_name held_new(size_t step)
{
    return held(step, "new");
}

struct held_name held_old(size_t step)
{
    return held(step, "old");
}

int holding_open(struct holding *holding, const struct store *store, struct error *err)
{
    autobuf struct buf name = {0};
    if (store_read(store, STORE_APPLYING, &name, err) < 0)
        return -1;
    if (!starts_with(buf_text(&name), HOLDING_PREFIX) || strchr(name.data, '/'))
        return store_damaged(store, STORE_APPLYING, err);
    holding->name = buf_take(&name);
    holding->trees = xcalloc(store->trees.count, sizeof *holding->trees);
    for (size_t i = 0; i < store->trees.count; i++) {
        struct holding_ends *ends = &holding->trees[holding->tree_count++];
        *ends = (struct holding_ends){store_open_real(store, i, err), -1};
        if (ends->real < 0 && err->code != ENOENT)
            return -1;
        if (ends->real < 0)
            continue;
        ends->holding = open_below(ends->real, holding->name, O_RDONLY | O_DIRECTORY);
        if (ends->holding < 0 && errno != ENOENT)
            return fail_errno(err, "cannot open %s/%s", store->trees.items[i], holding->name);
    }
    return 0;
}

static int make_directory(struct holding_ends *ends, const char *name)
{
    if (mkdirat(ends->real, name, 0700) < 0)
        return -1;
    ends->holding = open_below(ends->real, name, O_RDONLY | O_DIRECTORY);
    if (ends->holding < 0)
        return -1;
    autoclose int ignore =
        openat(ends->holding, ".gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return ignore < 0 ? -1 : write_all(ignore, "*\n", 2);
}

int holding_create(struct holding *holding, const struct store *store,
                   const struct journal *journal, struct error *err)
{
    uint32_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0)
        return fail_errno(err, "cannot get random bytes");
    autobuf struct buf name = {0};
    buf_printf(&name, HOLDING_PREFIX "%08x", random);
    if (store_unlink(store, JOURNAL_FINAL, err) < 0 ||
        store_unlink(store, JOURNAL_FOLLOWED, err) < 0 ||
        store_write(store, STORE_APPLYING, &name, true, err) < 0 ||
        holding_open(holding, store, err) < 0)
        return -1;
    for (size_t i = 0; i < journal->count; i++) {
        size_t tree = journal->steps[i].tree;
        if (holding->trees[tree].holding < 0 &&
            make_directory(&holding->trees[tree], name.data) < 0)
            return fail_errno(err, "cannot write in %s", store->trees.items[tree]);
    }
    return 0;
}

static int copy_range(int from, int to, off_t start, off_t end)
{
    if (lseek(to, start, SEEK_SET) < 0)
        return -1;
    while (start < end) {
        size_t len = end - start < COPY_STEP ? (size_t)(end - start) : COPY_STEP;
        ssize_t copied = copy_file_range(from, &start, to, NULL, len, 0);
        if (copied < 0 && (errno == EXDEV || errno == EINVAL || errno == EOPNOTSUPP))
            copied = sendfile(to, from, &start, len);
        if (copied == 0)
            errno = EIO;
        if (copied <= 0)
            return -1;
    }
    return 0;
}

/* Holes stay holes, or a sparse file made inside could fill the disk. */
static int copy_data(int from, int to)
{
    struct stat info;
    if (fstat(from, &info) < 0)
        return -1;
    for (off_t end = 0; end < info.st_size;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        end = start < 0 ? -1 : lseek(from, start, SEEK_HOLE);
        if (end < 0 || copy_range(from, to, start, end) < 0)
            return -1;
    }
    return ftruncate(to, info.st_size);
}

/* What one step's new file is made from. */
struct filling {
    const struct apply_step *step;
    int upper;
    int holding;
    const char *name;
    int model_root; /* the real file that it replaces or was moved from; -1 for none */
    const char *model;
};

/* The model's group, labels and access lists carry over, as far as they can. Nothing of that kind
 * is taken from the layer. Returns the model's mode, or 0. */
static mode_t inherit(const struct filling *filling, int to)
{
    autoclose int old =
        filling->model_root < 0 ? -1 : open_below(filling->model_root, filling->model, O_RDONLY);
    struct stat info;
    if (old < 0 || fstat(old, &info) < 0 ||
        (info.st_mode & S_IFMT) != (filling->step->after.mode & S_IFMT))
        return 0;
    (void)!fchown(to, info.st_uid, info.st_gid);
    autofree char *names = xmalloc(XATTR_LIST_MAX);
    autofree char *value = xmalloc(XATTR_SIZE_MAX);
    ssize_t names_len = flistxattr(old, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < names_len; name += strlen(name) + 1) {
        ssize_t len = fgetxattr(old, name, value, XATTR_SIZE_MAX);
        if (len >= 0 && !streq(name, "security.capability"))
            (void)fsetxattr(to, name, value, (size_t)len, 0);
    }
    return info.st_mode;
}

/* A moved file keeps its time. For the others, the kernel's own stamp is too coarse to keep the
 * order in which they are filled. */
static void set_time(const struct filling *filling)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    struct stat model;
    if (filling->step->intact && filling->model &&
        fstatat(filling->model_root, filling->model, &model, AT_SYMLINK_NOFOLLOW) == 0)
        times[1] = model.st_mtim;
    else
        (void)clock_gettime(CLOCK_REALTIME, &times[1]);
    (void)utimensat(filling->holding, filling->name, times, AT_SYMLINK_NOFOLLOW);
}

static int fill_file(const struct filling *filling)
{
    autoclose int from = open_regular(filling->upper, filling->step->relative);
    if (from < 0)
        return -1;
    autoclose int to =
        openat(filling->holding, filling->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0 || copy_data(from, to) < 0)
        return -1;
    (void)inherit(filling, to);
    set_time(filling);
    return fchmod(to, plain_mode(filling->step->after.mode) & ALLPERMS) < 0 ? -1
                                                                            : close(steal_fd(&to));
}

static int fill_directory(const struct filling *filling)
{
    if (mkdirat(filling->holding, filling->name, 0700) < 0)
        return -1;
    autoclose int made = open_below(filling->holding, filling->name, O_RDONLY | O_DIRECTORY);
    struct stat info;
    if (made < 0 || fstat(made, &info) < 0)
        return -1;
    mode_t shared = (info.st_mode | inherit(filling, made)) & S_ISGID;
    return fchmod(made, (plain_mode(filling->step->after.mode) & ALLPERMS) | S_IRWXU | shared);
}

static int fill_symlink(const struct filling *filling)
{
    autobuf struct buf text = {0};
    if (read_content(filling->upper, filling->step->relative, S_IFLNK, PATH_MAX, &text) < 0 ||
        symlinkat(buf_text(&text), filling->holding, filling->name) < 0)
        return -1;
    set_time(filling);
    return 0;
}

/* A second name, of which the first goes with the same apply, is a rename that can wait. A file
 * that is judged by its content gets a copy, since another name could change it unseen. */
static bool link_moved_file(const struct filling *filling)
{
    if (!filling->step->intact || checker_wants_content(filling->step->path))
        return false;
    const char *name = NULL;
    autoclose int parent = open_parent(filling->model_root, filling->model, &name);
    return parent >= 0 && linkat(parent, name, filling->holding, filling->name, 0) == 0;
}

int holding_fill(const struct holding *holding, const struct store *store, int upper, size_t number,
                 struct apply_step *step)
{
    struct held_name name = held_new(number);
    struct filling filling = {step, upper, holding->trees[step->tree].holding, name.text, -1, NULL};
    int tree = step->from ? store_find_tree(store, step->from, &filling.model) : -1;
    if (tree >= 0)
        filling.model_root = holding->trees[tree].real;
    int result = link_moved_file(&filling)   ? 0
                 : S_ISDIR(step->after.mode) ? fill_directory(&filling)
                 : S_ISLNK(step->after.mode) ? fill_symlink(&filling)
                                             : fill_file(&filling);
    return result < 0 ? -1 : identify(filling.holding, name.text, &step->after);
}

int holding_sync(const struct holding *holding, struct error *err)
{
    for (size_t i = 0; i < holding->tree_count; i++)
        if (holding->trees[i].holding >= 0 && syncfs(holding->trees[i].holding) < 0)
            return fail_errno(err, "cannot write the changes to disk");
    return 0;
}

static int remove_directory(const struct holding_ends *ends, const char *name,
                            const struct progress *progress)
{
    autostrv struct strv names = {0};
    if (list_names(ends->holding, ".", &names) < 0)
        return -1;
    /* Backwards, so that .gitignore goes last. */
    for (size_t done = 0; done < names.count; done++) {
        progress_show(progress, "removing old files", done, names.count);
        if (remove_tree(ends->holding, names.items[names.count - 1 - done]) < 0)
            return -1;
    }
    return remove_tree(ends->real, name);
}

int holding_remove(const struct holding *holding, const struct store *store,
                   const struct progress *progress, struct error *err)
{
    for (size_t i = 0; i < holding->tree_count; i++)
        if (holding->trees[i].holding >= 0 &&
            remove_directory(&holding->trees[i], holding->name, progress) < 0)
            return fail_errno(err, "cannot remove %s/%s", store->trees.items[i], holding->name);
    return 0;
}

void holding_close(struct holding *holding)
{
    for (size_t i = 0; i < holding->tree_count; i++) {
        close_fd(&holding->trees[i].real);
        close_fd(&holding->trees[i].holding);
    }
    free(holding->trees);
    free(holding->name);
    *holding = (struct holding){0};
}
