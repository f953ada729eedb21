#include "host/stage/apply.h"

#include "host/stage/git_merge.h"
#include "host/stage/plan.h"
#include "host/stage/prune.h"
#include "host/stage/step.h"
#include "host/stage/steps.h"
#include "lib/base/mem.h"

#include <stdio.h>
#include <string.h>

static int unfinished(struct error *err)
{
    return fail_with_fix(err, "nothing is lost: clear the cause, then finish with `bawn stage "
                              "apply` or undo with `bawn stage apply --rollback`");
}

/* The last part of an apply or a rollback, once the journal is no longer open. */
static int tidy(struct store *store, const struct journal *journal, const struct holding *holding,
                const struct progress *progress, struct apply_result *result, struct error *err)
{
    bool final = store_has(store, JOURNAL_FINAL);
    if (holding_remove(holding, store, progress, err) < 0 ||
        (final && prune_follow_renames(store, journal, err) < 0))
        return -1;
    int left = final ? prune_layers(store, &(struct strv){0}, progress, err) : 1;
    if (left < 0)
        return -1;
    result->stage_remains = left > 0;
    if (left == 0)
        return store_remove(store, err);
    return store_unlink(store, STORE_APPLYING, err) < 0 ? -1
                                                        : store_unlink(store, JOURNAL_FINAL, err);
}

static int by_age(const void *left, const void *right)
{
    uint64_t left_time = (*(struct apply_step *const *)left)->after.modified;
    uint64_t right_time = (*(struct apply_step *const *)right)->after.modified;
    return (left_time > right_time) - (left_time < right_time);
}

/* Oldest first. The copies are all newer than anything built outside, and keep their order among
 * themselves, so that make judges them as it did inside. */
static int fill(const struct store *store, const struct holding *holding,
                const struct changes *changes, struct journal *journal,
                const struct apply_request *request, struct apply_result *result, struct error *err)
{
    autofree struct apply_step **order = xcalloc(journal->count + 1, sizeof(struct apply_step *));
    size_t count = 0;
    for (size_t i = 0; i < journal->count; i++)
        if (journal->steps[i].kind == STEP_SWAP && journal->steps[i].after.mode)
            order[count++] = &journal->steps[i];
    qsort(order, count, sizeof(struct apply_step *), by_age);
    for (size_t i = 0; i < count; i++) {
        struct apply_step *step = order[i];
        progress_show(&request->progress, "copying", i, count);
        size_t number = (size_t)(step - journal->steps);
        if (holding_fill(holding, store, changes->trees[step->tree].upper, number, step) == 0)
            continue;
        if (error_stops_apply(errno))
            return fail_errno(err, "cannot copy %s", step->path);
        autofree char *reason = xasprintf("it cannot be copied: %s", strerror(errno));
        refusals_add_tied(&result->steps.refusals, step->path, reason, &step->ties, false);
        step->kind = STEP_NONE;
    }
    progress_show(&request->progress, "writing to disk", 0, 0);
    return holding_sync(holding, err);
}

/* Everything that needs space happens here, before the first change. */
static int begin(struct store *store, const struct apply_request *request, struct journal *journal,
                 struct holding *holding, struct changes *changes, struct apply_result *result,
                 struct error *err)
{
    progress_show(&request->progress, "comparing", 0, 0);
    if (scan_record(store, err) < 0 || scan_changes(store, changes, err) < 0 ||
        changes_require_paths(changes, &request->paths, err) < 0)
        return -1;
    autofree struct move_mark *moves = moves_mark(changes);
    struct plan_request wanted = {changes, moves, &request->paths, request->force};
    plan_steps(store, &wanted, journal, &result->steps.refusals);
    if (holding_create(holding, store, journal, err) == 0 &&
        fill(store, holding, changes, journal, request, result, err) == 0 &&
        journal_save(journal, store, err) == 0)
        return 0;
    struct error later;
    if (store_unlink(store, JOURNAL_OPEN, &later) < 0 ||
        tidy(store, journal, holding, &request->progress, result, &later) < 0)
        return unfinished(err);
    return fail_with_fix(err, "nothing has changed: clear the cause, then apply again");
}

