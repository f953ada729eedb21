/* The events of write verdicts. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/checkout.h"
#include "lib/protocol/event.h"

#include <fcntl.h>

enum {
    MOST_CALLER_BYTES = 1 << 16,
};

static const char *const operation_names[] = {
    [WRITE_OPEN] = "open",         [WRITE_TRUNCATE] = "truncate", [WRITE_MKNOD] = "mknod",
    [WRITE_MKDIR] = "mkdir",       [WRITE_SYMLINK] = "symlink",   [WRITE_LINK] = "link",
    [WRITE_RENAME] = "rename",     [WRITE_EXCHANGE] = "exchange", [WRITE_REMOVE] = "remove",
    [WRITE_METADATA] = "metadata",
};

/* The kernel looks at the mode before it says that a mount is read-only. */
static bool modes_forbid(const char *path, enum write_op kind)
{
    if (kind != WRITE_OPEN && kind != WRITE_MKDIR && kind != WRITE_SYMLINK)
        return false;
    autofree char *parent = path_parent(path);
    if (access(path, W_OK) == 0 || (errno == ENOENT && access(parent, W_OK) == 0))
        return false;
    return errno == EACCES;
}

/* `grants` is what --allow-write has to name, or NULL for the path itself. */
static json_t *write_event(const struct explained_verdict *result, enum write_op kind,
                           const struct strv *grants)
{
    struct verdict verdict = result->verdict;
    verdict.remedy = KEY_NONE;
    if (result->remedies[0] == KEY_ALLOW_WRITE && modes_forbid(result->path, kind))
        verdict.hint = SAY(USER_CANNOT_WRITE);
    json_t *event = event_verdict("write", result->path, &verdict);
    (void)json_object_set_new(event, "operation", json_string(operation_names[kind]));
    if (result->detail)
        (void)json_object_set_new(event, "detail", json_from_text(result->detail));
    for (size_t i = 0; i < MOST_REMEDIES && result->remedies[i] != KEY_NONE; i++) {
        if (result->remedies[i] != KEY_ALLOW_WRITE || !grants) {
            event_add_remedy(event, result->remedies[i], result->path);
            continue;
        }
        for_each_string (grant, grants)
            event_add_remedy(event, KEY_ALLOW_WRITE, *grant);
    }
    return event;
}

json_t *explained_verdict_event(const struct explained_verdict *result, enum write_op kind)
{
    return write_event(result, kind, NULL);
}

void read_process_file(pid_t caller, const char *part, struct buf *out)
{
    autofree char *path = xasprintf("/proc/%d/%s", (int)caller, part);
    struct error err;
    if (caller > 0 && read_file(AT_FDCWD, path, MOST_CALLER_BYTES, out, &err) < 0)
        buf_truncate(out, 0);
}

bool caller_is_named(pid_t caller, const char *const *names)
{
    autobuf struct buf name = {0};
    read_process_file(caller, "comm", &name);
    return text_match(buf_text(&name), streq, names);
}

bool caller_is_git(pid_t caller, const char *const *commands)
{
    autobuf struct buf line = {0};
    read_process_file(caller, "cmdline", &line);
    if (!streq(path_name(buf_text(&line)), "git"))
        return false;
    for (size_t at = 0; at < line.len; at += strlen(line.data + at) + 1) {
        if (text_match(line.data + at, streq, commands))
            return true;
    }
    return false;
}

/* A program that retries in a loop must not fill the event file. */
static bool is_repeat(struct checker *checker, const struct explained_verdict *result, bool stale)
{
    const char *parts[] = {result->path, result->verdict.reason, result->detail};
    uint64_t hash = atomic_load(&checker->seed) + stale;
    for_each_in (part, parts)
        hash = *part ? checker_hash(hash, *part, strlen(*part) + 1) : hash;
    return atomic_exchange(&checker->recorded[hash % RECORDED_SLOTS], hash) == hash;
}

/* The file behind a lock file may need a flag of its own. */
static void unprotect_locked_file(struct checker *checker, json_t *event, const struct strv *grants,
                                  const char *path)
{
    if (grants->count != 2 || !ends_with(path, ".lock") || !starts_with(path, grants->items[0]))
        return;
    struct file_op change = {WRITE_METADATA, .target = {-1, grants->items[0]}};
    autocheck struct op_check locked = op_check_run(checker, &change);
    if (locked.worst.ungranted && locked.worst.remedies[1] == KEY_UNPROTECT)
        event_add_remedy(event, KEY_UNPROTECT, locked.path);
}

