#include "stage/journal.h"

#include "base/mem.h"
#include "stage/record.h"

enum {
    AT_BEFORE = 1,
    AT_AFTER = AT_BEFORE + IDENTITY_NUMBERS,
    STEP_NUMBERS = AT_AFTER + IDENTITY_NUMBERS,
};

bool journal_add(struct journal *journal, const struct store *store, const char *path,
                 struct step step)
{
    autofree char *copy = xstrdup(path);
    int tree = store_find_tree(store, copy, &step.relative);
    if (tree < 0)
        return false;
    step.tree = (size_t)tree;
    step.path = steal(copy);
    journal->steps = array_grow(journal->steps, journal->count, sizeof *journal->steps);
    journal->steps[journal->count++] = step;
    return true;
}

int journal_save(const struct journal *journal, const struct store *store, struct error *err)
{
    autobuf struct buf records = {0};
    for (size_t i = 0; i < journal->count; i++) {
        const struct step *step = &journal->steps[i];
        uint64_t numbers[STEP_NUMBERS] = {step->kind};
        identity_to_numbers(&step->before, numbers + AT_BEFORE);
        identity_to_numbers(&step->after, numbers + AT_AFTER);
        record_add(&records, numbers, STEP_NUMBERS, step->path);
    }
    return store_write(store, JOURNAL_OPEN, &records, true, err);
}

int journal_load(struct journal *journal, const struct store *store, struct error *err)
{
    autobuf struct buf records = {0};
    if (store_read(store, JOURNAL_OPEN, &records, err) < 0)
        return -1;
    for (struct cursor cursor = cursor_over(records.data, records.len); cursor.left > 0;) {
        uint64_t numbers[STEP_NUMBERS];
        const char *path = NULL;
        if (!record_next(&cursor, numbers, STEP_NUMBERS, &path) || numbers[0] > STEP_NONE)
            return store_damaged(store, JOURNAL_OPEN, err);
        struct step step = {
            .kind = (enum step_kind)numbers[0],
            .before = identity_from_numbers(numbers + AT_BEFORE),
            .after = identity_from_numbers(numbers + AT_AFTER),
        };
        if (!journal_add(journal, store, path, step))
            return store_damaged(store, JOURNAL_OPEN, err);
    }
    return 0;
}

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        free(journal->steps[i].path);
    free(journal->steps);
    *journal = (struct journal){0};
}
