/* Acts on verdicts. */
#include "lib/checks/checker.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/checkout.h"
#include "lib/checks/files.h"
#include "lib/checks/refused.h"
#include "lib/checks/state.h"
#include "lib/checks/withheld.h"
#include "lib/policy/protected.h"

#include <fcntl.h>
#include <stdio.h>

struct checker *checker_new(const struct policy *policy, int events, tracked_test *is_tracked)
{
    struct checker *checker = xmalloc(sizeof *checker);
    /* Otherwise a steady stream of opens would starve a rename. */
    *checker = (struct checker){.policy = policy,
                                .events = events,
                                .is_tracked = is_tracked,
                                .pinned = json_object(),
                                .tree = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .undo.lock = PTHREAD_MUTEX_INITIALIZER,
                                .no_drafts = PTHREAD_COND_INITIALIZER};
    return checker;
}

static void forget_surveys(struct checker *checker)
{
    write_scope_free(&checker->scope);
    reach_free(&checker->reach);
    git_targets_free(&checker->git.user);
    strv_free(&checker->git.own);
    strv_free(&checker->git.repositories);
    strv_free(&checker->git.tracked);
    strv_free(&checker->linked);
    strv_free(&checker->search_path);
}

void checker_free(struct checker *checker)
{
    if (!checker)
        return;
    drafts_wait(checker);
    for (size_t i = 0; i < checker->todo_count; i++)
        close_fd(&checker->todo_directories[i]);
    forget_surveys(checker);
    strv_free(&checker->git.untracked);
    strv_free(&checker->undo.rebuildable);
    json_decref(checker->pinned);
    free(checker);
}

void checker_widen(struct checker *checker, const struct policy *policy)
{
    checker_lock(checker, true);
    autojson json_t *pinned = json_copy(checker->pinned);
    (void)pthread_mutex_lock(&checker->mutex);
    forget_surveys(checker);
    (void)json_object_clear(checker->pinned);
    checker->policy = policy;
    checker->scope = (struct write_scope){0};
    checker->surveyed = checker->linked_known = false;
    for (size_t i = 0; i < LOOKED_IN_SLOTS; i++)
        checker->looked_in[i] = 0;
    (void)pthread_mutex_unlock(&checker->mutex);
    const char *path = NULL;
    json_t *copy = NULL;
    json_object_foreach (pinned, path, copy) {
        if (!policy_lists(policy, KEY_ALLOW_READ, path))
            checker_pin(checker, path, json_string_value(copy));
    }
    checker_unlock(checker);
}

uint64_t checker_hash(uint64_t seed, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        seed = (seed ^ (unsigned char)text[i]) * 0x9e3779b97f4a7c15U;
        seed ^= seed >> 29;
    }
    return seed;
}

void checker_lock(struct checker *checker, bool exclusive)
{
    if ((exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&checker->tree) != 0)
        _exit(EXIT_BAWN);
}

void checker_unlock(struct checker *checker)
{
    (void)pthread_rwlock_unlock(&checker->tree);
}

void checker_check(struct checker *checker, const struct file_op *op,
                   struct explained_verdict *result)
{
    autoop_verdict struct op_verdict op_verdict = {0};
    rule_on(checker, op, &op_verdict);
    *result = (struct explained_verdict){.verdict = op_verdict.worst.verdict,
                                         .path = steal(op_verdict.path),
                                         .detail = steal(op_verdict.worst.detail)};
    memcpy(result->remedies, op_verdict.worst.remedies, sizeof result->remedies);
    if (op_verdict.role == GIT_TODO && op->content && result->verdict.outcome == OUTCOME_ALLOW &&
        git_todo_runs_commands(path_name(op->target.path), op->content))
        result->verdict = (struct verdict){.outcome = OUTCOME_REPORT, .reason = GIT_TODO_REASON};
}

void checker_list_untracked(struct checker *checker, struct strv *lines)
{
    (void)pthread_mutex_lock(&checker->mutex);
    for_each_string (line, &checker->git.untracked)
        strv_add(lines, *line);
    (void)pthread_mutex_unlock(&checker->mutex);
}

