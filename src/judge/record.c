/* The events of write verdicts. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/checkout.h"
#include "judge/files.h"
#include "judge/grants.h"
#include "judge/state.h"
#include "report/event.h"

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
static json_t *write_event(const struct judgement *result, enum write_op kind,
                           const struct strv *grants)
{
    struct verdict verdict = result->verdict;
    verdict.remedy = KEY_NONE;
    if (result->remedies[0] == KEY_ALLOW_WRITE && modes_forbid(result->path, kind))
        verdict.hint = "your user cannot write there outside the sandbox either";
    json_t *event = event_verdict("write", result->path, &verdict);
    (void)json_object_set_new(event, "operation", json_string(operation_names[kind]));
    if (result->detail)
        (void)json_object_set_new(event, "detail", json_from_text(result->detail));
    for (size_t i = 0; i < MOST_REMEDIES && result->remedies[i] != KEY_NONE; i++) {
        if (result->remedies[i] != KEY_ALLOW_WRITE || !grants) {
            event_add_fix(event, result->remedies[i], result->path);
            continue;
        }
        for_each_string (grant, grants)
            event_add_fix(event, KEY_ALLOW_WRITE, *grant);
    }
    return event;
}

json_t *judgement_event(const struct judgement *result, enum write_op kind)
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

/* The commands that update the work tree, and often only warn if they cannot. */
static const char *const checkout_commands[] = {
    "checkout", "switch",      "restore", "reset",     "merge",          "pull", "rebase",
    "stash",    "cherry-pick", "revert",  "read-tree", "checkout-index", NULL,
};
static const char *const init_commands[] = {"init", "clone", NULL};

bool caller_is_git(pid_t caller, const char *const *commands)
{
    autobuf struct buf line = {0};
    read_process_file(caller, "cmdline", &line);
    if (!streq(path_name(buf_text(&line)), "git"))
        return false;
    for (size_t at = 0; at < line.len; at += strlen(line.data + at) + 1) {
        for (const char *const *command = commands; *command; command++) {
            if (streq(line.data + at, *command))
                return true;
        }
    }
    return false;
}

static void mark_stale(json_t *event, const char *path)
{
    autofree char *parent = path_parent(path);
    autobuf struct buf hint = {0};
    buf_add_text(&hint, "outside the sandbox, review `git diff` and run: git -C ");
    text_shell_quote(&hint, parent);
    buf_add_text(&hint, " restore -- ");
    text_shell_quote(&hint, path_name(path));
    buf_add_text(&hint, " (or delete it, if git no longer tracks it)");
    (void)json_object_set_new(event, "stale", json_true());
    (void)json_object_set_new(event, "hint", json_from_text(hint.data));
}

/* A program that retries in a loop must not fill the event file. */
static bool is_repeat(struct judge *judge, const struct judgement *result, bool stale)
{
    const char *parts[] = {result->path, result->verdict.reason, result->detail};
    uint64_t hash = atomic_load(&judge->seed) + stale;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        hash = parts[i] ? judge_hash(hash, parts[i], strlen(parts[i]) + 1) : hash;
    return atomic_exchange(&judge->recorded[hash % RECORDED_SLOTS], hash) == hash;
}

/* The file behind a lock file may need a flag of its own. */
static void unprotect_locked_file(struct judge *judge, json_t *event, const struct strv *grants,
                                  const char *path)
{
    if (grants->count != 2 || !ends_with(path, ".lock") || !starts_with(path, grants->items[0]))
        return;
    autoruling struct ruling locked = {0};
    rule_on(judge, &(struct judge_op){.kind = WRITE_METADATA, .target = {-1, grants->items[0]}},
            &locked);
    if (locked.worst.ungranted && locked.worst.remedies[1] == KEY_UNPROTECT)
        event_add_fix(event, KEY_UNPROTECT, locked.path);
}

