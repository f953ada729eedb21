/* Files that are judged by content but written in place. The guard never sees write() or close(),
 * so the command gets a file in memory, and what that holds at its last close is judged and copied.
 *
 * Each description that is handed out holds a shared flock(), which the kernel drops at its last
 * close. A command that unlocks early only has an earlier state of its draft judged.
 *
 * Reads are not trapped either. A lease on the real file makes whoever opens it wait until the
 * draft has been copied, so a write reads back at once. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/thread.h"
#include "lib/checks/checkout.h"
#include "lib/checks/op_check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>

enum {
    MOST_DRAFTS = 64,
    /* Between two looks at whether a draft was closed. Only stat() can notice the delay. */
    FIRST_PAUSE_NS = 50000,
    LAST_PAUSE_NS = 50000000,
};

/* Its thread frees it. It changes only under the exclusive lock. */
struct draft {
    struct checker *checker;
    int memory;
    int directory;
    int standing; /* O_PATH: the file that the draft is to replace */
    int lease;    /* on the standing file, or -1 */
    char *name;
    /* What the standing file holds. The lease keeps the checker out of it too. */
    struct buf previous;
    mode_t mode;  /* of both files, at the start */
    bool created; /* the standing file was made for this draft */
    bool settled; /* and no longer in the checker's list */
    struct draft *next;
};

/* A verdict on what a draft holds now. */
struct review {
    char *path;
    struct buf content;
    struct file_op op;
    struct op_check check;
    struct stat named;
    bool in_place; /* the draft's name still leads to the standing file */
};

static void review_free(struct review *review)
{
    free(review->path);
    buf_free(&review->content);
    op_check_free(&review->check);
}

#define autoreview __attribute__((cleanup(review_free)))

static void draft_free(struct draft *draft)
{
    close_fd(&draft->memory);
    close_fd(&draft->directory);
    close_fd(&draft->standing);
    close_fd(&draft->lease);
    buf_free(&draft->previous);
    free(draft->name);
    free(draft);
}

static bool is_file(int fd, const struct stat *file)
{
    struct stat status;
    return fstat(fd, &status) == 0 && same_inode(&status, file);
}

/* Returns whether the content may be installed. Another sandbox can make a directory a git
 * directory again at any moment, so content that the verdict did not look at may not. */
static bool review_draft(const struct draft *draft, struct review *review)
{
    autofree char *directory = descriptor_path(draft->directory);
    review->path = path_join(directory ? directory : "/", draft->name);
    review->op = (struct file_op){.kind = WRITE_OPEN,
                                  .target = {draft->directory, review->path},
                                  .previous = draft->lease >= 0 ? &draft->previous : NULL};
    review->in_place = directory && end_stat(&review->op.target, &review->named) == 0 &&
                       is_file(draft->standing, &review->named);
    if (!review->in_place)
        return false;
    if (lseek(draft->memory, 0, SEEK_SET) == 0 &&
        read_all(draft->memory, MOST_CONTENT_BYTES, &review->content) == 0)
        review->op.content = &review->content;
    review->check = op_check_run(draft->checker, &review->op);
    return review->check.worst.by_content && review->op.content &&
           !op_check_refused(&review->check);
}