void explained_verdict_free(struct explained_verdict *result)
{
    free(steal(result->path));
    free(steal(result->detail));
}

bool checker_wants_content(const char *path)
{
    autofree char *folded = protected_fold(path);
    for (const char *at = folded; at; at = strchr(at + 1, '/')) {
        enum git_role role = git_role_of(at + 1);
        if (git_role_has_content(role) || role == GIT_TODO)
            return true;
    }
    return streq(path_name(folded), ".git");
}

/* The error that the call would meet even without a sandbox, or 0. Programs rely on these, as
 * `mkdir -p` and `rm -f` do, and they are nothing to report. */
static int natural_error(const struct file_op *op)
{
    struct stat status;
    bool moves = op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE;
    if ((moves || op->kind == WRITE_LINK) && op->source.path &&
        end_stat(&op->source, &status) < 0 && errno == ENOENT)
        return ENOENT;
    bool exists = end_stat(&op->target, &status) == 0;
    bool missing = !exists && errno == ENOENT;
    if (!exists && errno == EACCES && op->target.directory >= 0)
        return EACCES;
    switch (op->kind) {
    case WRITE_OPEN:
        if (exists && (op->flags & O_CREAT) && (op->flags & O_EXCL))
            return EEXIST;
        if (exists && S_ISDIR(status.st_mode))
            return EISDIR;
        return missing && !(op->flags & O_CREAT) ? ENOENT : 0;
    case WRITE_MKNOD:
    case WRITE_MKDIR:
    case WRITE_SYMLINK:
    case WRITE_LINK:
        return exists ? EEXIST : 0;
    case WRITE_RENAME:
        return exists && (op->flags & RENAME_NOREPLACE) ? EEXIST : 0;
    default:
        return missing ? ENOENT : 0;
    }
}

/* A draft can only be refused after its writer has gone, so a program that is not known to write
 * git-lfs's hooks is told at once. The name can be faked; the content is judged either way. */
static bool may_write_stock_hook(pid_t caller)
{
    static const char *const writers[] = {"git-lfs\n", "git\n", "cp\n", "mv\n", "tar\n", "rsync\n"};
    autobuf struct buf name = {0};
    read_process_file(caller, "comm", &name);
    for (size_t i = 0; i < ARRAY_LEN(writers); i++) {
        if (streq(buf_text(&name), writers[i]))
            return true;
    }
    return name.len == 0;
}

/* git itself replaces a config by rename. Only one that is being made, as by `cp -r`, is drafted:
 * an edit in place fails instead of vanishing. */
static bool deserves_draft(const struct file_op *op, const struct op_verdict *op_verdict)
{
    if (op->kind != WRITE_OPEN || op->content || !op_verdict->worst.by_content)
        return false;
    struct stat status;
    if (op_verdict->role == GIT_CONFIG)
        return end_stat(&op->target, &status) < 0 || status.st_size == 0;
    return op_verdict->role != GIT_LFS_HOOK || may_write_stock_hook(op->caller);
}

/* Whoever still holds the old inode of a judged file can no longer reach git with it. */
static int replace_present(const struct op_verdict *op_verdict)
{
    for (size_t i = 0; i < op_verdict->present_count; i++) {
        const struct checked_file *file = &op_verdict->present[i];
        if (end_install(&(struct file_place){-1, file->path}, &file->content, file->mode, 0, NULL) <
            0)
            return -errno;
    }
    return 0;
}

/* A config whose credentials are withheld is covered by a copy, which is a mount where it can be.
 */
static int rename_by_copy(struct checker *checker, const struct file_op *op,
                          const struct checked_file *file)
{
    struct stat source;
    struct stat target;
    if (end_stat(&op->source, &source) == 0 && end_stat(&op->target, &target) == 0 &&
        same_inode(&source, &target))
        return op->flags & RENAME_NOREPLACE ? -EEXIST : 0;
    autofree char *covered = checker_copy_of(checker, op->target.path);
    int installed =
        covered ? -1
                : end_install(&op->target, &file->content, file->mode, (unsigned)op->flags, NULL);
    if (covered || (installed < 0 && errno == EBUSY))
        installed = withheld_edit(checker, op->target.path, &file->content);
    if (installed < 0 || unlinkat(end_directory(&op->source), end_name(&op->source), 0) < 0)
        return -errno;
    return 0;
}

