#include "host/stage/journal.h"

#include "host/stage/record.h"
#include "lib/base/mem.h"

enum {
    AT_BEFORE = 1,
    AT_AFTER = AT_BEFORE + IDENTITY_NUMBERS,
    STEP_NUMBERS = AT_AFTER + IDENTITY_NUMBERS,
};

/* A step with ties is followed by a record of this kind, whose path is its `from` or its own. */
enum {
    RECORD_TIES = 0x100,
    AT_GROUP = 1,
    AT_NEEDS,
    AT_UNTRACED,
    MOST_GROUP = 1 << 28,
};

static void note_groups(struct journal *journal, const struct step_ties *ties)
{
    size_t most = ties->group > ties->needs ? ties->group : ties->needs;
    journal->most_group = most > journal->most_group ? most : journal->most_group;
}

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
    note_groups(journal, &step.ties);
    journal->steps = array_grow(journal->steps, journal->count, sizeof *journal->steps);
    journal->steps[journal->count++] = step;
    return true;
}

int journal_save(const struct journal *journal, const struct store *store, struct error *err)
{
    autobuf struct buf records = {0};
    for (size_t i = 0; i < journal->count; i++) {
        const struct apply_step *step = &journal->steps[i];
        uint64_t numbers[STEP_NUMBERS] = {step->kind};
        identity_to_numbers(&step->before, numbers + AT_BEFORE);
        identity_to_numbers(&step->after, numbers + AT_AFTER);
        record_add(&records, numbers, STEP_NUMBERS, step->path);
        const struct step_ties *ties = &step->ties;
        uint64_t more[STEP_NUMBERS] = {RECORD_TIES, ties->group, ties->needs, ties->untraced};
        if (ties->group || ties->needs || ties->untraced)
            record_add(&records, more, STEP_NUMBERS,
                       step->kind == STEP_RENAME ? step->from : step->path);
    }
    return store_write(store, JOURNAL_OPEN, &records, true, err);
}

static bool load_ties(struct journal *journal, const struct store *store, const uint64_t *numbers,
                      const char *path)
{
    struct apply_step *step = journal->count ? &journal->steps[journal->count - 1] : NULL;
    const char *relative = NULL;
    if (!step || step->from || numbers[AT_GROUP] > MOST_GROUP || numbers[AT_NEEDS] > MOST_GROUP ||
        store_find_tree(store, path, &relative) != (int)step->tree)
        return false;
    step->ties =
        (struct step_ties){numbers[AT_GROUP], numbers[AT_NEEDS], numbers[AT_UNTRACED] != 0};
    step->from = xstrdup(path);
    note_groups(journal, &step->ties);
    return true;
}

static bool load_step(struct journal *journal, const struct store *store, const uint64_t *numbers,
                      const char *path)
{
    return numbers[0] < STEP_KIND_END &&
           journal_add(journal, store, path,
                       (struct apply_step){.kind = (enum apply_step_kind)numbers[0],
                                           .before = identity_from_numbers(numbers + AT_BEFORE),
                                           .after = identity_from_numbers(numbers + AT_AFTER)});
}

int journal_load(struct journal *journal, const struct store *store, struct error *err)
{
    const char *name = store_has(store, JOURNAL_OPEN) ? JOURNAL_OPEN : JOURNAL_FINAL;
    autobuf struct buf records = {0};
    if (store_read(store, name, &records, err) < 0)
        return -1;
    for (struct cursor cursor = cursor_over(records.data, records.len); cursor.left > 0;) {
        uint64_t numbers[STEP_NUMBERS];
        const char *path = NULL;
        if (!record_next(&cursor, numbers, STEP_NUMBERS, &path) ||
            !(numbers[0] == RECORD_TIES ? load_ties : load_step)(journal, store, numbers, path))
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
        free(journal->steps[i].from);
    }
    free(journal->steps);
    *journal = (struct journal){0};
}
