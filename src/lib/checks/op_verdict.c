/* Splits an operation into changes to single names, gathers the facts of each, and keeps the worst
 * verdict. It changes no file. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/audit.h"
#include "lib/checks/files.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/placement.h"
#include "lib/checks/survey.h"
#include "lib/policy/protected.h"
#include "lib/policy/secret_file.h"

#include <sys/random.h>

static bool creates_name(enum write_op kind)
{
    return kind == WRITE_OPEN || kind == WRITE_MKNOD || kind == WRITE_MKDIR ||
           kind == WRITE_SYMLINK;
}

/* Reads the file that a rename brings to a name that is judged by content. */
static const struct buf *read_incoming(struct op_verdict *op_verdict,
                                       const struct file_place *source)
{
    struct stat status;
    if (end_stat(source, &status) < 0 ||
        end_read(source, MOST_CONTENT_BYTES, &op_verdict->incoming.content) < 0)
        return NULL;
    op_verdict->incoming.mode = status.st_mode;
    return &op_verdict->incoming.content;
}

static void note_new_repository(struct op_verdict *op_verdict, const char *path)
{
    free(op_verdict->new_repository);
    op_verdict->new_repository = xstrdup(path);
    op_verdict->needs_exclusive = true;
}

static void check_new_dot_git(struct op_check *op_check, const struct write_facts *facts)
{
    autofree char *written = facts->content ? git_pointer_parse(facts->content) : NULL;
    const char *named = facts->kind == WRITE_SYMLINK ? op_check->op->link_text : written;
    autofree char *git_dir = named ? git_pointer_target(facts->path, named) : NULL;
    if (git_dir || facts->kind == WRITE_MKDIR)
        check_new_work_tree(op_check, facts->path, git_dir ? git_dir : facts->path);
    note_new_repository(op_check->op_verdict, facts->path);
}

/* Such as .venv/bin/git. What else a package manager puts there runs only if it is asked for. */
static bool shadows_program(const struct checker *checker, const char *path)
{
    bool on_path = false;
    for_each_string (directory, &checker->search_path) {
        const char *name = path_below(path, *directory);
        autofree char *later = on_path ? path_join(*directory, path_name(path)) : NULL;
        if (later && !path_within(later, checker->policy->workspace) && access(later, X_OK) == 0)
            return true;
        on_path |= name && name == path_name(path);
    }
    return false;
}

/* One change to one name. `source` is the file that a rename brings there, or NULL. */
static enum git_role check_change(struct op_check *op_check, const struct file_place *end,
                                  struct write_facts facts, const struct file_place *source)
{
    autofree char *folded = protected_fold(end->path);
    autofree char *git_dir = NULL;
    autofree char *completed = NULL;
    facts.path = end->path;
    facts.folded = folded;
    enum meeting meeting = op_check->skips_git ? MET : nested_meet(op_check->checker, end->path);
    if (meeting == MET_SHORTAGE)
        op_check_lacks_resources(op_check);
    if (!op_check->skips_git) {
        facts.role = git_locate(end->path, folded, &git_dir);
        if (creates_name(facts.kind) && completes_git_shape(op_check, end, folded))
            completed = path_parent(end->path);
    }
    if (completed && facts.role == GIT_ORDINARY)
        facts.role = git_role_of(path_name(folded));
    facts.git_dir = git_dir ? git_dir : completed;