static void take_lease(struct draft *draft)
{
    draft->lease = open(fd_path(draft->standing).text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    buf_truncate(&draft->previous, 0);
    if (draft->lease < 0 || !lease_take(draft->lease) ||
        read_all(draft->lease, MOST_CONTENT_BYTES, &draft->previous) < 0) {
        close_fd(&draft->lease);
        buf_truncate(&draft->previous, 0);
    }
}

/* Puts a new standing file in place, leased from its first moment. Hands the old lease on. */
static int replace_standing(struct draft *draft, const struct file_place *target,
                            const struct buf *content, mode_t mode, int *old_lease)
{
    int lease = -1;
    if (end_install(target, content, mode, 0, &lease) < 0)
        return -1;
    *old_lease = draft->lease;
    draft->lease = lease;
    close_fd(&draft->standing);
    draft->standing = openat(draft->directory, draft->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (content != &draft->previous) {
        buf_truncate(&draft->previous, 0);
        buf_add(&draft->previous, content->data, content->len);
    }
    return draft->standing < 0 ? -1 : 0;
}

/* The readers that wait for a lease have found the old file already, so it gets the content too,
 * once no name leads to it. */
static void serve_waiting(int lease, const struct buf *content)
{
    struct stat old;
    if (lease >= 0 && fstat(lease, &old) == 0 && old.st_nlink == 0 && ftruncate(lease, 0) == 0)
        (void)!pwrite(lease, content->data, content->len, 0);
}

static int install(struct draft *draft, const struct review *review, int *old_lease)
{
    struct stat written;
    if (fstat(draft->memory, &written) < 0)
        return -1;
    /* The writer may have set the mode through its descriptor or by the name. */
    bool changed = (written.st_mode & ACCESSPERMS) != draft->mode;
    if (replace_standing(draft, &review->op.target, &review->content,
                         changed ? written.st_mode : review->named.st_mode, old_lease) < 0)
        return -1;
    (void)utimensat(draft->directory, draft->name,
                    (struct timespec[]){written.st_atim, written.st_mtim}, AT_SYMLINK_NOFOLLOW);
    serve_waiting(*old_lease, &review->content);
    return 0;
}

/* For readers that come while the draft is still open. One of them may have found the old file
 * after the first review, and after a further write, so they all get a second one. */
static void show_to_readers(struct draft *draft)
{
    autoreview struct review first = {0};
    autoreview struct review second = {0};
    autoclose int old = -1;
    if (review_draft(draft, &first))
        (void)install(draft, &first, &old);
    else if (first.in_place)
        (void)replace_standing(draft, &first.op.target, &draft->previous, first.named.st_mode,
                               &old);
    if (old < 0)
        close_fd(&draft->lease);
    else if (review_draft(draft, &second))
        serve_waiting(old, &second.content);
}

static void settle(struct draft *draft)
{
    autoreview struct review review = {0};
    autoclose int old = -1;
    struct stat standing;
    if (review_draft(draft, &review)) {
        record_check(&review.check);
        if (install(draft, &review, &old) < 0)
            failed_keep(draft->checker, &review.op.target, draft->memory, errno);
    } else if (fstat(draft->standing, &standing) < 0 || standing.st_nlink > 0) {
        if (op_check_refused(&review.check))
            refused_keep(&review.check, draft->memory);
        else
            failed_keep(draft->checker, &review.op.target, draft->memory, ESTALE);
        if (review.in_place && draft->created)
            (void)unlinkat(draft->directory, draft->name, 0);
    }
    close_fd(&draft->lease);
    struct draft **link = &draft->checker->drafts;
    while (*link != draft)
        link = &(*link)->next;
    *link = draft->next;
    draft->settled = true;
}

/* Under either lock. The oldest one, so that the last write wins. */
static struct draft *find_closed(struct checker *checker)
{
    struct draft *closed = NULL;
    for (struct draft *draft = checker->drafts; draft; draft = draft->next) {
        if (flock(draft->memory, LOCK_EX | LOCK_NB) == 0)
            closed = draft;
    }
    return closed;
}

static void settle_closed(struct checker *checker)
{
    for (struct draft *draft = find_closed(checker); draft; draft = find_closed(checker))
        settle(draft);
}

void checker_settle(struct checker *checker)
{
    checkout_settle(checker, false);
    if (atomic_load(&checker->draft_count) == 0)
        return;
    checker_lock(checker, false);
    bool any_closed = find_closed(checker) != NULL;
    checker_unlock(checker);
    if (!any_closed)
        return;
    checker_lock(checker, true);
    settle_closed(checker);
    checker_unlock(checker);
}

/* Under either lock, which keeps the list still. */
static struct draft *find_by_file(struct checker *checker, const struct stat *file)
{
    for (struct draft *draft = checker->drafts; draft; draft = draft->next) {
        if (is_file(draft->memory, file) || is_file(draft->standing, file))
            return draft;
    }
    return NULL;
}

bool checker_will_refuse(struct checker *checker, int fd)
{
    struct stat file;
    if (atomic_load(&checker->draft_count) == 0 || fstat(fd, &file) < 0 || file.st_nlink > 0)
        return false;
    checker_lock(checker, true);
    const struct draft *draft = find_by_file(checker, &file);
    autoreview struct review review = {0};
    bool refused = draft && !review_draft(draft, &review) && review.in_place;
    checker_unlock(checker);
    return refused;
}

static void *watch(void *argument)
{
    struct draft *draft = argument;
    struct checker *checker = draft->checker;
    sigset_t reader;
    (void)sigemptyset(&reader);
    (void)sigaddset(&reader, LEASE_SIGNAL);
    checker_lock(checker, true);
    long pause = FIRST_PAUSE_NS;
    for (settle_closed(checker); !draft->settled; settle_closed(checker)) {
        if (draft->lease >= 0 && fcntl(draft->lease, F_GETLEASE) != F_WRLCK)
            show_to_readers(draft);
        if (draft->lease < 0)
            take_lease(draft);
        (void)fcntl(draft->lease, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
        checker_unlock(checker);
        (void)sigtimedwait(&reader, NULL, &(struct timespec){.tv_nsec = pause});
        pause = pause < LAST_PAUSE_NS / 2 ? pause * 2 : LAST_PAUSE_NS;
        checker_lock(checker, true);
    }
    draft_free(draft);
    atomic_fetch_sub(&checker->draft_count, 1);
    checker_unlock(checker);
    return NULL;
}

/* Makes sure of the standing file, and gives the draft what an open() would find in it. */
static int prepare(struct draft *draft, const struct file_op *op, const struct buf *initial)
{
    const struct file_place *target = &op->target;
    autofree char *parent = path_parent(target->path);
    draft->memory = memfd_create("draft", MFD_CLOEXEC);
    draft->directory = openat(end_directory(target), target->directory >= 0 ? "." : parent,
                              O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (draft->memory < 0 || draft->directory < 0)
        return -1;
    draft->created = !end_mode(target);
    autoclose int old = -1;
    if (draft->created ? replace_standing(draft, target, initial, op->mode, &old) < 0
                       : faccessat(draft->directory, draft->name, W_OK, AT_EACCESS) < 0)
        return -1;
    if (!draft->created) {
        draft->standing = openat(draft->directory, draft->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        take_lease(draft);
    }
    struct stat status;
    if (fstat(draft->standing, &status) < 0)
        return -1;
    draft->mode = status.st_mode & ACCESSPERMS;
    /* Someone is reading it, perhaps another sandbox's guard. */
    if (!draft->created && draft->lease < 0 &&
        (end_read(target, MOST_CONTENT_BYTES, &draft->previous) < 0 ||
         replace_standing(draft, target, &draft->previous, draft->mode, &old) < 0))
        return -1;
    if (draft->created || (op->flags & O_TRUNC))
        return 0;
    return write_all(draft->memory, draft->previous.data, draft->previous.len);
}

static int hand_out(const struct draft *draft, int flags)
{
    autoclose int fd = open(fd_path(draft->memory).text,
                            (flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)) | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0 || ((flags & O_TRUNC) && ftruncate(fd, 0) < 0))
        return -1;
    return steal_fd(&fd);
}

struct draft *draft_find(struct checker *checker, const struct file_op *op)
{
    struct stat file;
    if (atomic_load(&checker->draft_count) == 0 || op->kind != WRITE_OPEN || (op->flags & O_EXCL) ||
        end_stat(&op->target, &file) < 0)
        return NULL;
    return find_by_file(checker, &file);
}

bool draft_join(struct draft *draft, int flags, int *result)
{
    int fd = hand_out(draft, flags);
    *result = fd < 0 ? -errno : fd;
    if (*result == -EWOULDBLOCK)
        settle(draft);
    return *result != -EWOULDBLOCK;
}

int draft_open(struct checker *checker, const struct file_op *op, const struct buf *initial)
{
    if (atomic_load(&checker->draft_count) >= MOST_DRAFTS)
        return -ENFILE;
    struct draft *draft = xmalloc(sizeof *draft);
    *draft = (struct draft){checker, -1, -1, -1, -1, .name = xstrdup(path_name(op->target.path))};
    autoclose int fd = prepare(draft, op, initial) < 0 ? -1 : hand_out(draft, op->flags);
    /* The thread waits for the exclusive lock, so it does nothing before this has returned. */
    if (fd < 0 || fchmod(fd, draft->mode) < 0 || thread_start(watch, draft) < 0) {
        int cause = errno;
        if (draft->created && draft->standing >= 0)
            (void)unlinkat(draft->directory, draft->name, 0);
        draft_free(draft);
        return -cause;
    }
    draft->next = checker->drafts;
    checker->drafts = draft;
    atomic_fetch_add(&checker->draft_count, 1);
    return steal_fd(&fd);
}
