#include "host/stage/journal.h"

#include "host/stage/record.h"
#include "lib/base/mem.h"

enum {
    /* A step with ties is followed by a record of this kind, whose path is its `from` or its own.
     */
    RECORD_TIES = 0x100,
    MOST_GROUP = 1 << 28,
};

struct step_record {
    uint64_t kind;
    union {
        struct {
            struct identity before, after;
        };
        struct {
            uint64_t group, needs, untraced, unused[7];
        };
    };
};

_Static_assert(sizeof(struct step_record) == 11 * sizeof(uint64_t), "it is a stored format");

bool journal_add(struct journal *journal, const struct store *store, const char *path,
                 struct apply_step step)
{
    autofree char *copy = xstrdup(path);
    int tree = store_find_tree(store, copy, &step.relative);
    if (tree < 0)
        return false;
    step.tree = (size_t)tree;
    step.path = steal(copy);
    step.from = step.from ? xstrdup(step.from) : NULL;
    (void)array_add(journal->steps, journal->count, step);
    return true;
}

int journal_save(const struct journal *journal, const struct store *store, struct error *err)
{
    autobuf struct buf records = {0};
    for (size_t i = 0; i < journal->count; i++) {
        const struct apply_step *step = &journal->steps[i];
        struct step_record own = {step->kind, .before = step->before, .after = step->after};
        struct step_record ties = {RECORD_TIES, .group = step->ties.group,
                                   .needs = step->ties.needs, .untraced = step->ties.untraced};
        record_add(&records, &own, sizeof own, step->path);
        if (ties.group || ties.needs || ties.untraced)
            record_add(&records, &ties, sizeof ties,
                       step->kind == STEP_RENAME ? step->from : step->path);
    }
    return store_write(store, JOURNAL_OPEN, records.data, records.len, err);
}

static bool take_record(struct journal *journal, const struct store *store,
                        const struct step_record *record, const char *path)
{
    if (record->kind < STEP_KIND_END)
        return journal_add(journal, store, path,
                           (struct apply_step){(enum apply_step_kind)record->kind,
                                               .before = record->before, .after = record->after});
    struct apply_step *step = journal->count ? &journal->steps[journal->count - 1] : NULL;
    const char *relative = NULL;
    if (record->kind != RECORD_TIES || !step || step->from || record->group > MOST_GROUP ||
        record->needs > MOST_GROUP || store_find_tree(store, path, &relative) != (int)step->tree)
        return false;
    step->ties = (struct step_ties){record->group, record->needs, record->untraced != 0};
    step->from = xstrdup(path);
    return true;
}

int journal_load(struct journal *journal, const struct store *store, struct error *err)
{
    const char *name = store_has(store, JOURNAL_OPEN) ? JOURNAL_OPEN : JOURNAL_FINAL;
    autobuf struct buf records = {0};
    if (store_read(store, name, &records, err) < 0)
        return -1;
    for (struct cursor cursor = cursor_over(records.data, records.len); cursor.left > 0;) {
        struct step_record record;
        const char *path = NULL;
        if (!record_next(&cursor, &record, sizeof record, &path) ||
            !take_record(journal, store, &record, path))
            return store_damaged(store, name, err);
    }
    for (size_t i = 0; i < journal->count; i++)
        if (journal->steps[i].kind == STEP_RENAME && !journal->steps[i].from)
            return store_damaged(store, name, err);
    return 0;
}

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++) {
        free(journal->steps[i].path);
        free((char *)journal->steps[i].from);
    }
    free(journal->steps);
}
