#include "host/stage/applying.h"
#include "host/stage/moves.h"
#include "lib/base/mem.h"

#include <stdio.h>

static void apply_free(struct apply *apply)
{
    changes_free(&apply->changes);
    journal_free(&apply->journal);
    holding_close(apply);
}

#define autoapply __attribute__((cleanup(apply_free)))

void progress_show(const struct apply_request *request, const char *activity, size_t done,
                   size_t total)
{
    if (request->show_progress)
        request->show_progress(request->context, activity, done, total);
}

bool error_stops_apply(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EIO || code == ENOMEM || code == EMFILE ||
           code == ENFILE;
}

void apply_refuse(const struct apply *apply, const char *path, const char *reason,
                  struct step_ties ties, bool by_policy)
{
    const char *more = ties.group
                           ? "; it is part of a move or a work tree, of which nothing is applied"
                       : ties.untraced ? "; it may have been moved here, so no file is deleted"
                                       : "";
    autofree char *whole = xasprintf("%s%s", reason, more);
    struct refusal *refusal = refusals_add(&apply->result->steps.refusals, path, whole);
    if (refusal)
        refusal->by_policy = by_policy;
}

static int unfinished(struct error *err)
{
    return fail_with_fix(err, "nothing is lost: clear the cause, then finish with `bawn stage "
                              "apply` or undo with `bawn stage apply --rollback`");
}

/* The last part of an apply or a rollback, once the journal is no longer open. */
static int tidy(const struct apply *apply)
{
    struct store *store = apply->store;
    struct error *err = apply->err;
    if (holding_remove(apply) < 0)
        return -1;
    int left = store_has(store, JOURNAL_FINAL) ? prune_applied(apply) : 1;
    if (left < 0)
        return -1;
    apply->result->stage_remains = left > 0;
    if (left == 0)
        return store_remove(store, err);
    return store_unlink(store, STORE_APPLYING, err) < 0 ? -1
                                                        : store_unlink(store, JOURNAL_FINAL, err);
}

/* Everything that needs space happens here, before the first change. */
static int begin(struct apply *apply)
{
    struct error *err = apply->err;
    progress_show(apply->request, "comparing", 0, 0);
    if (scan_record(apply->store, err) < 0 ||
        scan_changes(apply->store, &apply->changes, err) < 0 ||
        changes_require_paths(&apply->changes, &apply->request->paths, err) < 0)
        return -1;
    moves_mark(&apply->changes);
    plan_apply(apply);
    if (holding_create(apply) == 0 && journal_save(&apply->journal, apply->store, err) == 0)
        return 0;
    struct error first = *err;
    bool tidied = store_unlink(apply->store, JOURNAL_OPEN, err) == 0 && tidy(apply) == 0;
    *err = first;
    if (!tidied)
        return unfinished(err);
    return fail_with_fix(err, "nothing has changed: clear the cause, then apply again");
}

static bool touches_repository(const struct apply *apply)
{
    for_each_change (change, &apply->changes) {
        if (change->git_len && change->kind != CHANGE_NONE)
            return true;
    }
    return apply->changes.count == 0 && apply->journal.count > 0;
}

/* When an apply is resumed, its refs wait for the next one. */
static int make_changes(struct apply *apply)
{
    const struct policy *policy = apply->request->policy;
    int directory = apply->store->directory;
    apply->admitter.versions.policy = policy;
    if (touches_repository(apply))
        git_versions_begin(&apply->admitter.versions);
    if (policy_keeps_versions(policy))
        apply->recorder = recorder_new(policy, "bawn stage apply", NULL);
    int result = steps_do(apply);
    if (result == 0 &&
        (renameat(directory, JOURNAL_OPEN, directory, JOURNAL_FINAL) < 0 || fsync(directory) < 0))
        result = fail_errno(apply->err, "cannot close the journal in %s", apply->store->path);
    if (result == 0)
        git_merge_all(apply);
    git_versions_end(&apply->admitter.versions, &apply->result->steps.reported, NULL);
    recorder_finish(apply->recorder, NULL);
    return result;
}

int stage_apply(struct store *store, const struct apply_request *request,
                struct apply_result *result, struct error *err)
{
    autoapply struct apply apply = {store, request, result, .err = err};
    if (store_has(store, STORE_APPLYING)) {
        result->resumed = store_has(store, JOURNAL_OPEN) || store_has(store, JOURNAL_FINAL);
        if (holding_open(&apply) < 0 || journal_load(&apply.journal, store, err) < 0)
            return -1;
        if (!result->resumed && tidy(&apply) < 0)
            return unfinished(err);
    }
    if (!result->resumed) {
        holding_close(&apply);
        if (begin(&apply) < 0)
            return -1;
    }
    if (store_has(store, JOURNAL_OPEN) && make_changes(&apply) < 0)
        return unfinished(err);
    if (tidy(&apply) < 0)
        return fail_with_fix(err, "the changes are applied: clear the cause, then run `bawn stage "
                                  "apply` to tidy up");
    return 0;
}

int stage_roll_back(struct store *store, const struct apply_request *request,
                    struct apply_result *result, struct error *err)
{
    if (!store_has(store, STORE_APPLYING))
        return fail(err, "there is no unfinished apply to roll back");
    autoapply struct apply apply = {store, request, result, .err = err};
    if (holding_open(&apply) < 0 || journal_load(&apply.journal, store, err) < 0)
        return -1;
    result->too_late = store_has(store, JOURNAL_FINAL);
    if ((!result->too_late && steps_undo(&apply, &result->steps.refusals) < 0) ||
        store_unlink(store, JOURNAL_OPEN, err) < 0)
        return unfinished(err);
    /* A journal that came back after a power cut would take missing files for finished steps. */
    (void)fsync(store->directory);
    return tidy(&apply) < 0 ? unfinished(err) : 0;
}

void apply_result_free(struct apply_result *result)
{
    refusals_free(&result->steps.refusals);
    strv_free(&result->steps.reported);
    strv_free(&result->steps.notes);
}
