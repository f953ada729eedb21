/* Files that are judged by content but written in place. The guard never sees write() or close(),
 * so the command gets a file in memory, and what that holds at its last close is judged and copied.
 *
 * The description that is handed out holds a flock(), which the kernel drops at its last close. A
 * command that unlocks early only has an earlier state of its draft judged. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/thread.h"
#include "judge/files.h"
#include "judge/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>

enum {
    MOST_DRAFTS = 64,
};

/* Its thread frees it. */
struct draft {
    struct judge *judge;
    int memory;
    int directory;
    int standing; /* O_PATH: the file that the draft is to replace */
    char *name;
    mode_t mode;  /* of both files, at the start */
    bool created; /* the standing file was made for this draft */
    bool settled;
    struct draft *next;
};

static void draft_free(struct draft *draft)
{
    close_fd(&draft->memory);
    close_fd(&draft->directory);
    close_fd(&draft->standing);
    free(draft->name);
    free(draft);
}

/* The writer may have set the mode through its descriptor or by the name. */
static mode_t final_mode(const struct draft *draft, const struct stat *named)
{
    struct stat status;
    bool changed =
        fstat(draft->memory, &status) == 0 && (status.st_mode & ACCESSPERMS) != draft->mode;
    return changed ? status.st_mode : named->st_mode;
}

/* Under the exclusive lock. */
static void install(struct draft *draft)
{
    autofree char *directory = descriptor_path(draft->directory);
    autofree char *path = directory ? path_join(directory, draft->name) : NULL;
    autobuf struct buf content = {0};
    struct judge_op op = {.kind = WRITE_OPEN, .target = {draft->directory, path}};
    struct stat standing;
    struct stat named;
    /* A file that was removed or replaced meanwhile would have taken the writes with it. */
    if (!path || fstat(draft->standing, &standing) < 0 || end_stat(&op.target, &named) < 0 ||
        standing.st_ino != named.st_ino)
        return;
    if (lseek(draft->memory, 0, SEEK_SET) == 0 &&
        read_all(draft->memory, MOST_CONTENT_BYTES, &content) == 0)
        op.content = &content;
    autoruling struct ruling ruling = {0};
    rule_on(draft->judge, &op, &ruling);
    record_ruling(draft->judge, &op, &ruling);
    /* Another sandbox can make this a git directory again at any moment, so content that was not
     * judged is never installed. */
    if (!ruling.worst.by_content && verdict_allows(&ruling.worst.verdict))
        record_failure(draft->judge, path, ESTALE);
    if (!ruling.worst.by_content || !op.content || !verdict_allows(&ruling.worst.verdict)) {
        if (draft->created)
            (void)unlinkat(draft->directory, draft->name, 0);
    } else if (end_install(&op.target, &content, final_mode(draft, &named), 0) < 0) {
        record_failure(draft->judge, path, errno);
    }
}

static bool is_ripe(const struct draft *draft)
{
    return !draft->settled && flock(draft->memory, LOCK_EX | LOCK_NB) == 0;
}

/* The oldest one, so that the last write wins. */
static struct draft *find_ripe(struct judge *judge)
{
    struct draft *ripe = NULL;
    (void)pthread_mutex_lock(&judge->mutex);
    for (struct draft *draft = judge->drafts; draft; draft = draft->next) {
        if (is_ripe(draft))
            ripe = draft;
    }
    (void)pthread_mutex_unlock(&judge->mutex);
    return ripe;
}

void judge_settle(struct judge *judge)
{
    if (atomic_load(&judge->draft_count) == 0 || !find_ripe(judge))
        return;
    judge_lock(judge, true);
    for (struct draft *draft = find_ripe(judge); draft; draft = find_ripe(judge)) {
        install(draft);
        (void)pthread_mutex_lock(&judge->mutex);
        draft->settled = true;
        (void)pthread_mutex_unlock(&judge->mutex);
    }
    judge_unlock(judge);
}

static void *await_close(void *argument)
{
    struct draft *draft = argument;
    struct judge *judge = draft->judge;
    while (flock(draft->memory, LOCK_EX) < 0 && errno == EINTR)
        continue;
    judge_settle(judge);
    /* The lock keeps the draft alive for a thread that is installing it. */
    judge_lock(judge, true);
    (void)pthread_mutex_lock(&judge->mutex);
    struct draft **link = &judge->drafts;
    while (*link != draft)
        link = &(*link)->next;
    *link = draft->next;
    draft_free(draft);
    judge_unlock(judge);
    atomic_fetch_sub(&judge->draft_count, 1);
    (void)pthread_cond_broadcast(&judge->no_drafts);
    (void)pthread_mutex_unlock(&judge->mutex);
    return NULL;
}

void drafts_wait(struct judge *judge)
{
    (void)pthread_mutex_lock(&judge->mutex);
    while (judge->drafts)
        (void)pthread_cond_wait(&judge->no_drafts, &judge->mutex);
    (void)pthread_mutex_unlock(&judge->mutex);
}

/* Makes sure of the standing file, and gives the draft what an open() would find in it. */
static int prepare(struct draft *draft, const struct judge_op *op, const struct buf *initial)
{
    const struct judge_end *target = &op->target;
    autofree char *parent = path_parent(target->path);
    draft->memory = memfd_create("draft", MFD_CLOEXEC);
    draft->directory = openat(end_directory(target), target->directory >= 0 ? "." : parent,
                              O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (draft->memory < 0 || draft->directory < 0)
        return -1;
    struct stat status;
    draft->created = end_stat(target, &status) < 0;
    if (draft->created ? end_install(target, initial, op->mode, 0) < 0
                       : faccessat(draft->directory, draft->name, W_OK, AT_EACCESS) < 0)
        return -1;
    draft->standing = openat(draft->directory, draft->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    autobuf struct buf kept = {0};
    if (draft->standing < 0 || (!draft->created && !(op->flags & O_TRUNC) &&
                                end_read(target, MOST_CONTENT_BYTES, &kept) < 0))
        return -1;
    return write_all(draft->memory, kept.data, kept.len);
}

static int hand_out(struct draft *draft, int flags)
{
    autofree char *path = xasprintf("/proc/self/fd/%d", draft->memory);
    autoclose int fd = open(path, (flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)) | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(draft->standing, &status) < 0)
        return -1;
    draft->mode = status.st_mode & ACCESSPERMS;
    return fchmod(fd, draft->mode) < 0 ? -1 : steal_fd(&fd);
}

int draft_open(struct judge *judge, const struct judge_op *op, const struct buf *initial)
{
    if (atomic_load(&judge->draft_count) >= MOST_DRAFTS)
        return -ENFILE;
    struct draft *draft = xmalloc(sizeof *draft);
    *draft = (struct draft){judge, -1, -1, -1, .name = xstrdup(path_name(op->target.path))};
    autoclose int fd = prepare(draft, op, initial) < 0 ? -1 : hand_out(draft, op->flags);
    /* The thread cannot get past the flock() before this function has returned. */
    if (fd < 0 || thread_start(await_close, draft) < 0) {
        int cause = errno;
        if (draft->created && draft->standing >= 0)
            (void)unlinkat(draft->directory, draft->name, 0);
        draft_free(draft);
        return -cause;
    }
    (void)pthread_mutex_lock(&judge->mutex);
    draft->next = judge->drafts;
    judge->drafts = draft;
    atomic_fetch_add(&judge->draft_count, 1);
    (void)pthread_mutex_unlock(&judge->mutex);
    return steal_fd(&fd);
}
