/* The checker's state, and acting on verdicts. */
#include "lib/checks/checker.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/checkout.h"
#include "lib/checks/op_check.h"
#include "lib/checks/survey.h"
#include "lib/policy/protected.h"
#include "lib/policy/secret_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>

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
                                .undo.lock = PTHREAD_MUTEX_INITIALIZER};
    return checker;
}

void checker_forget_surveys(struct checker *checker)
{
    write_scope_free(&checker->scope);
    reach_free(&checker->reach);
    strv_free(&checker->git.own);
    strv_free(&checker->git.repositories);
    strv_free(&checker->git.tracked);
    strv_free(&checker->linked);
    strv_free(&checker->search_path);
}

/* Under the mutex. */
static void begin_scope(struct checker *checker)
{
    if (checker->scope.policy)
        return;
    uint64_t seed = (uint64_t)now_ms();
    write_scope_init(&checker->scope, checker->policy);
    reach_find(checker->policy, &checker->reach);
    (void)!getrandom(&seed, sizeof seed, 0);
    atomic_store(&checker->seed, seed);
}

void checker_pin(struct checker *checker, const char *path)
{
    struct restriction_cause cause = {.kind = secret_file_is_git_config(checker->policy, path)
                                                  ? RESTRICTION_STAYS
                                                  : RESTRICTION_DENY,
                                      .reason = SAY(FILE_SECRETS_WITHHELD)};
    hold_lock(&checker->mutex);
    begin_scope(checker);
    write_scope_add(&checker->scope, path, cause);
    (void)set_add(checker->pinned, path);
}

void checker_find_covers_by(struct checker *checker, cover_finder *find, void *owner)
{
    checker->find_cover = find;
    checker->covers_owner = owner;
}

char *checker_cover_of(const struct checker *checker, const char *path)
{
    return checker->find_cover ? checker->find_cover(checker->covers_owner, path) : NULL;
}

bool checker_prepare(struct checker *checker)
{
    if (atomic_load(&checker->surveyed))
        return true;
    survey_begin(checker);
    begin_scope(checker);
    if (!atomic_load(&checker->surveyed)) {
        survey_start(checker);
        atomic_store(&checker->surveyed, !checker->scope.incomplete);
    }
    return survey_end(checker) == SURVEY_DONE;
}

