#include "lib/mount/covers.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/delegation.h"
#include "lib/mount/tree.h"
#include "lib/policy/secret_file.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#define STORE PROVIDED_DIR "/covers"
#define UNREADABLE_FILE STORE "/file"
#define EMPTY_DIRECTORY STORE "/directory"

enum {
    /* After a delegation is released: for the change to begin, and for a new file to be whole.
     * Steps and not time, so that a busy machine gets as many tries. */
    CHANGE_BEGINS_STEPS = 20,
    CHANGE_ENDS_STEPS = 300,
    CHANGE_STEP_US = 100,
};

struct cover {
    char *path;
    char *source; /* NULL hides */
    int file;     /* the covered file, for its delegation; or -1 */
    bool delegated;
    bool tells_reads; /* its source is a copy that lacks something */
};

struct covers {
    int writable_dev;
    dev_t device;
    struct cover *list;
    size_t count;
    unsigned stored;
    json_t *watches; /* descriptors by directory */
    bool need_polling;
    struct strv delegated; /* not owned */
    bool guarded;
    int guard; /* for MSG_PAUSE */
};

static const char *in_dev(const char *path)
{
    return path_below(path, "/dev");
}

int covers_open(int writable_dev, const struct strv *delegated, bool guarded,
                struct covers **covers, struct error *err)
{
    struct stat status;
    if (fstat(writable_dev, &status) < 0 ||
        tree_make_point(writable_dev, in_dev(UNREADABLE_FILE), false) < 0 ||
        mkdirat(writable_dev, in_dev(EMPTY_DIRECTORY), 0555) < 0)
        return fail_errno(err, "cannot prepare " STORE);
    *covers = xmalloc(sizeof **covers);
    **covers = (struct covers){.writable_dev = writable_dev,
                               .device = status.st_dev,
                               .watches = json_object(),
                               .delegated = *delegated,
                               .guarded = guarded};
    return 0;
}

/* What the caller cannot reach with its capabilities, the command cannot reach without them. */
static bool is_out_of_reach(int code)
{
    return code == ENOENT || code == ENOTDIR || code == EACCES || code == ELOOP;
}

static bool gets_delegation(const struct covers *covers, const struct cover *cover)
{
    for_each_string (directory, &covers->delegated) {
        if (path_within(cover->path, *directory))
            return true;
    }
    return false;
}

static void delegate(struct cover *cover)
{
    cover->delegated = cover->file >= 0 && delegation_take(cover->file) == 0;
    if (!cover->delegated && errno != EAGAIN)
        close_fd(&cover->file);
}

static void drop_file(struct cover *cover)
{
    close_fd(&cover->file);
    cover->delegated = false;
}

static bool is_covered(const struct covers *covers, const struct cover *cover)
{
    struct stat status;
    return stat(cover->path, &status) == 0 && status.st_dev == covers->device;
}

/* The kernel notes no access through a read-only mount. The guard refuses writes there. */
static int copy_source(const struct covers *covers, const struct cover *cover)
{
    if (cover->tells_reads && covers->guarded)
        return tree_copy_writable(cover->source);
    return tree_copy(cover->source ?: UNREADABLE_FILE, 0);
}

/* The cover goes on the file that is open, so that a delegation is never on another. If that file
 * has lost its name meanwhile, the next pass must look again. */
static int bind_on_file(const struct covers *covers, struct cover *cover)
{
    autoclose int tree = copy_source(covers, cover);
    if (tree < 0 || (tree_attach_on(tree, cover->file) < 0 && errno != ENOENT))
        return -1;
    if (!is_covered(covers, cover))
        drop_file(cover);
    return 0;
}