static int make_final(const struct store *store, struct error *err)
{
    if (renameat(store->directory, JOURNAL_OPEN, store->directory, JOURNAL_FINAL) < 0 ||
        fsync(store->directory) < 0)
        return fail_errno(err, "cannot close the journal in %s", store->path);
    return 0;
}

static bool touches_repository(const struct journal *journal, const struct changes *changes)
{
    for_each_change (change, changes) {
        if (change->git_len && change->kind != CHANGE_NONE)
            return true;
    }
    return changes->count == 0 && journal->count > 0;
}

/* `changes` is empty when an apply is resumed. Its refs then wait for the next one. */
static int make_changes(struct store *store, const struct apply_request *request,
                        const struct journal *journal, const struct holding *holding,
                        const struct changes *changes, struct apply_result *result,
                        struct error *err)
{
    struct git_versions versions = {.policy = request->policy};
    if (touches_repository(journal, changes))
        git_versions_begin(&versions);
    struct recorder *recorder = policy_keeps_versions(request->policy)
                                    ? recorder_new(request->policy, "bawn stage apply", NULL)
                                    : NULL;
    bool done = steps_do(journal, holding, &versions, recorder, result->resumed, &request->progress,
                         &result->steps, err) == 0 &&
                make_final(store, err) == 0;
    if (done)
        git_merge_all(store, changes, request, recorder, &result->steps);
    git_versions_end(&versions, &result->steps.reported, NULL);
    recorder_finish(recorder, NULL);
    return done ? 0 : -1;
}

int stage_apply(struct store *store, const struct apply_request *request,
                struct apply_result *result, struct error *err)
{
    autojournal struct journal journal = {0};
    autoholding struct holding holding = {0};
    autochanges struct changes changes = {0};
    if (store_has(store, STORE_APPLYING)) {
        result->resumed = store_has(store, JOURNAL_OPEN) || store_has(store, JOURNAL_FINAL);
        if (holding_open(&holding, store, err) < 0 || journal_load(&journal, store, err) < 0)
            return -1;
        if (!result->resumed &&
            tidy(store, &journal, &holding, &request->progress, result, err) < 0)
            return unfinished(err);
    }
    if (!result->resumed) {
        holding_close(&holding);
        if (begin(store, request, &journal, &holding, &changes, result, err) < 0)
            return -1;
    }
    if (store_has(store, JOURNAL_OPEN) &&
        make_changes(store, request, &journal, &holding, &changes, result, err) < 0)
        return unfinished(err);
    if (tidy(store, &journal, &holding, &request->progress, result, err) < 0)
        return fail_with_fix(err, "the changes are applied: clear the cause, then run `bawn stage "
                                  "apply` to tidy up");
    return 0;
}

int stage_roll_back(struct store *store, const struct progress *progress,
                    struct apply_result *result, struct error *err)
{
    if (!store_has(store, STORE_APPLYING))
        return fail(err, "there is no unfinished apply to roll back");
    autojournal struct journal journal = {0};
    autoholding struct holding holding = {0};
    if (holding_open(&holding, store, err) < 0 || journal_load(&journal, store, err) < 0)
        return -1;
    result->too_late = store_has(store, JOURNAL_FINAL);
    if ((!result->too_late && steps_undo(&journal, &holding, progress, &result->steps, err) < 0) ||
        store_unlink(store, JOURNAL_OPEN, err) < 0)
        return unfinished(err);
    /* A journal that came back after a power cut would take missing files for finished steps. */
    (void)fsync(store->directory);
    return tidy(store, &journal, &holding, progress, result, err) < 0 ? unfinished(err) : 0;
}

void apply_result_free(struct apply_result *result)
{
    steps_outcome_free(&result->steps);
}
