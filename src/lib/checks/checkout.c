#include "lib/checks/checkout.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/survey.h"
#include "lib/policy/protected.h"
#include "lib/protocol/event.h"

#include <fcntl.h>
#include <limits.h>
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

static bool is_in_repository(const struct checker *checker, const char *path)
{
    const char *below = path_below(path, checker->policy->workspace);
    return (below && path_within(below, ".git")) || is_in_own_git_dir(checker, path);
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
        caller_is_git(op->caller, TEXTS("clone")) && is_in_repository(checker, op->target.path))
        (void)launcher_ask_git(checker, GIT_ASK_CLONED, workspace, 0, NULL);
    pid_t failed = op->caller;
    return op->kind == WRITE_RENAME && streq(name, "index") && failed > 0 &&
                   atomic_compare_exchange_strong(&checker->failed_checkout, &failed, 0)
               ? -EACCES
               : 0;
}

bool checkout_may_be(const struct op_check *check)
{
    const struct file_op *op = check->op;
    const char *name = policy_below_workspace(check->checker->policy, op->target.path);
    const struct write_verdict *worst = &check->worst;
    if (!name || check->checker->events < 0 || !worst->restricted || worst->verdict.rule ||
        worst->remedies[0] != KEY_UNPROTECT || check->role != GIT_ORDINARY ||
        !streq(check->path, op->target.path) || !protected_in_project(name) ||
        strstr(name, ".bawn-") || !caller_is_named(op->caller, TEXTS("git\n")))
        return false;
    if (op->kind == WRITE_OPEN)
        return (op->flags & O_CREAT) && !op->existing;
    return op->kind == WRITE_REMOVE || op->kind == WRITE_MKDIR || op->kind == WRITE_SYMLINK;
}

static bool remove_name(struct checker *checker, const struct file_place *end, int *result)
{
    mode_t mode = end_mode(end);
    autobuf struct buf content = {0};
    if (S_ISLNK(mode)) {
        ssize_t len = readlinkat(end_directory(end), end_name(end), buf_reserve(&content, PATH_MAX),
                                 PATH_MAX);
        buf_commit(&content, len > 0 ? (size_t)len : 0);
    } else if (!mode || (!S_ISDIR(mode) && end_read(end, MOST_CONTENT_BYTES, &content) < 0)) {
        return false;
    }
    enum git_question question = S_ISDIR(mode) ? GIT_ASK_KNOWN : GIT_ASK_REMOVE;
    if (!launcher_ask_git(checker, question, end->path, mode, &content))
        return false;
    int flags = S_ISDIR(mode) ? AT_REMOVEDIR : 0;
    *result = unlinkat(end_directory(end), end_name(end), flags) < 0 ? -errno : 0;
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
    autofree char *target = git_pointer_target(end->path, op->link_text);
    struct file_op change = {WRITE_METADATA, .target = {-1, target}};
    autocheck struct op_check there = op_check_run(checker, &change);
    if (verdict_allows(&there.worst.verdict) && access(target, F_OK) == 0)
        return false;
    *result = symlinkat(op->link_text, end_directory(end), end_name(end)) < 0 ? -errno : 0;
    record_report(checker, end->path, reason);
    hold_lock(&checker->mutex);
    survey_follow(&checker->scope, end->path, built_in_cause(SAY(PROTECTED_NAME_LINK)));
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
    autoclose int directory = fcntl(op->target.directory, F_DUPFD_CLOEXEC, 0);
    autofree char *name = xasprintf(COPY_PREFIX "%016jx", (uintmax_t)random);
    int fd =
        openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, op->mode & ACCESSPERMS);
    if (fd < 0)
        return -errno;
    struct checkout *checkout = xmalloc(sizeof *checkout);
    *checkout = (struct checkout){.directory = steal_fd(&directory),
                                  .file = open(fd_path(fd).text, O_RDONLY | O_CLOEXEC),
                                  .path = xstrdup(op->target.path),
                                  .work_name = steal(name),
                                  .reason = reason,
                                  .writer = op->caller,
                                  .next = checker->checkouts};
    checker->checkouts = checkout;
    atomic_fetch_add(&checker->checkout_count, 1);
    return fd;
}

bool checkout_perform(const struct op_check *check, int *result)
{
    struct checker *checker = check->checker;
    const struct file_op *op = check->op;
    const struct file_place *end = &op->target;
    const char *reason = check->worst.verdict.reason;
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
    bool leased = fcntl(checkout->file, F_SETSIG, LEASE_SIGNAL) == 0 &&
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
        record_report(checker, checkout->path, checkout->reason);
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
