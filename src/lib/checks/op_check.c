#include "lib/checks/op_check.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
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