static int bind_on_path(const struct covers *covers, const struct cover *cover, bool is_directory)
{
    if (cover->tells_reads && covers->guarded && !is_directory) {
        autofree char *real = real_path(cover->path);
        autoclose int tree = copy_source(covers, cover);
        return tree < 0 ? -1 : tree_attach(tree, real);
    }
    const char *source = cover->source ? cover->source : UNREADABLE_FILE;
    /* This follows links: whatever the name leads to is what must not be read. */
    return mount(is_directory ? EMPTY_DIRECTORY : source, cover->path, NULL, MS_BIND, NULL);
}

static int put_on(const struct covers *covers, struct cover *cover, bool over_ours,
                  struct error *err)
{
    /* First, since the file may have been replaced until the delegation held. */
    if (!cover->delegated)
        delegate(cover);
    struct stat status;
    if (stat(cover->path, &status) < 0) {
        drop_file(cover);
        return is_out_of_reach(errno) ? 0 : fail_errno(err, "cannot hide %s", cover->path);
    }
    bool is_ours = status.st_dev == covers->device;
    if (is_ours && !over_ours)
        return 0;
    if (!is_ours && gets_delegation(covers, cover)) {
        close_fd(&cover->file);
        cover->file = delegation_open(cover->path);
        delegate(cover);
    }
    int bound = !is_ours && cover->file >= 0 ? bind_on_file(covers, cover)
                                             : bind_on_path(covers, cover, S_ISDIR(status.st_mode));
    if (bound == 0 || errno == ENOENT)
        return 0;
    error_set(err, errno, "cannot hide %s", cover->path);
    if (err->code == ENOSPC)
        error_set_fix(err, "too many mounts: hide whole directories instead of their files");
    return -1;
}

static struct cover *remember(struct covers *covers, const char *path)
{
    return array_add(covers->list, covers->count,
                     (struct cover){.path = xstrdup(path), .file = -1});
}

static struct cover *find_or_remember(struct covers *covers, const char *path)
{
    for (size_t i = covers->count; i-- > 0;) {
        if (streq(covers->list[i].path, path))
            return &covers->list[i];
    }
    return remember(covers, path);
}

int covers_hide(struct covers *covers, const char *path, struct error *err)
{
    return put_on(covers, remember(covers, path), false, err);
}

void covers_hide_later(struct covers *covers, const char *path)
{
    (void)remember(covers, path);
}

int covers_hide_around(struct covers *covers, const char *path, struct error *err)
{
    autofree char *source = xasprintf(STORE "/%u", covers->stored++);
    if (mkdirat(covers->writable_dev, in_dev(source), 0755) < 0 || tree_bind(source, path, 0) < 0)
        return fail_errno(err, "cannot hide %s", path);
    (void)remember(covers, path);
    int inside = openat(covers->writable_dev, in_dev(source), O_PATH | O_CLOEXEC);
    return inside < 0 ? fail_errno(err, "cannot hide %s", path) : inside;
}

/* In place, because it may be mounted already. */
static int store(const struct covers *covers, const char *path, const void *content, size_t len)
{
    if (tree_make_point(covers->writable_dev, in_dev(path), false) < 0)
        return -1;
    autoclose int fd = openat(covers->writable_dev, in_dev(path), O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write_all(fd, content, len) < 0 || ftruncate(fd, (off_t)len) < 0)
        return -1;
    return fchmod(fd, 0400);
}

static void forget_reads(const struct covers *covers, const struct cover *cover)
{
    (void)utimensat(covers->writable_dev, in_dev(cover->source),
                    (struct timespec[]){{0}, {.tv_nsec = UTIME_OMIT}}, 0);
}

/* Hidden directories share one empty source, so one that is to hold a file gets its own. */
static int make_point_if_hidden(struct covers *covers, const char *path, struct error *err)
{
    struct stat status;
    struct stat shared;
    if (stat(path, &status) == 0)
        return 0;
    autofree char *directory = nearest_directory(path, &status);
    if (status.st_dev != covers->device || stat(EMPTY_DIRECTORY, &shared) < 0)
        return 0;
    autoclose int inside = status.st_ino == shared.st_ino
                               ? covers_hide_around(covers, directory, err)
                               : tree_copy_writable(directory);
    if (inside < 0 || tree_make_point(inside, path_below(path, directory), false) < 0)
        return fail_errno(err, "cannot provide %s", path);
    return 0;
}