void record_check(const struct op_check *check)
{
    /* The commands that update the work tree, and often only warn if they cannot. */
    const char *const *checkout_commands =
        TEXTS("checkout", "switch", "restore", "reset", "merge", "pull", "rebase", "stash",
              "cherry-pick", "revert", "read-tree", "checkout-index");
    struct checker *checker = check->checker;
    const struct file_op *op = check->op;
    const struct write_verdict *worst = &check->worst;
    if (checker->events < 0 || worst->verdict.outcome == OUTCOME_ALLOW)
        return;
    struct explained_verdict result = {worst->verdict, check->path, worst->detail, {KEY_NONE}};
    memcpy(result.remedies, worst->remedies, sizeof result.remedies);
    bool stale = worst->restricted && !strstr(check->path, "/.git/") &&
                 caller_is_git(op->caller, checkout_commands);
    if (is_repeat(checker, &result, stale))
        return;
    autostrv struct strv grants = {0};
    choose_grants(checker->policy, op, &grants);
    json_t *event = write_event(&result, op->kind, &grants);
    unprotect_locked_file(checker, event, &grants, check->path);
    if (op->unseen)
        (void)json_object_set_new(event, UNSEEN_FIELD, json_true());
    if (stale)
        (void)json_object_set_new(event, "stale", json_true());
    bool is_hook = check->role == GIT_HOOK || check->role == GIT_LFS_HOOK;
    if (is_hook && worst->verdict.outcome == OUTCOME_DENY &&
        caller_is_git(op->caller, TEXTS("init", "clone")))
        (void)json_object_set_new(event, "hint", json_string(SAY(GIVE_GIT_TEMPLATE)));
    event_send(checker->events, event);
    if (worst->verdict.outcome != OUTCOME_REPORT)
        return;
    result.verdict =
        (struct verdict){.outcome = OUTCOME_REPORT, .reason = SAY(RENAMED_DIRECTORY_BROUGHT)};
    for_each_string (path, &check->reported) {
        result.path = *path;
        event_send(checker->events, explained_verdict_event(&result, op->kind));
    }
}

void checker_explain_unseen(struct checker *checker, struct file_op op)
{
    op.unseen = true;
    checker_lock(checker, false);
    autocheck struct op_check check = op_check_run(checker, &op);
    if (check.worst.ungranted)
        record_check(&check);
    checker_unlock(checker);
}

void record_report(const struct checker *checker, const char *path, const char *reason)
{
    struct verdict verdict = {.outcome = OUTCOME_REPORT, .reason = reason};
    event_send(checker->events, event_verdict("write", path, &verdict));
}

/* Returns whether the directory is now among those held. It drops the ones that are gone. */
static bool hold_todo_directory(struct checker *checker, const char *path)
{
    autoclose int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat wanted;
    if (directory < 0 || fstat(directory, &wanted) < 0)
        return false;
    hold_lock(&checker->mutex);
    for (size_t i = checker->todo_count; i-- > 0;) {
        struct stat status;
        if (fstat(checker->todo_directories[i], &status) < 0 || status.st_nlink == 0) {
            close_fd(&checker->todo_directories[i]);
            checker->todo_directories[i] = checker->todo_directories[--checker->todo_count];
        } else if (same_inode(&status, &wanted)) {
            return true;
        }
    }
    if (checker->todo_count == MOST_TODO_LISTS)
        return false;
    checker->todo_directories[checker->todo_count++] = steal_fd(&directory);
    return true;
}

/* A list matters only if it is still there at the end, and by then no descriptor can change it. The
 * directory is held open so that it can be renamed meanwhile. */
void record_todo(struct checker *checker, const struct file_op *op)
{
    bool is_list = false;
    for (const char *const *name = git_todo_names; *name; name++)
        is_list |= strcasecmp(path_name(op->target.path), *name) == 0;
    if (!is_list && op->kind != WRITE_RENAME && op->kind != WRITE_EXCHANGE)
        return;
    autofree char *path = is_list ? path_parent(op->target.path) : xstrdup(op->source.path);
    if (!hold_todo_directory(checker, path))
        record_report(checker, op->target.path, SAY(TODO_MAY_RUN_COMMANDS));
}

static void report_if_it_runs(struct checker *checker, int directory, const char *name)
{
    autofree char *parent = descriptor_path(directory);
    autofree char *path = path_join(parent ? parent : "/", name);
    autobuf struct buf content = {0};
    if (end_read(&(struct file_place){directory, path}, MOST_CONTENT_BYTES, &content) < 0
            ? errno != ENOENT
            : git_todo_runs_commands(name, &content))
        record_report(checker, path, SAY(TODO_RUNS_COMMANDS));
}

void checker_finish(struct checker *checker)
{
    checkout_settle(checker, true);
    checker_settle(checker);
    /* The next command of a named sandbox has a summary of its own. */
    for (size_t i = 0; i < RECORDED_SLOTS; i++)
        atomic_store(&checker->recorded[i], 0);
    hold_lock(&checker->mutex);
    for (size_t i = 0; i < checker->todo_count; i++) {
        for (const char *const *name = git_todo_names; *name; name++)
            report_if_it_runs(checker, checker->todo_directories[i], *name);
    }
}
