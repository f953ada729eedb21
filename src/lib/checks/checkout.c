#include "lib/checks/checkout.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/checks/launcher.h"
#include "lib/checks/survey.h"
#include "lib/policy/protected.h"
#include "lib/protocol/event.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

enum {
    MOST_WAITING = 64,
    SECOND_NS = 1000000000,
    MARGIN_NS = 100000000,
};

struct checkout {
    int directory;
    int file; /* for reading */
    char *path;
    char *work_name;
    const char *reason; /* why the path is protected */
    pid_t writer;
    struct checkout *next;
};

static const char *const cloning[] = {"clone", NULL};

static bool is_in_repository(const struct checker *checker, const char *path)
{
    const char *below = path_below(path, checker->policy->workspace);
    if (below && path_within(below, ".git"))
        return true;
    for_each_string (own, &checker->git.own) {
        if (path_within(path, *own))
            return true;
    }
    return false;
}

int checkout_observe(struct checker *checker, const struct file_op *op)
{
    const char *workspace = checker->policy->workspace;
    const char *name = path_name(op->target.path);
    if (checker->events < 0 || !workspace)
        return 0;
    /* Even git status takes the index's lock. */
    bool locks_index = streq(name, "index.lock");
    if (!locks_index && !atomic_load(&checker->git_announced) &&
        is_in_repository(checker, op->target.path)) {
        (void)launcher_ask_git(checker, GIT_ASK_BEGIN, workspace, 0, NULL);
        atomic_store(&checker->git_announced, true);
    }
    if (op->kind == WRITE_OPEN && (locks_index || streq(name, "HEAD.lock")) &&
        caller_is_git(op->caller, cloning) && is_in_repository(checker, op->target.path))
        (void)launcher_ask_git(checker, GIT_ASK_CLONED, workspace, 0, NULL);
    pid_t failed = op->caller;
    return op->kind == WRITE_RENAME && streq(name, "index") && failed > 0 &&
                   atomic_compare_exchange_strong(&checker->failed_checkout, &failed, 0)
               ? -EACCES
               : 0;
}

bool checkout_may_be(const struct checker *checker, const struct file_op *op,
                     const struct op_verdict *op_verdict)
{
    const char *workspace = checker->policy->workspace;
    const char *name = workspace ? path_below(op->target.path, workspace) : NULL;
    const struct write_verdict *worst = &op_verdict->worst;
    if (!name || checker->events < 0 || !worst->restricted || worst->verdict.rule ||
        worst->remedies[0] != KEY_UNPROTECT || op_verdict->role != GIT_ORDINARY ||
        !streq(op_verdict->path, op->target.path) || !protected_in_project(name) ||
        strstr(name, ".bawn-"))
        return false;
    autobuf struct buf program = {0};
    read_process_file(op->caller, "comm", &program);
    return streq(buf_text(&program), "git\n") &&
           (op->kind == WRITE_OPEN
                ? (op->flags & O_CREAT) && !op->existing
                : op->kind == WRITE_REMOVE || op->kind == WRITE_MKDIR || op->kind == WRITE_SYMLINK);
}

static void report(const struct checker *checker, const char *path, const char *reason)
{
    struct verdict verdict = {.outcome = OUTCOME_REPORT, .reason = reason};
    event_send(checker->events, event_verdict("write", path, &verdict));
}

static bool remove_name(struct checker *checker, const struct file_place *end, int *result)
{
    struct stat status;
    autobuf struct buf content = {0};
    if (end_stat(end, &status) < 0)
        return false;
    if (S_ISLNK(status.st_mode)) {
        ssize_t len = readlinkat(end_directory(end), end_name(end), buf_reserve(&content, PATH_MAX),
                                 PATH_MAX);
        buf_commit(&content, len > 0 ? (size_t)len : 0);
    }
    bool is_directory = S_ISDIR(status.st_mode);
    if ((!is_directory && !S_ISLNK(status.st_mode) &&
         end_read(end, MOST_CONTENT_BYTES, &content) < 0) ||
        !launcher_ask_git(checker, is_directory ? GIT_ASK_KNOWN : GIT_ASK_REMOVE, end->path,
                          status.st_mode, &content))
        return false;
    *result = unlinkat(end_directory(end), end_name(end), is_directory ? AT_REMOVEDIR : 0) < 0
                  ? -errno
                  : 0;
    return true;
}

static bool make_link(struct checker *checker, const struct file_op *op, const char *reason,
                      int *result)
{
    const struct file_place *end = &op->target;
    const struct buf text = {.data = (char *)op->link_text, .len = strlen(op->link_text)};
    if (!launcher_ask_git(checker, GIT_ASK_INSTALL, end->path, S_IFLNK, &text))
        return false;
    /* The command could have written the place that it leads to, while that had no restriction. */
    autofree char *parent = path_parent(end->path);
    autofree char *spelled = path_join(parent, op->link_text);
    autofree char *target = real_path(spelled);
    autoop_verdict struct op_verdict there = {0};
    rule_on(checker, &(struct file_op){.kind = WRITE_METADATA, .target = {-1, target}}, &there);
    if (verdict_allows(&there.worst.verdict) && access(target, F_OK) == 0)
        return false;
    *result = symlinkat(op->link_text, end_directory(end), end_name(end)) < 0 ? -errno : 0;
    (void)pthread_mutex_lock(&checker->mutex);
    survey_follow(
        &checker->scope, end->path,
        (struct restriction_cause){RESTRICTION_PROTECT, NULL, SAY(PROTECTED_NAME_LINK), NULL});
    (void)pthread_mutex_unlock(&checker->mutex);
    report(checker, end->path, reason);
    return true;
}