    autobuf struct buf previous = {0};
    autofree char *work_tree = NULL;
    if (git_role_has_content(facts.role)) {
        autofree char *copy = checker_copy_of(op_check->checker, end->path);
        if (!facts.previous && (end_read(copy ? &(struct file_place){-1, copy} : end,
                                         MOST_CONTENT_BYTES, &previous) == 0 ||
                                errno == ENOENT))
            facts.previous = &previous;
        if (source && facts.kind == WRITE_OPEN)
            facts.content = read_incoming(op_check->op_verdict, source);
        facts.leads_to_git_dir =
            leads_to_git_dir(op_check->checker, &facts, op_check->op->link_text);
        if (facts.role == GIT_CONFIG)
            facts.misplacing_key = misplacing_key(op_check->checker, &facts, &work_tree);
        op_check->op_verdict->needs_exclusive |= facts.kind == WRITE_OPEN;
    }
    if (op_check_ask(op_check, facts) && source && facts.content)
        op_check->op_verdict->incoming.path = xstrdup(source->path);
    if (creates_name(facts.kind) && shadows_program(op_check->checker, end->path))
        op_check_report(op_check, end->path, SAY(SHADOWS_A_PROGRAM));
    check_configured_work_tree(op_check, facts.git_dir, work_tree);
    if (facts.kind != WRITE_REMOVE || facts.moved)
        op_check_meets(op_check, end->path, meeting);
    if (facts.role == GIT_POINTER && creates_name(facts.kind))
        check_new_dot_git(op_check, &facts);
    if (completed) {
        audit_git_dir(op_check, &(struct file_place){-1, completed}, completed);
        note_new_repository(op_check->op_verdict, completed);
    }
    return facts.role;
}

static enum walk_step check_moved_entry(void *context, const struct file_place *entry, mode_t type)
{
    struct op_check *op_check = context;
    autofree char *to = path_join(op_check->to, path_below(entry->path, op_check->from));
    (void)op_check_ask(
        op_check, (struct write_facts){.kind = WRITE_REMOVE, .moved = true, .path = entry->path});
    (void)op_check_ask(
        op_check, (struct write_facts){.kind = creation_of_type(type), .moved = true, .path = to});
    if (op_check_refused(op_check))
        return WALK_STOP;
    bool deeper =
        S_ISDIR(type) && (write_move_needs_walk(&op_check->checker->scope, entry->path, to));
    return deeper ? WALK_INTO : WALK_PAST;
}

static void check_directory_move(struct op_check *op_check, const struct file_place *from,
                                 const char *to)
{
    op_check->op_verdict->moves_directory = true;
    if (write_move_needs_walk(&op_check->checker->scope, from->path, to))
        op_check_walk(op_check, from, to, check_moved_entry);
    if (!op_check->skips_git)
        audit_move(op_check, from, to);
}

static enum git_role check_move(struct op_check *op_check, const struct file_place *from,
                                const struct file_place *to)
{
    struct stat status;
    if (end_stat(from, &status) < 0)
        status.st_mode = S_IFREG;
    (void)check_change(op_check, from, (struct write_facts){.kind = WRITE_REMOVE, .moved = true},
                       NULL);
    struct write_facts arrival = {.kind = creation_of_type(status.st_mode), .moved = true};
    /* An exchange cannot be done with a copy. */
    enum git_role role =
        check_change(op_check, to, arrival, op_check->op->kind == WRITE_RENAME ? from : NULL);
    if (S_ISDIR(status.st_mode))
        check_directory_move(op_check, from, to->path);
    return role;
}

static enum git_role check_link(struct op_check *op_check)
{
    const struct file_op *op = op_check->op;
    struct stat status = {.st_mode = S_IFREG};
    if (op->source.path) {
        (void)check_change(op_check, &op->source, (struct write_facts){.kind = WRITE_LINK}, NULL);
        if (end_stat(&op->source, &status) < 0)
            status.st_mode = S_IFREG;
    }
    return check_change(op_check, &op->target,
                        (struct write_facts){.kind = creation_of_type(status.st_mode)}, NULL);
}

