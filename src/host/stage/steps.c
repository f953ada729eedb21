#include "host/stage/steps.h"

#include "host/git/paths.h"
#include "host/git/untracked.h"
#include "host/secret_files/secret_files.h"
#include "host/stage/step.h"
#include "lib/base/mem.h"

/* A change can depend on a later one, as a .git file does on the directory that it points to. */
enum {
    MOST_PASSES = 3
};

struct step_state {
    enum step_result result;
    char *reason; /* for a refusal */
};

struct group_state {
    bool blocked; /* in this pass */
    bool begun;   /* a step of it, or one that needs it, may have been done */
    bool dropped; /* blocked for good */
};

struct run {
    const struct journal *journal;
    const struct holding *holding;
    const struct progress *progress;
    struct git_versions *versions;
    struct recorder *recorder;
    struct step_state *steps;
    struct group_state *groups; /* number 0 stands for no group, and is never blocked */
    size_t group_count;
};

static void run_free(struct run *run)
{
    for (size_t i = 0; i < run->journal->count; i++)
        free(run->steps[i].reason);
    free(run->steps);
    free(run->groups);
}

static void block(const struct run *run, const struct step_ties *ties)
{
    run->groups[ties->group].blocked = ties->group != 0;
    run->groups[GROUP_UNTRACED].blocked |= ties->untraced;
}

/* Returns whether another pass could get further, or -1. */
static int run_pass(const struct run *run, struct checker *checker, struct error *err)
{
    bool done = false;
    bool refused = false;
    for (size_t i = 0; i < run->group_count; i++)
        run->groups[i].blocked = run->groups[i].dropped;
    for (size_t i = 0; i < run->journal->count; i++) {
        const struct step_ties *ties = &run->journal->steps[i].ties;
        struct step_state *state = &run->steps[i];
        progress_show(run->progress, "applying", i, run->journal->count);
        if (state->result >= STEP_DONE)
            continue;
        if (run->groups[ties->group].blocked || run->groups[ties->needs].blocked) {
            block(run, ties);
            continue;
        }
        free(steal(state->reason));
        state->result =
            step_do(run->holding, &(struct admitter){checker, run->versions, run->recorder},
                    &run->journal->steps[i], i, err);
        if (state->result == STEP_FAILED)
            return -1;
        if (state->result < STEP_IDLE) {
            state->reason = xstrdup(err->text);
            block(run, ties);
            refused = true;
        } else if (state->result >= STEP_DONE) {
            run->groups[ties->group].begun = run->groups[ties->needs].begun = done = true;
        }
    }
    return done && refused;
}

static int run_passes(const struct run *run, const struct policy *policy, struct error *err)
{
    struct checker *checker = checker_new(policy, -1, git_path_is_tracked);
    int again = 1;
    for (int pass = 0; again > 0 && pass < MOST_PASSES; pass++)
        again = run_pass(run, checker, err);
    autostrv struct strv untracked = {0};
    checker_list_untracked(checker, &untracked);
    checker_free(checker);
    return again < 0 ? -1 : untracked_record(&untracked, err);
}

/* Returns whether one of the groups that it drops is half done. */
static bool drop_blocked(const struct run *run)
{
    bool half_done = false;
    for (struct group_state *group = run->groups; group < run->groups + run->group_count; group++) {
        half_done |= group->blocked && group->begun;
        *group = (struct group_state){.dropped = group->blocked};
    }
    return half_done;
}

static void report(const struct run *run, struct steps_outcome *outcome)
{
    bool waiting = false;
    for (size_t i = 0; i < run->journal->count; i++)
        waiting |= run->journal->steps[i].ties.needs == GROUP_UNTRACED;
    for (size_t i = 0; i < run->journal->count; i++) {
        const struct apply_step *step = &run->journal->steps[i];
        const struct step_state *state = &run->steps[i];
        struct step_ties ties = step->ties;
        ties.untraced &= waiting;
        if (state->reason)
            refusals_add_tied(&outcome->refusals, step->path, state->reason, &ties,
                              state->result == STEP_DENIED);
        if (state->result == STEP_REPORTED)
            strv_add(&outcome->reported, step->path);
        /* A mode that a directory has only while it is filled is no change. */
        bool passing = step->kind == STEP_MODE &&
                       (step->before.mode | S_IRWXU) == (step->after.mode | S_IRWXU);
        outcome->changed += state->result >= STEP_DONE && !passing;
    }
}

/* What a sandbox wrote is not withheld from the next one. */
static void adopt_secret_files(const struct run *run, const struct policy *policy)
{
    autostrv struct strv written = {0};
    for (size_t i = 0; i < run->journal->count; i++) {
        const struct apply_step *step = &run->journal->steps[i];
        if (run->steps[i].result >= STEP_DONE && step->kind == STEP_SWAP &&
            S_ISREG(step->after.mode))
            strv_add(&written, step->path);
    }
    secret_files_adopt(policy, &written);
}

int steps_do(const struct journal *journal, const struct holding *holding,
             struct git_versions *versions, struct recorder *recorder, bool resumed,
             const struct progress *progress, struct steps_outcome *outcome, struct error *err)
{
    const struct policy *policy = versions->policy;
    __attribute__((cleanup(run_free))) struct run run = {
        journal,
        holding,
        progress,
        versions,
        recorder,
        xcalloc(journal->count + 1, sizeof *run.steps),
        .group_count = journal->most_group + GROUP_FIRST};
    run.groups = xcalloc(run.group_count, sizeof *run.groups);
    for (size_t i = 0; i < run.group_count; i++)
        run.groups[i].begun = resumed;
    /* Everything is undone and done again without the dropped groups. Undoing only their steps
     * could leave a combination of files that no verdict has seen. */
    for (;;) {
        if (run_passes(&run, policy, err) < 0)
            return -1;
        if (!drop_blocked(&run))
            break;
        __attribute__((cleanup(steps_outcome_free))) struct steps_outcome undone = {0};
        if (steps_undo(journal, holding, progress, &undone, err) < 0)
            return -1;
        for (size_t i = 0; i < journal->count; i++)
            if (run.steps[i].result >= STEP_DONE)
                run.steps[i].result = STEP_IDLE;
    }
    report(&run, outcome);
    adopt_secret_files(&run, policy);
    progress_show(progress, "writing to disk", 0, 0);
    return holding_sync(holding, err);
}

int steps_undo(const struct journal *journal, const struct holding *holding,
               const struct progress *progress, struct steps_outcome *outcome, struct error *err)
{
    for (size_t i = journal->count; i-- > 0;) {
        progress_show(progress, "undoing", journal->count - 1 - i, journal->count);
        enum step_result result = step_undo(holding, &journal->steps[i], i, err);
        if (result == STEP_FAILED)
            return -1;
        if (result == STEP_REFUSED)
            refusals_add(&outcome->refusals, journal->steps[i].path, err->text);
        outcome->changed += result == STEP_DONE;
    }
    return holding_sync(holding, err);
}
