#include "lib/checks/op_check.h"

#include "lib/base/mem.h"
#include "lib/policy/protected.h"

enum {
    MOST_MOVED_ENTRIES = 1 << 20,
    MOST_REPORTED = 16,
};

bool op_check_refused(const struct op_check *op_check)
{
    return op_check->op_verdict->path && !verdict_allows(&op_check->op_verdict->worst.verdict);
}

static void keep_worst(struct op_check *op_check, const char *path, struct write_verdict verdict)
{
    struct op_verdict *op_verdict = op_check->op_verdict;
    enum outcome outcome = verdict.verdict.outcome;
    if (!op_check_refused(op_check) && (!op_verdict->path || outcome == OUTCOME_DENY ||
                                        op_verdict->worst.verdict.outcome == OUTCOME_ALLOW)) {
        free(op_verdict->worst.detail);
        free(op_verdict->path);
        op_verdict->worst = verdict;
        op_verdict->path = xstrdup(path);
        return;
    }
    if (outcome == OUTCOME_REPORT && op_verdict->reported.count < MOST_REPORTED)
        strv_add(&op_verdict->reported, path);
    free(verdict.detail);
}

static void refuse_unseen(struct op_check *op_check, const char *path)
{
    struct write_verdict verdict = {.verdict =
                                        verdict_deny(NULL, SAY(DIRECTORY_TOO_LARGE), KEY_NONE)};
    keep_worst(op_check, path, verdict);
}

void op_check_lacks_resources(struct op_check *op_check)
{
    const char *reason = SAY(OUT_OF_RESOURCES);
    keep_worst(op_check, op_check->op->target.path,
               (struct write_verdict){.verdict = verdict_deny(NULL, reason, KEY_NONE)});
}

void op_check_meets(struct op_check *op_check, const char *path, enum meeting meeting)
{
    struct verdict verdict = verdict_deny(NULL, NULL, KEY_NONE);
    if (meeting == MET_CLOSED) {
        verdict.reason = SAY(DIRECTORY_CLOSED);
        verdict.hint = SAY(MAKE_IT_SEARCHABLE);
    } else if (meeting == MET_TOO_LONG) {
        verdict.reason = SAY(REPOSITORY_TOO_DEEP);
        verdict.hint = SAY(MOVE_REPOSITORY_SHORTER);
    }
    if (verdict.reason)
        keep_worst(op_check, path, (struct write_verdict){.verdict = verdict});
}

void op_check_report(struct op_check *op_check, const char *path, const char *reason)
{
    keep_worst(op_check, path,
               (struct write_verdict){.verdict = {.outcome = OUTCOME_REPORT, .reason = reason}});
}

static bool is_gone(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

bool op_check_ask(struct op_check *op_check, struct write_facts facts)
{
    autofree char *folded = facts.folded ? NULL : protected_fold(facts.path);
    if (folded)
        facts.folded = folded;
    facts.scratch = op_check->scratch;
    facts.ignores_case = path_ignores_case;
    facts.is_gone = is_gone;
    struct write_verdict verdict = verdict_write(&op_check->checker->scope, &facts);
    keep_worst(op_check, facts.path, verdict);
    return verdict.by_content;
}

enum write_op creation_of_type(mode_t type)
{
    if (S_ISREG(type))
        return WRITE_OPEN;
    if (S_ISDIR(type))
        return WRITE_MKDIR;
    return S_ISLNK(type) ? WRITE_SYMLINK : WRITE_MKNOD;
}

void op_check_walk(struct op_check *op_check, const struct file_place *directory, const char *to,
                   enum walk_step (*visit)(void *, const struct file_place *, mode_t))
{
    struct op_check inner = *op_check;
    inner.from = directory->path;
    inner.to = to;
    struct walk walk = {visit, &inner, MOST_MOVED_ENTRIES, false};
    if (!op_check_refused(op_check) && walk_below(directory, &walk) < 0)
        refuse_unseen(op_check, directory->path);
}