void checker_widen(struct checker *checker, const struct policy *policy)
{
    checker_lock(checker, true);
    (void)pthread_mutex_lock(&checker->mutex);
    autojson json_t *pinned = checker->pinned;
    checker_forget_surveys(checker);
    checker->pinned = json_object();
    checker->policy = policy;
    checker->scope = (struct write_scope){0};
    checker->surveyed = checker->linked_known = false;
    for_each_in (slot, checker->looked_in)
        *slot = 0;
    (void)pthread_mutex_unlock(&checker->mutex);
    for (void *at = json_object_iter(pinned); at; at = json_object_iter_next(pinned, at)) {
        if (!policy_lists(policy, KEY_ALLOW_READ, json_object_iter_key(at)))
            checker_pin(checker, json_object_iter_key(at));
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
    bool has_source =
        op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE || op->kind == WRITE_LINK;
    if (has_source && op->source.path && !end_mode(&op->source) && errno == ENOENT)
        return ENOENT;
    mode_t mode = end_mode(&op->target);
    bool exists = mode != 0;
    bool missing = !exists && errno == ENOENT;
    if (!exists && errno == EACCES && op->target.directory >= 0)
        return EACCES;
    switch (op->kind) {
    case WRITE_OPEN:
        if (exists && (op->flags & O_CREAT) && (op->flags & O_EXCL))
            return EEXIST;
        if (S_ISDIR(mode))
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

/* git itself replaces a config by rename. Only one that is being made, as by `cp -r`, is drafted:
 * an edit in place fails instead of vanishing. */
static bool deserves_draft(const struct op_check *check)
{
    const struct file_op *op = check->op;
    if (op->kind != WRITE_OPEN || op->content || !check->worst.by_content)
        return false;
    struct stat status;
    if (check->role == GIT_CONFIG)
        return end_stat(&op->target, &status) < 0 || status.st_size == 0;
    /* A draft can only be refused after its writer has gone, so a program that is not known to
     * write git-lfs's hooks is told at once. The name can be faked; the content is judged anyway.
     */
    const char *const *writers =
        TEXTS("git-lfs\n", "git\n", "cp\n", "mv\n", "tar\n", "rsync\n", "");
    return check->role != GIT_LFS_HOOK || caller_is_named(op->caller, writers);
}

/* What precedes an allowed change. Returns 0 or a negative errno. */
static int prepare_change(const struct op_check *check)
{
    int result = undo_notices_send(check->checker, check->op);
    /* Whoever still holds the old inode of a judged file can no longer reach git with it. */
    for (size_t i = 0; result == 0 && i < check->present_count; i++) {
        const struct checked_file *file = &check->present[i];
        struct file_place place = {-1, file->path};
        if (end_install(&place, &file->content, file->mode, 0, NULL) < 0)
            result = -errno;
    }
    return result;
}

/* Tells the launcher if a secret file could come of a change, so that it is not taken for the
 * user's. host/secret_files/withholding.h has the launcher's part. */
static void claim_secret_file(const struct op_check *check)
{
    const struct file_op *op = check->op;
    const struct policy *policy = check->checker->policy;
    const char *path = op->target.path;
    if (check->checker->events < 0 || op->kind == WRITE_REMOVE || op->kind == WRITE_METADATA ||
        op->kind == WRITE_MKDIR || !secret_files_are_sought_at(policy, path) ||
        strstr(policy_below_workspace(policy, path) ?: path, "node_modules/"))
        return;
    if (check->moves_directory || check->role == GIT_CONFIG ||
        secret_file_kind(path) != SECRET_FILE_NONE || secret_file_may_back_up_config(policy, path))
        (void)!msg_send(check->checker->events, MSG_CLAIM, path, strlen(path));
}

static bool is_pinned(struct checker *checker, const char *path)
{
    hold_lock(&checker->mutex);
    return set_has(checker->pinned, path);
}

/* git reads a config after it has taken the lock. An edit of an old copy would drop the user's. */
void checker_note_created(struct checker *checker, const char *path)
{
    autofree char *locked =
        ends_with(path, ".lock") ? xstrndup(path, strlen(path) - strlen(".lock")) : NULL;
    if (locked && is_pinned(checker, locked))
        (void)!launcher_ask(checker, MSG_REFRESH, &(struct buf){0}, locked, &(struct buf){0});
}

/* A config whose credentials are withheld is covered by a copy, if possible as a mount. */
static int rename_by_copy(struct checker *checker, const struct file_op *op,
                          const struct checked_file *file)
{
    struct stat source;
    struct stat target;
    if (end_stat(&op->source, &source) == 0 && end_stat(&op->target, &target) == 0 &&
        same_inode(&source, &target))
        return op->flags & RENAME_NOREPLACE ? -EEXIST : 0;
    autofree char *cover = checker_cover_of(checker, op->target.path);
    bool covered = cover || is_pinned(checker, op->target.path);
    int installed =
        covered ? -1
                : end_install(&op->target, &file->content, file->mode, (unsigned)op->flags, NULL);
    if (covered || (installed < 0 && errno == EBUSY))
        installed =
            launcher_ask(checker, MSG_EDIT, &(struct buf){0}, op->target.path, &file->content);
    if (installed < 0 || unlinkat(end_directory(&op->source), end_name(&op->source), 0) < 0)
        return -errno;
    return 0;
}

static int refuse(const struct op_check *check)
{
    record_check(check);
    return check->worst.ungranted ? -EROFS : -EACCES;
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
    autocheck struct op_check check = op_check_run(checker, &trial);
    if (op_check_refused(&check))
        return refuse(&check);
    if (refused_ahead(checker, op))
        return -EACCES;
    claim_secret_file(&check);
    int prepared = prepare_change(&check);
    return prepared < 0 ? prepared : draft_open(checker, op, &initial);
}

/* A change that its verdict refuses may still be a checkout, or go to a draft. */
static enum checker_step answer_refused(const struct op_check *check, int *result)
{
    const struct file_op *op = check->op;
    *result = -natural_error(op);
    if (*result == 0 && checkout_may_be(check)) {
        if (!op->exclusive)
            return CHECKER_AGAIN;
        *result = undo_notices_send(check->checker, op);
        if (*result == 0 && checkout_perform(check, result))
            return CHECKER_ANSWERED;
    }
    if (*result == 0)
        *result =
            deserves_draft(check) ? open_by_draft(check->checker, op, check->role) : refuse(check);
    return CHECKER_ANSWERED;
}

enum checker_step checker_admit(struct checker *checker, const struct file_op *op, int *result)
{
    /* A verdict would read the file, and so break its lease as a reader does. */
    struct draft *draft = draft_find(checker, op);
    if (draft && !op->exclusive)
        return CHECKER_AGAIN;
    if (draft && draft_join(draft, op->flags, result))
        return CHECKER_ANSWERED;
    autocheck struct op_check check = op_check_run(checker, op);
    if (check.needs_exclusive && !op->exclusive)
        return CHECKER_AGAIN;
    if (!verdict_allows(&check.worst.verdict))
        return answer_refused(&check, result);
    /* mv tries this first. Undo would keep the target for nothing, and then have to copy it. */
    bool spares = op->kind == WRITE_RENAME && (op->flags & RENAME_NOREPLACE);
    *result = spares && natural_error(op) == EEXIST ? -EEXIST : checkout_observe(checker, op);
    if (*result == 0)
        *result = prepare_change(&check);
    if (*result < 0)
        return CHECKER_ANSWERED;
    if (check.worst.verdict.outcome == OUTCOME_REPORT && natural_error(op) == 0)
        record_check(&check);
    if (check.role == GIT_TODO && op->kind != WRITE_REMOVE && op->kind != WRITE_METADATA)
        record_todo(checker, op);
    if (streq(path_name(op->target.path), "index.lock"))
        note_hidden_paths(checker, op);
    claim_secret_file(&check);
    if (check.moves_directory) {
        nested_forget(checker, op->source.path);
        nested_forget(checker, op->target.path);
    }
    if (!check.incoming.path)
        return CHECKER_PROCEED;
    *result = rename_by_copy(checker, op, &check.incoming);
    return CHECKER_ANSWERED;
}
