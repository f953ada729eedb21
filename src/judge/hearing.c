#include "judge/hearing.h"

#include "base/mem.h"
#include "policy/protected.h"

enum {
    MOST_MOVED_ENTRIES = 1 << 20,
    MOST_REPORTED = 16,
};

bool hearing_refused(const struct hearing *hearing)
{
    return hearing->ruling->path && !verdict_allows(&hearing->ruling->worst.verdict);
}

static void keep_worst(struct hearing *hearing, const char *path, struct write_verdict verdict)
{
    struct ruling *ruling = hearing->ruling;
    enum outcome outcome = verdict.verdict.outcome;
    if (!hearing_refused(hearing) && (!ruling->path || outcome == OUTCOME_DENY ||
                                      ruling->worst.verdict.outcome == OUTCOME_ALLOW)) {
        free(ruling->worst.detail);
        free(ruling->path);
        ruling->worst = verdict;
        ruling->path = xstrdup(path);
        return;
    }
    if (outcome == OUTCOME_REPORT && ruling->reported.count < MOST_REPORTED)
        strv_add(&ruling->reported, path);
    free(verdict.detail);
}

static void refuse_unseen(struct hearing *hearing, const char *path)
{
    struct write_verdict verdict = {
        .verdict = verdict_deny(NULL,
                                "the directory is too large or unreadable, so it cannot be "
                                "checked for protected names",
                                KEY_NONE)};
    keep_worst(hearing, path, verdict);
}

void hearing_lacks_resources(struct hearing *hearing)
{
    const char *reason = "bawn ran out of descriptors or memory while it checked the path";
    keep_worst(hearing, hearing->op->target.path,
               (struct write_verdict){.verdict = verdict_deny(NULL, reason, KEY_NONE)});
}

void hearing_meets(struct hearing *hearing, const char *path, enum meeting meeting)
{
    struct verdict verdict = verdict_deny(NULL, NULL, KEY_NONE);
    if (meeting == MET_CLOSED) {
        verdict.reason = "a directory above this, or its git directory, cannot be searched, so the "
                         "path could be a git hook";
        verdict.hint = "give the owner the right to search it, with chmod u+x";
    } else if (meeting == MET_TOO_LONG) {
        verdict.reason = "the path of the repository around this is too long to find its hooks";
        verdict.hint = "move the repository to a shorter path";
    }
    if (verdict.reason)
        keep_worst(hearing, path, (struct write_verdict){.verdict = verdict});
}

void hearing_report(struct hearing *hearing, const char *path, const char *reason)
{
    keep_worst(hearing, path,
               (struct write_verdict){.verdict = {.outcome = OUTCOME_REPORT, .reason = reason}});
}

static bool is_gone(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

bool hearing_ask(struct hearing *hearing, struct write_facts facts)
{
    autofree char *folded = facts.folded ? NULL : protected_fold(facts.path);
    if (folded)
        facts.folded = folded;
    facts.scratch = hearing->scratch;
    facts.ignores_case = path_ignores_case;
    facts.is_gone = is_gone;
    struct write_verdict verdict = verdict_write(&hearing->judge->scope, &facts);
    keep_worst(hearing, facts.path, verdict);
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

void hearing_walk(struct hearing *hearing, const struct judge_end *directory, const char *to,
                  enum walk_step (*visit)(void *, const struct judge_end *, mode_t))
{
    struct hearing inner = *hearing;
    inner.from = directory->path;
    inner.to = to;
    struct walk walk = {visit, &inner, MOST_MOVED_ENTRIES, false};
    if (!hearing_refused(hearing) && walk_below(directory, &walk) < 0)
        refuse_unseen(hearing, directory->path);
}
