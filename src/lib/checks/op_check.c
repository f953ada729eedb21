/* Splits an operation into changes to single names, gathers the facts of each, and keeps the worst
 * verdict. It changes no file. */
#include "lib/checks/op_check.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/git_mistakes.h"
#include "lib/checks/survey.h"
#include "lib/policy/protected.h"

enum {
    MOST_MOVED_ENTRIES = 1 << 20,
    MOST_REPORTED = 16,
};

bool op_check_refused(const struct op_check *check)
{
    return check->path && !verdict_allows(&check->worst.verdict);
}

static void keep_worst(struct op_check *check, const char *path, struct write_verdict verdict)
{
    enum outcome outcome = verdict.verdict.outcome;
    if (!op_check_refused(check) && (!check->path || outcome == OUTCOME_DENY ||
                                     check->worst.verdict.outcome == OUTCOME_ALLOW)) {
        free(check->worst.detail);
        free(check->path);
        check->worst = verdict;
        check->path = xstrdup(path);
        return;
    }
    if (outcome == OUTCOME_REPORT && check->reported.count < MOST_REPORTED)
        strv_add(&check->reported, path);
    free(verdict.detail);
}

void op_check_refuse(struct op_check *check, const char *path, const char *reason, const char *hint)
{
    keep_worst(check, path, (struct write_verdict){.verdict = {.reason = reason, .hint = hint}});
}

void op_check_lacks_resources(struct op_check *check)
{
    op_check_refuse(check, check->op->target.path, SAY(OUT_OF_RESOURCES), NULL);
}

void op_check_report(struct op_check *check, const char *path, const char *reason)
{
    keep_worst(check, path,
               (struct write_verdict){.verdict = {.outcome = OUTCOME_REPORT, .reason = reason}});
}