/* A link that the user made earlier may give a protected file an ordinary name. */
static void check_alias(struct op_check *op_check)
{
    const struct file_op *op = op_check->op;
    bool changes = op->kind == WRITE_OPEN || op->kind == WRITE_TRUNCATE ||
                   op->kind == WRITE_METADATA || op->kind == WRITE_LINK;
    if (!changes || !op->existing || !S_ISREG(op->existing->st_mode) ||
        op->existing->st_nlink < 2 || op_check->skips_git ||
        op_check->op_verdict->role != GIT_ORDINARY)
        return;
    const char *alias = NULL;
    if (!protected_alias(op_check->checker, op->existing, &alias))
        op_check_lacks_resources(op_check);
    else if (alias)
        (void)check_change(op_check, &(struct file_place){-1, alias},
                           (struct write_facts){.kind = WRITE_TRUNCATE}, NULL);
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

void checker_pin(struct checker *checker, const char *path, const char *copy)
{
    struct restriction_cause cause = {.kind = secret_file_is_git_config(path) ? RESTRICTION_STAYS
                                                                              : RESTRICTION_DENY,
                                      .reason = SAY(FILE_SECRETS_WITHHELD)};
    (void)pthread_mutex_lock(&checker->mutex);
    begin_scope(checker);
    write_scope_add(&checker->scope, path, cause);
    (void)json_object_set_new_nocheck(checker->pinned, path, json_string_nocheck(copy ? copy : ""));
    (void)pthread_mutex_unlock(&checker->mutex);
}

char *checker_copy_of(struct checker *checker, const char *path)
{
    (void)pthread_mutex_lock(&checker->mutex);
    const char *known = json_text(checker->pinned, path);
    char *copy = known && *known ? xstrdup(known) : NULL;
    (void)pthread_mutex_unlock(&checker->mutex);
    return copy;
}

bool checker_prepare(struct checker *checker)
{
    if (atomic_load(&checker->surveyed))
        return true;
    (void)pthread_mutex_lock(&checker->mutex);
    begin_scope(checker);
    if (!atomic_load(&checker->surveyed)) {
        checker->scope.incomplete = false;
        survey_start(checker);
        atomic_store(&checker->surveyed, !checker->scope.incomplete);
    }
    (void)pthread_mutex_unlock(&checker->mutex);
    return atomic_load(&checker->surveyed);
}

static bool is_scratch(const struct checker *checker, const struct file_op *op)
{
    return reach_is_private(&checker->reach, op->target.path) &&
           (!op->source.path || reach_is_private(&checker->reach, op->source.path));
}

/* git outside reaches the workspace's home only by a pointer to its store. That is out of view, but
 * a pointer to any .git is believed. What is made at a granted path goes to the real home. */
static bool is_beyond_git_outside(const struct policy *policy, const char *path)
{
    return !path || (layout_keeps(&policy->layout, path) &&
                     (policy_runs_on(policy, "landlock") ||
                      (!strcasestr(path, "/.git") && !write_grant_touches(policy, path))));
}

void rule_on(struct checker *checker, const struct file_op *op, struct op_verdict *op_verdict)
{
    *op_verdict = (struct op_verdict){0};
    struct op_check op_check = {.checker = checker, .op = op, .op_verdict = op_verdict};
    if (!checker_prepare(checker)) {
        op_check_lacks_resources(&op_check);
        return;
    }
    op_check.scratch = is_scratch(checker, op);
    op_check.skips_git =
        op_check.scratch || (is_beyond_git_outside(checker->policy, op->target.path) &&
                             is_beyond_git_outside(checker->policy, op->source.path));
    if (op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE) {
        op_verdict->needs_exclusive = true;
        op_verdict->role = check_move(&op_check, &op->source, &op->target);
        if (op->kind == WRITE_EXCHANGE)
            (void)check_move(&op_check, &op->target, &op->source);
    } else if (op->kind == WRITE_LINK) {
        op_verdict->role = check_link(&op_check);
    } else {
        struct write_facts facts = {.kind = op->kind,
                                    .content = op->content,
                                    .previous = op->previous,
                                    .locks_out = op->locks_out};
        op_verdict->role = check_change(&op_check, &op->target, facts, NULL);
    }
    check_alias(&op_check);
    if (op_verdict->new_repository && !op_check_refused(&op_check))
        nested_forget(checker, op_verdict->new_repository);
}

static void checked_file_free(struct checked_file *file)
{
    free(file->path);
    buf_free(&file->content);
}

void op_verdict_free(struct op_verdict *op_verdict)
{
    free(op_verdict->worst.detail);
    free(op_verdict->path);
    free(op_verdict->new_repository);
    checked_file_free(&op_verdict->incoming);
    for (size_t i = 0; i < op_verdict->present_count; i++)
        checked_file_free(&op_verdict->present[i]);
    free(op_verdict->present);
    strv_free(&op_verdict->reported);
    *op_verdict = (struct op_verdict){0};
}