void record_ruling(struct judge *judge, const struct judge_op *op, const struct ruling *ruling)
{
    const struct write_verdict *worst = &ruling->worst;
    if (judge->events < 0 || worst->verdict.outcome == OUTCOME_ALLOW)
        return;
    struct judgement result = {worst->verdict, ruling->path, worst->detail, {KEY_NONE}};
    memcpy(result.remedies, worst->remedies, sizeof result.remedies);
    bool stale = worst->fenced && !strstr(ruling->path, "/.git/") &&
                 caller_is_git(op->caller, checkout_commands);
    if (is_repeat(judge, &result, stale))
        return;
    autostrv struct strv grants = {0};
    choose_grants(judge->policy, op, &grants);
    json_t *event = write_event(&result, op->kind, &grants);
    unprotect_locked_file(judge, event, &grants, ruling->path);
    if (op->unseen)
        (void)json_object_set_new(event, UNSEEN_FIELD, json_true());
    if (stale)
        mark_stale(event, ruling->path);
    bool is_hook = ruling->role == GIT_HOOK || ruling->role == GIT_LFS_HOOK;
    if (is_hook && worst->verdict.outcome == OUTCOME_DENY &&
        caller_is_git(op->caller, init_commands))
        (void)json_object_set_new(event, "hint",
                                  json_string("give git --template= so that it copies no hooks"));
    event_send(judge->events, event);
    if (worst->verdict.outcome != OUTCOME_REPORT)
        return;
    result.verdict = (struct verdict){.outcome = OUTCOME_REPORT,
                                      .reason = "a renamed directory brought it here"};
    for_each_string (path, &ruling->reported) {
        result.path = *path;
        event_send(judge->events, judgement_event(&result, op->kind));
    }
}

void judge_explain_unseen(struct judge *judge, struct judge_op op)
{
    op.unseen = true;
    autoruling struct ruling ruling = {0};
    rule_on(judge, &op, &ruling);
    if (ruling.worst.ungranted)
        record_ruling(judge, &op, &ruling);
}

static void report_todo(struct judge *judge, const char *path, const char *reason)
{
    struct verdict verdict = {.outcome = OUTCOME_REPORT, .reason = reason};
    event_send(judge->events, event_verdict("write", path, &verdict));
}

/* Drops the directories that are gone. Returns whether `wanted` is among the others. */
static bool prune_todo_directories(struct judge *judge, const struct stat *wanted)
{
    bool found = false;
    for (size_t i = judge->todo_count; i-- > 0;) {
        struct stat status;
        if (fstat(judge->todo_directories[i], &status) < 0 || status.st_nlink == 0) {
            close_fd(&judge->todo_directories[i]);
            judge->todo_directories[i] = judge->todo_directories[--judge->todo_count];
        } else if (status.st_dev == wanted->st_dev && status.st_ino == wanted->st_ino) {
            found = true;
        }
    }
    return found;
}

/* A list matters only if it is still there at the end, and by then no descriptor can change it. The
 * directory is held open so that it can be renamed meanwhile. */
void record_todo(struct judge *judge, const struct judge_op *op)
{
    bool is_list = false;
    for (const char *const *name = git_todo_names; *name; name++)
        is_list |= strcasecmp(path_name(op->target.path), *name) == 0;
    if (!is_list && op->kind != WRITE_RENAME && op->kind != WRITE_EXCHANGE)
        return;
    autofree char *path = is_list ? path_parent(op->target.path) : xstrdup(op->source.path);
    autoclose int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    bool noted = false;
    if (directory >= 0 && fstat(directory, &status) == 0) {
        (void)pthread_mutex_lock(&judge->mutex);
        noted = prune_todo_directories(judge, &status);
        if (!noted && judge->todo_count < MOST_TODO_LISTS) {
            judge->todo_directories[judge->todo_count++] = steal_fd(&directory);
            noted = true;
        }
        (void)pthread_mutex_unlock(&judge->mutex);
    }
    if (!noted)
        report_todo(judge, op->target.path, "git may run commands from this at `--continue`");
}

static void report_if_it_runs(struct judge *judge, int directory, const char *name)
{
    autofree char *parent = descriptor_path(directory);
    autofree char *path = path_join(parent ? parent : "/", name);
    autobuf struct buf content = {0};
    if (end_read(&(struct judge_end){directory, path}, MOST_CONTENT_BYTES, &content) < 0
            ? errno != ENOENT
            : git_todo_runs_commands(name, &content))
        report_todo(judge, path, GIT_TODO_REASON);
}

void judge_finish(struct judge *judge)
{
    checkout_settle(judge, true);
    judge_settle(judge);
    /* The next command of a named sandbox has a summary of its own. */
    for (size_t i = 0; i < RECORDED_SLOTS; i++)
        atomic_store(&judge->recorded[i], 0);
    (void)pthread_mutex_lock(&judge->mutex);
    for (size_t i = 0; i < judge->todo_count; i++) {
        for (const char *const *name = git_todo_names; *name; name++)
            report_if_it_runs(judge, judge->todo_directories[i], *name);
    }
    (void)pthread_mutex_unlock(&judge->mutex);
}