static void checkout_free(struct checkout *checkout)
{
    close_fd(&checkout->directory);
    close_fd(&checkout->file);
    free(checkout->path);
    free(checkout->work_name);
    free(checkout);
}

/* The rename changes the file's ctime, of which git compares the seconds. */
static void avoid_end_of_second(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    if (now.tv_nsec > SECOND_NS - MARGIN_NS)
        (void)nanosleep(&(struct timespec){.tv_nsec = SECOND_NS - now.tv_nsec + MARGIN_NS / 10},
                        NULL);
}

static int open_work_file(struct checker *checker, const struct file_op *op, const char *reason)
{
    uint64_t random = 0;
    if (atomic_load(&checker->checkout_count) >= MOST_WAITING ||
        getrandom(&random, sizeof random, 0) < 0)
        return -ENFILE;
    avoid_end_of_second();
    struct checkout *checkout = xmalloc(sizeof *checkout);
    *checkout = (struct checkout){.directory = fcntl(op->target.directory, F_DUPFD_CLOEXEC, 0),
                                  .path = xstrdup(op->target.path),
                                  .work_name = xasprintf(COPY_PREFIX "%016jx", (uintmax_t)random),
                                  .reason = reason,
                                  .writer = op->caller,
                                  .next = checker->checkouts};
    int fd = openat(checkout->directory, checkout->work_name,
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, op->mode & ACCESSPERMS);
    int code = errno;
    checkout->file = fd < 0 ? -1 : open(fd_path(fd).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        checkout_free(checkout);
        return -code;
    }
    checker->checkouts = checkout;
    atomic_fetch_add(&checker->checkout_count, 1);
    return fd;
}

bool checkout_perform(struct checker *checker, const struct file_op *op,
                      const struct op_verdict *op_verdict, int *result)
{
    const struct file_place *end = &op->target;
    const char *reason = op_verdict->worst.verdict.reason;
    if (op->kind == WRITE_REMOVE)
        return remove_name(checker, end, result);
    if (op->kind == WRITE_SYMLINK)
        return make_link(checker, op, reason, result);
    if (!launcher_ask_git(checker, GIT_ASK_KNOWN, end->path, 0, NULL))
        return false;
    if (op->kind == WRITE_OPEN)
        *result = open_work_file(checker, op, reason);
    else
        *result = mkdirat(end_directory(end), end_name(end), op->mode) < 0 ? -errno : 0;
    return true;
}

static void refuse(struct checker *checker, const struct checkout *checkout)
{
    struct verdict verdict = verdict_deny(NULL, SAY(VERSION_NOT_YOURS), KEY_UNPROTECT);
    verdict.hint = SAY(PULL_OUTSIDE);
    event_send(checker->events, event_verdict("write", checkout->path, &verdict));
    (void)unlinkat(checkout->directory, checkout->work_name, 0);
    atomic_store(&checker->failed_checkout, checkout->writer);
}

/* The kernel gives no lease on a file that is open for writing. Returns false to wait for one. */
static bool settle(struct checker *checker, const struct checkout *checkout, bool last)
{
    bool leased = fcntl(checkout->file, F_SETSIG, SIGURG) == 0 &&
                  fcntl(checkout->file, F_SETLEASE, F_RDLCK) == 0;
    if (!leased && errno == EAGAIN && !last)
        return false;
    autobuf struct buf content = {0};
    autofree char *directory = descriptor_path(checkout->directory);
    autofree char *parent = path_parent(checkout->path);
    if (leased && directory && streq(directory, parent) &&
        read_all(checkout->file, MOST_CONTENT_BYTES, &content) == 0 &&
        launcher_ask_git(checker, GIT_ASK_INSTALL, checkout->path, S_IFREG, &content) &&
        renameat2(checkout->directory, checkout->work_name, checkout->directory,
                  path_name(checkout->path), RENAME_NOREPLACE) == 0)
        report(checker, checkout->path, checkout->reason);
    else
        refuse(checker, checkout);
    return true;
}

void checkout_settle(struct checker *checker, bool last)
{
    if (atomic_load(&checker->checkout_count) == 0)
        return;
    checker_lock(checker, true);
    for (struct checkout **link = &checker->checkouts; *link;) {
        struct checkout *checkout = *link;
        if (!settle(checker, checkout, last)) {
            link = &checkout->next;
            continue;
        }
        *link = checkout->next;
        checkout_free(checkout);
        atomic_fetch_sub(&checker->checkout_count, 1);
    }
    checker_unlock(checker);
}