static int refuse(struct checker *checker, const struct file_op *op,
                  const struct op_verdict *op_verdict)
{
    record_op_verdict(checker, op, op_verdict);
    return op_verdict->worst.ungranted ? -EROFS : -EACCES;
}

/* The file starts out with content that is always harmless. A commondir starts out complete,
 * because git reads it back with no call in between at which the draft could be installed. */
static int open_by_draft(struct checker *checker, const struct file_op *op, enum git_role role)
{
    autobuf struct buf initial = {0};
    if (role == GIT_COMMONDIR)
        buf_add_text(&initial, GIT_COMMONDIR_TEXT);
    autobuf struct buf stock = {0};
    buf_printf(&stock, "#!/bin/sh\ngit lfs %s \"$@\"\n", path_name(op->target.path));
    struct file_op trial = *op;
    trial.content = role == GIT_LFS_HOOK ? &stock : &initial;
    autoop_verdict struct op_verdict op_verdict = {0};
    rule_on(checker, &trial, &op_verdict);
    if (!verdict_allows(&op_verdict.worst.verdict))
        return refuse(checker, op, &op_verdict);
    if (refused_ahead(checker, op))
        return -EACCES;
    withheld_claim(checker, op, &op_verdict);
    int replaced = undo_notices_send(checker, op);
    if (replaced == 0)
        replaced = replace_present(&op_verdict);
    return replaced < 0 ? replaced : draft_open(checker, op, &initial);
}

enum checker_step checker_admit(struct checker *checker, const struct file_op *op, int *result)
{
    /* A verdict would read the file, and so break its lease as a reader does. */
    if (!op->exclusive && draft_is_target(checker, op))
        return CHECKER_AGAIN;
    if (draft_join(checker, op, result))
        return CHECKER_ANSWERED;
    autoop_verdict struct op_verdict op_verdict = {0};
    rule_on(checker, op, &op_verdict);
    if (op_verdict.needs_exclusive && !op->exclusive)
        return CHECKER_AGAIN;
    if (!verdict_allows(&op_verdict.worst.verdict)) {
        *result = -natural_error(op);
        bool checks_out = *result == 0 && checkout_may_be(checker, op, &op_verdict);
        if (checks_out && !op->exclusive)
            return CHECKER_AGAIN;
        if (checks_out)
            *result = undo_notices_send(checker, op);
        if (*result == 0 && !(checks_out && checkout_perform(checker, op, &op_verdict, result)))
            *result = deserves_draft(op, &op_verdict) ? open_by_draft(checker, op, op_verdict.role)
                                                      : refuse(checker, op, &op_verdict);
        return CHECKER_ANSWERED;
    }
    *result = checkout_observe(checker, op);
    if (*result == 0)
        *result = undo_notices_send(checker, op);
    if (*result == 0)
        *result = replace_present(&op_verdict);
    if (*result < 0)
        return CHECKER_ANSWERED;
    if (op_verdict.worst.verdict.outcome == OUTCOME_REPORT && natural_error(op) == 0)
        record_op_verdict(checker, op, &op_verdict);
    if (op_verdict.role == GIT_TODO && op->kind != WRITE_REMOVE && op->kind != WRITE_METADATA)
        record_todo(checker, op);
    if (streq(path_name(op->target.path), "index.lock"))
        note_hidden_paths(checker, op);
    withheld_claim(checker, op, &op_verdict);
    if (op_verdict.moves_directory) {
        nested_forget(checker, op->source.path);
        nested_forget(checker, op->target.path);
    }
    if (!op_verdict.incoming.path)
        return CHECKER_PROCEED;
    *result = rename_by_copy(checker, op, &op_verdict.incoming);
    return CHECKER_ANSWERED;
}
