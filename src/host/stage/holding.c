/* The holding directories of an apply (journal.h). They are in the staged directories themselves,
 * because a rename cannot cross filesystems. */
#include "host/stage/applying.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/run_id.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <time.h>

enum {
    COPY_STEP = 1 << 30
};

struct held_name held_name(const struct apply *apply, const struct apply_step *step,
                           const char *suffix)
{
    struct held_name name;
    (void)snprintf(name.text, sizeof name.text, "%td.%s", step - apply->journal.steps, suffix);
    return name;
}

int holding_open(struct apply *apply)
{
    const struct store *store = apply->store;
    autobuf struct buf name = {0};
    if (store_read(store, STORE_APPLYING, &name, apply->err) < 0)
        return -1;
    if (!starts_with(buf_text(&name), HOLDING_PREFIX) || strchr(name.data, '/'))
        return store_damaged(store, STORE_APPLYING, apply->err);
    apply->holding_name = xstrdup(name.data);
    for (size_t i = 0; i < store->trees.count; i++) {
        struct holding opened = {store_open_real(store, i, apply->err), -1};
        struct holding *holding = array_add(apply->holdings, apply->holding_count, opened);
        if (holding->real < 0 && apply->err->code != ENOENT)
            return -1;
        if (holding->real < 0)
            continue;
        holding->directory = open_below(holding->real, name.data, O_RDONLY | O_DIRECTORY);
        if (holding->directory < 0 && errno != ENOENT)
            return fail_errno(apply->err, "cannot open %s/%s", store->trees.items[i], name.data);
    }
    return 0;
}

static int make_directory(struct holding *holding, const char *name)
{
    if (mkdirat(holding->real, name, 0700) < 0)
        return -1;
    holding->directory = open_below(holding->real, name, O_RDONLY | O_DIRECTORY);
    autoclose int ignore =
        holding->directory < 0 ? -1 : create_private(holding->directory, ".gitignore");
    return ignore < 0 ? -1 : write_all(ignore, "*\n", 2);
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
    autoclose int to = create_private(filling->holding, filling->name);
    if (to < 0 || copy_data(from, to) < 0)
        return -1;
    (void)inherit(filling, to);
    set_time(filling);
    mode_t mode = plain_mode(filling->step->after.mode) & ALLPERMS;
    return fchmod(to, mode) < 0 ? -1 : close(steal_fd(&to));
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

static int fill(const struct apply *apply, struct apply_step *step)
{
    struct held_name name = held_name(apply, step, "new");
    struct filling filling = {.step = step, .name = name.text, .model_root = -1};
    filling.upper = apply->changes.trees[step->tree].upper;
    filling.holding = apply->holdings[step->tree].directory;
    int tree = step->from ? store_find_tree(apply->store, step->from, &filling.model) : -1;
    if (tree >= 0)
        filling.model_root = apply->holdings[tree].real;
    int result = link_moved_file(&filling)   ? 0
                 : S_ISDIR(step->after.mode) ? fill_directory(&filling)
                 : S_ISLNK(step->after.mode) ? fill_symlink(&filling)
                                             : fill_file(&filling);
    return result < 0 ? -1 : identify(filling.holding, name.text, &step->after);
}

static int by_age(const void *left, const void *right)
{
    uint64_t left_time = (*(struct apply_step *const *)left)->after.modified;
    uint64_t right_time = (*(struct apply_step *const *)right)->after.modified;
    return (left_time > right_time) - (left_time < right_time);
}

/* Oldest first. The copies are all newer than anything built outside, and keep their order among
 * themselves, so that make judges them as it did inside. */
static int fill_all(const struct apply *apply)
{
    const struct journal *journal = &apply->journal;
    autofree struct apply_step **order = xcalloc(journal->count + 1, sizeof(struct apply_step *));
    size_t count = 0;
    for (size_t i = 0; i < journal->count; i++)
        if (journal->steps[i].kind == STEP_SWAP && journal->steps[i].after.mode)
            order[count++] = &journal->steps[i];
    qsort(order, count, sizeof(struct apply_step *), by_age);
    for (size_t i = 0; i < count; i++) {
        progress_show(apply->request, "copying", i, count);
        if (fill(apply, order[i]) == 0)
            continue;
        if (error_stops_apply(errno))
            return fail_errno(apply->err, "cannot copy %s", order[i]->path);
        autofree char *reason = xasprintf("it cannot be copied: %s", strerror(errno));
        apply_refuse(apply, order[i]->path, reason, order[i]->ties, false);
        order[i]->kind = STEP_NONE;
    }
    progress_show(apply->request, "writing to disk", 0, 0);
    return holding_sync(apply);
}

int holding_create(struct apply *apply)
{
    const struct store *store = apply->store;
    autofree char *name = xasprintf(HOLDING_PREFIX "%s", run_id_new().text);
    if (store_unlink(store, JOURNAL_FINAL, apply->err) < 0 ||
        store_unlink(store, JOURNAL_FOLLOWED, apply->err) < 0 ||
        store_write(store, STORE_APPLYING, name, strlen(name), apply->err) < 0 ||
        holding_open(apply) < 0)
        return -1;
    for (size_t i = 0; i < apply->journal.count; i++) {
        size_t tree = apply->journal.steps[i].tree;
        if (apply->holdings[tree].directory < 0 && make_directory(&apply->holdings[tree], name) < 0)
            return fail_errno(apply->err, "cannot write in %s", store->trees.items[tree]);
    }
    return fill_all(apply);
}

int holding_sync(const struct apply *apply)
{
    for (size_t i = 0; i < apply->holding_count; i++)
        if (apply->holdings[i].directory >= 0 && syncfs(apply->holdings[i].directory) < 0)
            return fail_errno(apply->err, "cannot write the changes to disk");
    return 0;
}

static int remove_directory(const struct apply *apply, const struct holding *holding)
{
    autostrv struct strv names = {0};
    if (list_names(holding->directory, ".", &names) < 0)
        return -1;
    /* Backwards, so that .gitignore goes last. */
    for (size_t done = 0; done < names.count; done++) {
        progress_show(apply->request, "removing old files", done, names.count);
        if (remove_tree(holding->directory, names.items[names.count - 1 - done]) < 0)
            return -1;
    }
    return remove_tree(holding->real, apply->holding_name);
}

int holding_remove(const struct apply *apply)
{
    for (size_t i = 0; i < apply->holding_count; i++)
        if (apply->holdings[i].directory >= 0 && remove_directory(apply, &apply->holdings[i]) < 0)
            return fail_errno(apply->err, "cannot remove %s/%s", apply->store->trees.items[i],
                              apply->holding_name);
    return 0;
}

void holding_close(struct apply *apply)
{
    for (size_t i = 0; i < apply->holding_count; i++) {
        close_fd(&apply->holdings[i].real);
        close_fd(&apply->holdings[i].directory);
    }
    apply->holding_count = 0;
    free(steal(apply->holdings));
    free(steal(apply->holding_name));
}