int covers_provide(struct covers *covers, const char *path, const void *content, size_t len,
                   struct error *err)
{
    if (path_within(path, PROVIDED_DIR))
        return store(covers, path, content, len) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
    autofree char *real = real_path(path);
    if (make_point_if_hidden(covers, real, err) < 0)
        return -1;
    struct cover *cover = find_or_remember(covers, real);
    bool is_new = !cover->source;
    if (is_new)
        cover->source = xasprintf(STORE "/%u", covers->stored++);
    if (store(covers, cover->source, content, len) < 0)
        return fail_errno(err, "cannot provide %s", path);
    bool told_reads = cover->tells_reads;
    cover->tells_reads = secret_file_kind(path) != SECRET_FILE_NONE && secret_file_note(content);
    if (cover->tells_reads && !told_reads)
        forget_reads(covers, cover);
    return put_on(covers, cover, is_new, err);
}

int covers_obey(struct covers *covers, const struct msg *msg, struct error *err)
{
    const char *path = buf_text(&msg->body);
    size_t skip = strlen(path) + 1;
    if (msg->type == MSG_PROVIDE_HIDE)
        return covers_hide(covers, path, err);
    if (skip > msg->body.len)
        return fail(err, "a provided file has no content");
    return covers_provide(covers, path, path + skip, msg->body.len - skip, err);
}

void covers_report_reads(struct covers *covers, int events)
{
    for (const struct cover *cover = covers->list; cover < covers->list + covers->count; cover++) {
        struct stat status;
        if (!cover->tells_reads ||
            fstatat(covers->writable_dev, in_dev(cover->source), &status, 0) < 0 ||
            status.st_atime == 0)
            continue;
        (void)!msg_send(events, MSG_COPY_READ, cover->path, strlen(cover->path));
        forget_reads(covers, cover);
    }
}

static int open_watch(const char *directory)
{
    autoclose int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETSIG, SIGRTMIN) < 0 ||
        fcntl(fd, F_NOTIFY, DN_CREATE | DN_MULTISHOT) < 0)
        return -1;
    return steal_fd(&fd);
}

/* dnotify, because closing an inotify instance waits several milliseconds for the kernel, and a
 * user may have only 128 of them. */
static void watch_directory(struct covers *covers, const char *directory)
{
    struct stat now;
    struct stat then;
    const json_t *known = json_object_get(covers->watches, directory);
    int watch = known ? (int)json_integer_value(known) : -1;
    if (stat(directory, &now) < 0 || (known && watch < 0))
        return;
    if (known && fstat(watch, &then) == 0 && same_inode(&then, &now))
        return;
    close_fd(&watch);
    watch = open_watch(directory);
    covers->need_polling |= watch < 0 && errno != EACCES;
    (void)json_object_set_new_nocheck(covers->watches, directory, json_integer(watch));
}

/* What one pass has learnt of the directories on the way to the last path. Most hidden paths are
 * absent and share their first components, so this spares start-up a thousand system calls. */
struct descent {
    struct buf directory; /* the deepest that exists; "" for the root */
    struct buf missing;   /* the name beneath it that does not, or "" */
    json_t *seen;         /* the directories that this pass has watched */
};

/* Watches each directory above the cover that exists, since the host may replace any of them.
 * Returns whether the last is its own. */