static bool is_gone(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

bool op_check_ask(struct op_check *check, struct write_facts facts)
{
    autofree char *folded = facts.folded ? NULL : protected_fold(facts.path);
    if (folded)
        facts.folded = folded;
    facts.scratch = check->scratch;
    facts.ignores_case = path_ignores_case;
    facts.is_gone = is_gone;
    struct write_verdict verdict = verdict_write(&check->checker->scope, &facts);
    keep_worst(check, facts.path, verdict);
    return verdict.by_content;
}

enum write_op creation_of_type(mode_t type)
{
    if (type == 0 || S_ISREG(type))
        return WRITE_OPEN;
    if (S_ISDIR(type))
        return WRITE_MKDIR;
    return S_ISLNK(type) ? WRITE_SYMLINK : WRITE_MKNOD;
}

struct move {
    struct op_check *check;
    const char *from;
    const char *to;
    move_visitor *visit;
};

static enum walk_step visit_moved(void *context, const struct file_place *place, mode_t type)
{
    const struct move *move = context;
    const char *relative = path_below(place->path, move->from);
    autofree char *future = path_join(move->to, relative);
    bool enters =
        move->visit(move->check, &(struct moved_entry){place, type, relative, move->to, future});
    if (op_check_refused(move->check))
        return WALK_STOP;
    return enters ? WALK_INTO : WALK_PAST;
}

void op_check_walk(struct op_check *check, const struct file_place *directory, const char *to,
                   move_visitor *visit)
{
    struct move move = {check, directory->path, to, visit};
    struct walk walk = {visit_moved, &move, MOST_MOVED_ENTRIES, false};
    if (!op_check_refused(check) && walk_below(directory, &walk) < 0)
        op_check_refuse(check, directory->path, SAY(DIRECTORY_TOO_LARGE), NULL);
}

bool checked_file_read(const struct file_place *end, struct checked_file *file)
{
    file->mode = end_mode(end);
    return file->mode && end_read(end, MOST_CONTENT_BYTES, &file->content) == 0;
}

void checked_file_free(struct checked_file *file)
{
    free(file->path);
    buf_free(&file->content);
}

void op_check_free(struct op_check *check)
{
    free(check->worst.detail);
    free(check->path);
    free(check->new_repository);
    checked_file_free(&check->incoming);
    for (size_t i = 0; i < check->present_count; i++)
        checked_file_free(&check->present[i]);
    free(check->present);
    strv_free(&check->reported);
}

static bool creates_name(enum write_op kind)
{
    return kind == WRITE_OPEN || kind == WRITE_MKNOD || kind == WRITE_MKDIR ||
           kind == WRITE_SYMLINK;
}

/* A file that is not there holds nothing. */
static bool read_previous(struct checker *checker, const struct file_place *end, struct buf *out)
{
    autofree char *copy = checker_cover_of(checker, end->path);
    return end_read(copy ? &(struct file_place){-1, copy} : end, MOST_CONTENT_BYTES, out) == 0 ||
           errno == ENOENT;
}

static void refuse_if_unsurveyed(struct op_check *check, const char *path,
                                 enum survey_result survey)
{
    if (survey == SURVEY_CLOSED)
        op_check_refuse(check, path, SAY(DIRECTORY_CLOSED), SAY(MAKE_IT_SEARCHABLE));
    else if (survey == SURVEY_TOO_LONG)
        op_check_refuse(check, path, SAY(REPOSITORY_TOO_DEEP), SAY(MOVE_REPOSITORY_SHORTER));
}

static void note_new_repository(struct op_check *check, const char *path)
{
    free(check->new_repository);
    check->new_repository = xstrdup(path);
    check->needs_exclusive = true;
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
static enum git_role check_change(struct op_check *check, const struct file_place *end,
                                  struct write_facts facts, const struct file_place *source)
{
    autofree char *folded = protected_fold(end->path);
    autofree char *git_dir = NULL;
    autofree char *completed = NULL;
    enum survey_result survey = SURVEY_DONE;
    bool creates = creates_name(facts.kind);
    facts.path = end->path;
    facts.folded = folded;
    if (!check->skips_git) {
        survey = nested_survey(check->checker, end->path);
        if (survey == SURVEY_SHORTAGE)
            op_check_lacks_resources(check);
        facts.role = git_locate(end->path, folded, &git_dir);
        if (creates && completes_git_shape(check, end, folded))
            completed = path_parent(end->path);
    }
    if (completed && facts.role == GIT_ORDINARY)
        facts.role = git_role_of(path_name(folded));
    facts.git_dir = git_dir ? git_dir : completed;

    autobuf struct buf previous = {0};
    if (git_role_has_content(facts.role)) {
        if (!facts.previous && read_previous(check->checker, end, &previous))
            facts.previous = &previous;
        if (source && facts.kind == WRITE_OPEN && checked_file_read(source, &check->incoming))
            facts.content = &check->incoming.content;
        check->needs_exclusive |= facts.kind == WRITE_OPEN;
    }
    if (check_with_content(check, facts) && source && facts.content)
        check->incoming.path = xstrdup(source->path);
    if (creates && shadows_program(check->checker, end->path))
        op_check_report(check, end->path, SAY(SHADOWS_A_PROGRAM));
    if (facts.kind != WRITE_REMOVE || facts.moved)
        refuse_if_unsurveyed(check, end->path, survey);
    if (creates && facts.role == GIT_POINTER) {
        check_new_dot_git(check, &facts);
        note_new_repository(check, end->path);
    }
    if (completed) {
        audit_git_dir(check, &(struct file_place){-1, completed}, completed);
        note_new_repository(check, completed);
    }
    return facts.role;
}

static bool check_moved_entry(struct op_check *check, const struct moved_entry *entry)
{
    const char *from = entry->place->path;
    struct write_facts arrival = {creation_of_type(entry->type), .moved = true,
                                  .path = entry->future};
    (void)op_check_ask(check, (struct write_facts){WRITE_REMOVE, .moved = true, .path = from});
    (void)op_check_ask(check, arrival);
    return S_ISDIR(entry->type) &&
           write_move_needs_walk(&check->checker->scope, from, entry->future);
}

static enum git_role check_move(struct op_check *check, const struct file_place *from,
                                const struct file_place *to)
{
    struct write_facts arrival = {creation_of_type(end_mode(from)), .moved = true};
    (void)check_change(check, from, (struct write_facts){WRITE_REMOVE, .moved = true}, NULL);
    /* An exchange cannot be done with a copy. */
    enum git_role role =
        check_change(check, to, arrival, check->op->kind == WRITE_RENAME ? from : NULL);
    if (arrival.kind != WRITE_MKDIR)
        return role;
    check->moves_directory = true;
    if (write_move_needs_walk(&check->checker->scope, from->path, to->path))
        op_check_walk(check, from, to->path, check_moved_entry);
    if (!check->skips_git)
        audit_move(check, from, to->path);
    return role;
}

/* Returns the role of the target. */
static enum git_role check_names(struct op_check *check, const struct file_op *op)
{
    if (op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE) {
        check->needs_exclusive = true;
        enum git_role role = check_move(check, &op->source, &op->target);
        if (op->kind == WRITE_EXCHANGE)
            (void)check_move(check, &op->target, &op->source);
        return role;
    }
    struct write_facts facts = {op->kind, .content = op->content, .previous = op->previous,
                                .locks_out = op->locks_out};
    if (op->kind == WRITE_LINK) {
        if (op->source.path)
            (void)check_change(check, &op->source, (struct write_facts){.kind = WRITE_LINK}, NULL);
        facts = (struct write_facts){
            .kind = creation_of_type(op->source.path ? end_mode(&op->source) : 0)};
    }
    return check_change(check, &op->target, facts, NULL);
}

/* A link that the user made earlier may give a protected file an ordinary name. */
static void check_alias(struct op_check *check)
{
    const struct file_op *op = check->op;
    bool changes = op->kind == WRITE_OPEN || op->kind == WRITE_TRUNCATE ||
                   op->kind == WRITE_METADATA || op->kind == WRITE_LINK;
    if (!changes || !op->existing || !S_ISREG(op->existing->st_mode) ||
        op->existing->st_nlink < 2 || check->skips_git || check->role != GIT_ORDINARY)
        return;
    const char *alias = NULL;
    if (!protected_alias(check->checker, op->existing, &alias))
        op_check_lacks_resources(check);
    else if (alias)
        (void)check_change(check, &(struct file_place){-1, alias},
                           (struct write_facts){.kind = WRITE_TRUNCATE}, NULL);
}

/* git outside reaches the workspace's home only by a pointer to its store. That is out of view, but
 * a pointer to any .git is believed. What is made at a granted path goes to the real home. */
static bool is_beyond_git_outside(const struct policy *policy, const char *path)
{
    return !path || (layout_keeps(&policy->layout, path) &&
                     (policy_runs_on(policy, "landlock") ||
                      (!strcasestr(path, "/.git") && !write_grant_touches(policy, path))));
}

struct op_check op_check_run(struct checker *checker, const struct file_op *op)
{
    struct op_check check = {.checker = checker, .op = op};
    if (!checker_prepare(checker)) {
        op_check_lacks_resources(&check);
        return check;
    }
    check.scratch = reach_is_private(&checker->reach, op->target.path) &&
                    (!op->source.path || reach_is_private(&checker->reach, op->source.path));
    check.skips_git = check.scratch || (is_beyond_git_outside(checker->policy, op->target.path) &&
                                        is_beyond_git_outside(checker->policy, op->source.path));
    check.role = check_names(&check, op);
    check_alias(&check);
    check_git_mistakes(&check);
    if (check.new_repository && !op_check_refused(&check))
        nested_forget(checker, check.new_repository);
    return check;
}
