/* Acts on rulings. */
#include "judge/judge.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/checkout.h"
#include "judge/files.h"
#include "judge/refused.h"
#include "judge/state.h"
#include "judge/withheld.h"
#include "policy/protected.h"

#include <fcntl.h>
#include <stdio.h>

struct judge *judge_new(const struct policy *policy, int events)
{
    struct judge *judge = xmalloc(sizeof *judge);
    /* Otherwise a steady stream of opens would starve a rename. */
    *judge = (struct judge){.policy = policy,
                            .events = events,
                            .tree = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .no_drafts = PTHREAD_COND_INITIALIZER};
    return judge;
}

void judge_free(struct judge *judge)
{
    if (!judge)
        return;
    drafts_wait(judge);
    for (size_t i = 0; i < judge->todo_count; i++)
        close_fd(&judge->todo_directories[i]);
    write_scope_free(&judge->scope);
    reach_free(&judge->reach);
    git_targets_free(&judge->git.user);
    strv_free(&judge->git.own);
    strv_free(&judge->git.repositories);
    strv_free(&judge->git.tracked);
    strv_free(&judge->git.untracked);
    strv_free(&judge->linked);
    strv_free(&judge->search_path);
    free(judge);
}

uint64_t judge_hash(uint64_t seed, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        seed = (seed ^ (unsigned char)text[i]) * 0x9e3779b97f4a7c15U;
        seed ^= seed >> 29;
    }
    return seed;
}

void judge_lock(struct judge *judge, bool exclusive)
{
    if ((exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&judge->tree) != 0)
        _exit(EXIT_BAWN);
}

void judge_unlock(struct judge *judge)
{
    (void)pthread_rwlock_unlock(&judge->tree);
}

void judge_check(struct judge *judge, const struct judge_op *op, struct judgement *result)
{
    autoruling struct ruling ruling = {0};
    rule_on(judge, op, &ruling);
    *result = (struct judgement){.verdict = ruling.worst.verdict,
                                 .path = steal(ruling.path),
                                 .detail = steal(ruling.worst.detail)};
    memcpy(result->remedies, ruling.worst.remedies, sizeof result->remedies);
    if (ruling.role == GIT_TODO && op->content && result->verdict.outcome == OUTCOME_ALLOW &&
        git_todo_runs_commands(path_name(op->target.path), op->content))
        result->verdict = (struct verdict){.outcome = OUTCOME_REPORT, .reason = GIT_TODO_REASON};
}

void judge_list_untracked(struct judge *judge, struct strv *lines)
{
    (void)pthread_mutex_lock(&judge->mutex);
    for_each_string (line, &judge->git.untracked)
        strv_add(lines, *line);
    (void)pthread_mutex_unlock(&judge->mutex);
}

void judgement_free(struct judgement *result)
{
    free(steal(result->path));
    free(steal(result->detail));
}

bool judge_wants_content(const char *path)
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
static int natural_error(const struct judge_op *op)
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
static bool deserves_draft(const struct judge_op *op, const struct ruling *ruling)
{
    if (op->kind != WRITE_OPEN || op->content || !ruling->worst.by_content)
        return false;
    struct stat status;
    if (ruling->role == GIT_CONFIG)
        return end_stat(&op->target, &status) < 0 || status.st_size == 0;
    return ruling->role != GIT_LFS_HOOK || may_write_stock_hook(op->caller);
}

/* Whoever still holds the old inode of a judged file can no longer reach git with it. */
static int replace_present(const struct ruling *ruling)
{
    for (size_t i = 0; i < ruling->present_count; i++) {
        const struct checked_file *file = &ruling->present[i];
        if (end_install(&(struct judge_end){-1, file->path}, &file->content, file->mode, 0) < 0)
            return -errno;
    }
    return 0;
}

static int rename_by_copy(const struct judge *judge, const struct judge_op *op,
                          const struct checked_file *file)
{
    struct stat source;
    struct stat target;
    if (end_stat(&op->source, &source) == 0 && end_stat(&op->target, &target) == 0 &&
        source.st_dev == target.st_dev && source.st_ino == target.st_ino)
        return op->flags & RENAME_NOREPLACE ? -EEXIST : 0;
    int installed = end_install(&op->target, &file->content, file->mode, (unsigned)op->flags);
    if (installed < 0 && errno == EBUSY)
        installed = withheld_edit(judge, op->target.path, &file->content);
    if (installed < 0 || unlinkat(end_directory(&op->source), end_name(&op->source), 0) < 0)
        return -errno;
    return 0;
}

static int refuse(struct judge *judge, const struct judge_op *op, const struct ruling *ruling)
{
    record_ruling(judge, op, ruling);
    return ruling->worst.ungranted ? -EROFS : -EACCES;
}

/* The file starts out with content that is always harmless. A commondir starts out complete,
 * because git reads it back with no call in between at which the draft could be installed. */
static int open_by_draft(struct judge *judge, const struct judge_op *op, enum git_role role)
{
    autobuf struct buf initial = {0};
    if (role == GIT_COMMONDIR)
        buf_add_text(&initial, GIT_COMMONDIR_TEXT);
    autobuf struct buf stock = {0};
    buf_printf(&stock, "#!/bin/sh\ngit lfs %s \"$@\"\n", path_name(op->target.path));
    struct judge_op trial = *op;
    trial.content = role == GIT_LFS_HOOK ? &stock : &initial;
    autoruling struct ruling ruling = {0};
    rule_on(judge, &trial, &ruling);
    if (!verdict_allows(&ruling.worst.verdict))
        return refuse(judge, op, &ruling);
    if (refused_ahead(judge, op))
        return -EACCES;
    withheld_claim(judge, op, &ruling);
    int replaced = replace_present(&ruling);
    return replaced < 0 ? replaced : draft_open(judge, op, &initial);
}

enum judge_step judge_admit(struct judge *judge, const struct judge_op *op, int *result)
{
    if (draft_join(judge, op, result))
        return JUDGE_ANSWERED;
    autoruling struct ruling ruling = {0};
    rule_on(judge, op, &ruling);
    if (ruling.needs_exclusive && !op->exclusive)
        return JUDGE_AGAIN;
    if (!verdict_allows(&ruling.worst.verdict)) {
        *result = -natural_error(op);
        bool checks_out = *result == 0 && checkout_may_be(judge, op, &ruling);
        if (checks_out && !op->exclusive)
            return JUDGE_AGAIN;
        if (*result == 0 && !(checks_out && checkout_perform(judge, op, &ruling, result)))
            *result = deserves_draft(op, &ruling) ? open_by_draft(judge, op, ruling.role)
                                                  : refuse(judge, op, &ruling);
        return JUDGE_ANSWERED;
    }
    *result = checkout_observe(judge, op);
    if (*result == 0)
        *result = replace_present(&ruling);
    if (*result < 0)
        return JUDGE_ANSWERED;
    if (ruling.worst.verdict.outcome == OUTCOME_REPORT && natural_error(op) == 0)
        record_ruling(judge, op, &ruling);
    if (ruling.role == GIT_TODO && op->kind != WRITE_REMOVE && op->kind != WRITE_METADATA)
        record_todo(judge, op);
    if (streq(path_name(op->target.path), "index.lock"))
        note_hidden_paths(judge, op);
    withheld_claim(judge, op, &ruling);
    if (ruling.moves_directory) {
        nested_forget(judge, op->source.path);
        nested_forget(judge, op->target.path);
    }
    if (!ruling.incoming.path)
        return JUDGE_PROCEED;
    *result = rename_by_copy(judge, op, &ruling.incoming);
    return JUDGE_ANSWERED;
}