static bool descend(struct covers *covers, struct descent *descent, const struct cover *cover)
{
    struct buf *known = &descent->directory;
    while (known->len > 0 &&
           !(starts_with(cover->path, known->data) && cover->path[known->len] == '/'))
        buf_truncate(known, (size_t)(strrchr(known->data, '/') - known->data));
    for (;;) {
        const char *next = strchr(cover->path + known->len + 1, '/');
        autofree char *below = next ? xstrndup(cover->path, (size_t)(next - cover->path)) : NULL;
        struct stat status;
        /* First, so that it tells of whatever appears after the look. */
        const char *directory = known->len ? known->data : "/";
        if (set_add(descent->seen, directory))
            watch_directory(covers, directory);
        bool known_missing = below && streq(below, buf_text(&descent->missing));
        if (!below || known_missing || stat(below, &status) < 0 || !S_ISDIR(status.st_mode)) {
            buf_truncate(&descent->missing, 0);
            buf_add_text(&descent->missing, below ? below : "");
            return !below;
        }
        buf_add_text(known, below + known->len);
    }
}

void covers_forget(struct covers *covers, const char *path)
{
    for (size_t i = covers->count; i-- > 0;) {
        struct cover *cover = &covers->list[i];
        if (!streq(cover->path, path))
            continue;
        while (is_covered(covers, cover) && umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
            continue;
        close_fd(&cover->file);
        free(cover->path);
        free(cover->source);
        memmove(cover, cover + 1, (--covers->count - i) * sizeof *cover);
    }
}

void covers_pause_through(struct covers *covers, int guard)
{
    covers->guard = guard;
}

/* The sandbox stands still until the result is closed. -1 if the guard has not said so. */
static int pause_sandbox(const struct covers *covers)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return -1;
    autoclose int paused = ends[0];
    char byte = 0;
    int sent = msg_send_fds(covers->guard, MSG_PAUSE, NULL, 0, &ends[1], 1);
    close_fd(&ends[1]);
    return sent == 0 && read(paused, &byte, 1) == 1 ? steal_fd(&paused) : -1;
}

/* Lets the host's change happen while nothing inside can look. If the delegation is taken again
 * too soon, the change only waits for another round. */
static int let_change_pass(struct covers *covers, struct cover *cover, struct error *err)
{
    autoclose int paused = pause_sandbox(covers);
    if (paused < 0) {
        covers->need_polling = true; /* the change waits for the next pass */
        return 0;
    }
    delegation_release(cover->file);
    cover->delegated = false;
    for (int step = 0; step < CHANGE_BEGINS_STEPS && is_covered(covers, cover); step++)
        (void)usleep(CHANGE_STEP_US);
    for (int step = 0;; step++) {
        int result = put_on(covers, cover, false, err);
        if (result < 0 || cover->delegated || step == CHANGE_ENDS_STEPS)
            return result;
        (void)usleep(CHANGE_STEP_US);
    }
}

static const char *directory_of(const struct covers *covers, int watch)
{
    const char *directory = NULL;
    const json_t *fd = NULL;
    json_object_foreach (covers->watches, directory, fd) {
        if (watch >= 0 && json_integer_value(fd) == watch)
            return directory;
    }
    return NULL;
}

int covers_refresh(struct covers *covers, int fd, struct error *err)
{
    struct descent descent = {.seen = json_object()};
    autofree char *changed = xstrdup(fd < 0 ? "/" : directory_of(covers, fd) ?: "");
    int result = 0;
    for (size_t i = 0; result == 0 && i < covers->count; i++) {
        struct cover *cover = &covers->list[i];
        if ((fd < 0 || cover->file == fd) && cover->delegated && !delegation_stands(cover->file)) {
            result = let_change_pass(covers, cover, err);
        } else if (*changed && path_within(cover->path, changed) &&
                   descend(covers, &descent, cover)) {
            result = put_on(covers, cover, false, err);
        }
    }
    buf_free(&descent.directory);
    buf_free(&descent.missing);
    json_decref(descent.seen);
    return result;
}

bool covers_need_polling(const struct covers *covers)
{
    for (size_t i = 0; i < covers->count; i++) {
        if (covers->list[i].file >= 0 && !covers->list[i].delegated)
            return true;
    }
    return covers->need_polling;
}
