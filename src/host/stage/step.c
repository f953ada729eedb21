/* Does and undoes the steps of a journal. Both can be repeated after a kill at any point. */
#include "host/git/paths.h"
#include "host/git/untracked.h"
#include "host/secret_files/secret_files.h"
#include "host/stage/applying.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/checks/undo_notices.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

/* A change can depend on a later one, as a .git file does on the directory that it points to. */
enum {
    MOST_PASSES = 3
};

enum step_result {
    STEP_FAILED = -1, /* the apply cannot go on for now, as on a full disk */
    STEP_REFUSED,     /* this path stays as it is; err->text is the reason alone */
    STEP_DENIED,      /* the same, because of a verdict */
    STEP_IDLE,        /* there was nothing left to do */
    STEP_DONE,
    STEP_REPORTED, /* done, and the file may run outside later */
};

/* A step, and how far it has got. */
struct site {
    struct apply *apply;
    const struct apply_step *step;
    int holding;
    int parent; /* -1 if it is gone, or is no longer a plain directory */
    const char *name;
    struct held_name new_name;
    struct held_name old_name;
    struct identity present; /* what is at the path now */
    bool waiting;            /* the new file is in the holding directory */
    bool kept;               /* the old file is */
};

static void site_close(struct site *site)
{
    close_fd(&site->parent);
}

#define autosite __attribute__((cleanup(site_close)))

static enum step_result refuse(struct error *err, const char *reason)
{
    error_set(err, 0, "%s", reason);
    return STEP_REFUSED;
}

static enum step_result from_errno(const struct site *site, struct error *err)
{
    if (error_stops_apply(errno))
        return fail_errno(err, "cannot change %s", site->step->path);
    return refuse(err, errno == EEXIST ? REASON_CONFLICT : strerror(errno));
}

static int survey(struct apply *apply, const struct apply_step *step, struct site *site)
{
    const struct holding *holding = &apply->holdings[step->tree];
    *site =
        (struct site){apply, step, holding->directory, .new_name = held_name(apply, step, "new"),
                      .old_name = held_name(apply, step, "old")};
    site->parent = open_parent(holding->real, step->relative, &site->name);
    struct identity new_file;
    struct identity old_file;
    if ((site->parent < 0 && error_stops_apply(errno)) ||
        identify(site->holding, site->new_name.text, &new_file) < 0 ||
        identify(site->holding, site->old_name.text, &old_file) < 0)
        return -1;
    site->waiting = new_file.mode != 0;
    site->kept = old_file.mode != 0;
    if (identify(site->parent, site->name, &site->present) == 0)
        return 0;
    close_fd(&site->parent);
    return errno == EACCES ? 0 : -1;
}

/* Whether the file is as expected and, if a directory, empty. */
static bool is_untouched(int directory, const char *name, const struct identity *expected)
{
    struct identity found;
    autostrv struct strv names = {0};
    return identify(directory, name, &found) == 0 && same_identity(&found, expected) &&
           (!S_ISDIR(found.mode) || (list_names(directory, name, &names) == 0 && names.count == 0));
}

/* Moves the file at the path into the holding directory. The second look catches a save that came
 * between the first look and the rename. EEXIST means that the file is not the expected one. */
static int take_away(const struct site *site, const struct identity *expected, const char *held)
{
    if (is_untouched(site->parent, site->name, expected)) {
        if (rename_to_free_name(site->parent, site->name, site->holding, held) < 0)
            return -1;
        if (is_untouched(site->holding, held, expected))
            return 0;
        if (rename_to_free_name(site->holding, held, site->parent, site->name) < 0) {
            errno = EIO;
            return -1;
        }
    }
    errno = S_ISDIR(expected->mode) && same_identity(&site->present, expected) ? ENOTEMPTY : EEXIST;
    return -1;
}

static int put_back(const struct site *site, struct error *err)
{
    errno = ENOENT;
    if (site->parent >= 0 &&
        rename_to_free_name(site->holding, site->old_name.text, site->parent, site->name) == 0)
        return 0;
    const struct apply_step *step = site->step;
    return fail_errno(err, "cannot put back %s, which is kept as %.*s%s/%s", step->path,
                      (int)(step->relative - step->path), step->path, site->apply->holding_name,
                      site->old_name.text);
}

static enum step_result swap(const struct site *site, struct error *err)
{
    const struct apply_step *step = site->step;
    if (step->before.mode && take_away(site, &step->before, site->old_name.text) < 0)
        return from_errno(site, err);
    if (!step->after.mode ||
        rename_to_free_name(site->holding, site->new_name.text, site->parent, site->name) == 0)
        return STEP_DONE;
    enum step_result result = from_errno(site, err);
    return step->before.mode && put_back(site, err) < 0 ? STEP_FAILED : result;
}

static enum step_result set_mode(const struct site *site, uint64_t mode, struct error *err)
{
    autoclose int fd = open_below(site->parent, site->name, O_PATH | O_DIRECTORY);
    if (fd < 0 || chmod(fd_path(fd).text, (mode & ALLPERMS) | (site->present.mode & S_ISGID)) < 0)
        return from_errno(site, err);
    return STEP_DONE;
}

static int open_source(const struct site *site, const char **name)
{
    const struct apply_step *step = site->step;
    return open_parent(site->apply->holdings[step->tree].real,
                       step->from + (step->relative - step->path), name);
}

/* Keeps the earlier version of what is admitted. Returns what the step gives if it then succeeds.
 */
static enum step_result permit(const struct site *site, struct admission admission,
                               struct error *err)
{
    const struct apply_step *step = site->step;
    autofree char *reason = admission.reason;
    if (admission.outcome == OUTCOME_DENY) {
        error_set(err, 0, "%s", reason);
        return STEP_DENIED;
    }
    enum undo_kind kind = step->kind == STEP_RENAME ? UNDO_MOVE
                          : step->kind == STEP_MODE ? UNDO_METADATA
                                                    : UNDO_CHANGE;
    int code = undo_covers(site->apply->admitter.checker, step->path)
                   ? recorder_note(site->apply->recorder, kind, step->path, step->from)
                   : 0;
    if (code == 0)
        return admission.outcome == OUTCOME_REPORT ? STEP_REPORTED : STEP_DONE;
    error_set(err, code, RECORDER_OBJECTION);
    return error_stops_apply(code) ? STEP_FAILED : STEP_DENIED;
}

static enum step_result do_rename(const struct site *site, struct error *err)
{
    const struct apply_step *step = site->step;
    const char *name = NULL;
    autoclose int parent = open_source(site, &name);
    struct identity source;
    if (identify(parent, name, &source) < 0)
        return from_errno(site, err);
    if (!same_identity(&source, &step->before))
        return refuse(err, REASON_CONFLICT);
    struct file_place from = {parent, step->from};
    struct file_place to = {site->parent, step->path};
    enum step_result result = permit(site, admit_rename(&site->apply->admitter, from, to), err);
    if (result >= STEP_DONE && rename_to_free_name(parent, name, site->parent, site->name) < 0)
        return from_errno(site, err);
    return result;
}

static enum step_result undo_rename(const struct site *site, struct error *err)
{
    const struct apply_step *step = site->step;
    if (!same_identity(&site->present, &step->before))
        return STEP_IDLE;
    const char *name = NULL;
    autoclose int parent = open_source(site, &name);
    if (parent < 0 || rename_to_free_name(site->parent, site->name, parent, name) < 0)
        return fail_errno(err, "cannot move %s back to %s", step->path, step->from);
    return STEP_DONE;
}

static bool is_due(const struct site *site)
{
    const struct apply_step *step = site->step;
    if (step->kind == STEP_MODE)
        return plain_mode(site->present.mode) == step->before.mode;
    if (step->kind == STEP_RENAME)
        return !same_identity(&site->present, &step->before);
    return step->after.mode ? site->waiting : !site->kept && site->present.mode;
}

static enum step_result step_do(struct apply *apply, const struct apply_step *step,
                                struct error *err)
{
    if (step->kind == STEP_NONE)
        return refuse(err, "it could not be copied from the stage");
    if (apply->holdings[step->tree].directory < 0)
        return STEP_IDLE;
    autosite struct site site;
    if (survey(apply, step, &site) < 0)
        return fail_errno(err, "cannot examine %s", step->path);
    if (!is_due(&site))
        return STEP_IDLE;
    /* Cut short between its renames. The verdict must see the file that is being replaced. */
    if (site.kept && put_back(&site, err) < 0)
        return STEP_FAILED;
    if (site.parent < 0)
        return refuse(err, "its directory is missing from the workspace, or is a link");
    if (step->kind == STEP_RENAME)
        return do_rename(&site, err);

    struct proposal proposal = {step->path,
                                site.parent,
                                step->before.mode,
                                step->after.mode,
                                site.holding,
                                site.new_name.text,
                                step->intact ? step->from : NULL};
    enum step_result permitted = permit(&site, admit_change(&apply->admitter, &proposal), err);
    if (permitted < STEP_DONE)
        return permitted;
    enum step_result result =
        step->kind == STEP_MODE ? set_mode(&site, step->after.mode, err) : swap(&site, err);
    bool runs = permitted == STEP_REPORTED && step->after.mode && !S_ISDIR(step->after.mode);
    return result == STEP_DONE && runs ? STEP_REPORTED : result;
}

static enum step_result step_undo(struct apply *apply, const struct apply_step *step,
                                  struct error *err)
{
    if (step->kind == STEP_NONE || apply->holdings[step->tree].directory < 0)
        return STEP_IDLE;
    autosite struct site site;
    if (survey(apply, step, &site) < 0)
        return fail_errno(err, "cannot examine %s", step->path);
    if (step->kind == STEP_MODE)
        return plain_mode(site.present.mode) == step->after.mode
                   ? set_mode(&site, step->before.mode, err)
                   : STEP_IDLE;
    if (step->kind == STEP_RENAME)
        return undo_rename(&site, err);

    enum step_result result = STEP_IDLE;
    if (step->after.mode && !site.waiting && site.present.mode &&
        !same_identity(&site.present, &step->before)) {
        result = STEP_DONE;
        if (take_away(&site, &step->after, site.new_name.text) < 0)
            result = errno == EEXIST ? refuse(err, "it has changed since it was applied")
                                     : from_errno(&site, err);
    }
    if (result == STEP_FAILED || !site.kept)
        return result;
    return put_back(&site, err) < 0 ? STEP_FAILED : STEP_DONE;
}

/* How the steps have gone so far. */
struct run {
    struct apply *apply;
    struct step_state {
        enum step_result result;
        char *reason; /* for a refusal */
    } * steps;
    struct group_state {
        bool blocked; /* in this pass */
        bool begun;   /* a step of it, or one that needs it, may have been done */
        bool dropped; /* blocked for good */
    } * groups;       /* number 0 stands for no group, and is never blocked */
    size_t group_count;
};

static void run_free(struct run *run)
{
    for (size_t i = 0; i < run->apply->journal.count; i++)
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
static int run_pass(const struct run *run, struct error *err)
{
    const struct journal *journal = &run->apply->journal;
    bool done = false;
    bool refused = false;
    for (size_t i = 0; i < run->group_count; i++)
        run->groups[i].blocked = run->groups[i].dropped;
    for (size_t i = 0; i < journal->count; i++) {
        const struct step_ties *ties = &journal->steps[i].ties;
        struct step_state *state = &run->steps[i];
        progress_show(run->apply->request, "applying", i, journal->count);
        if (state->result >= STEP_DONE)
            continue;
        if (run->groups[ties->group].blocked || run->groups[ties->needs].blocked) {
            block(run, ties);
            continue;
        }
        free(steal(state->reason));
        state->result = step_do(run->apply, &journal->steps[i], err);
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

static int run_passes(const struct run *run, struct error *err)
{
    struct checker *checker = checker_new(run->apply->request->policy, -1, git_path_is_tracked);
    run->apply->admitter.checker = checker;
    int again = 1;
    for (int pass = 0; again > 0 && pass < MOST_PASSES; pass++)
        again = run_pass(run, err);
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

static void report(const struct run *run)
{
    const struct journal *journal = &run->apply->journal;
    autostrv struct strv written = {0};
    bool waiting = false;
    for (size_t i = 0; i < journal->count; i++)
        waiting |= journal->steps[i].ties.needs == GROUP_UNTRACED;
    for (size_t i = 0; i < journal->count; i++) {
        const struct apply_step *step = &journal->steps[i];
        const struct step_state *state = &run->steps[i];
        struct step_ties ties = step->ties;
        ties.untraced &= waiting;
        if (state->reason)
            apply_refuse(run->apply, step->path, state->reason, ties, state->result == STEP_DENIED);
        if (state->result == STEP_REPORTED)
            strv_add(&run->apply->result->steps.reported, step->path);
        if (state->result >= STEP_DONE && step->kind == STEP_SWAP && S_ISREG(step->after.mode))
            strv_add(&written, step->path);
        /* A mode that a directory has only while it is filled is no change. */
        bool passing = step->kind == STEP_MODE &&
                       (step->before.mode | S_IRWXU) == (step->after.mode | S_IRWXU);
        run->apply->result->steps.changed += state->result >= STEP_DONE && !passing;
    }
    /* What a sandbox wrote is not withheld from the next one. */
    secret_files_adopt(run->apply->request->policy, &written);
}

int steps_do(struct apply *apply)
{
    const struct journal *journal = &apply->journal;
    __attribute__((cleanup(run_free))) struct run run = {apply, .group_count = GROUP_FIRST};
    for (size_t i = 0; i < journal->count; i++) {
        const struct step_ties *ties = &journal->steps[i].ties;
        run.group_count = MAX(run.group_count, MAX(ties->group, ties->needs) + 1);
    }
    run.steps = xcalloc(journal->count + 1, sizeof *run.steps);
    run.groups = xcalloc(run.group_count, sizeof *run.groups);
    for (size_t i = 0; i < run.group_count; i++)
        run.groups[i].begun = apply->result->resumed;
    /* Everything is undone and done again without the dropped groups. Undoing only their steps
     * could leave a combination of files that no verdict has seen. */
    for (;;) {
        if (run_passes(&run, apply->err) < 0)
            return -1;
        if (!drop_blocked(&run))
            break;
        if (steps_undo(apply, NULL) < 0)
            return -1;
        for (size_t i = 0; i < journal->count; i++)
            if (run.steps[i].result >= STEP_DONE)
                run.steps[i].result = STEP_IDLE;
    }
    report(&run);
    progress_show(apply->request, "writing to disk", 0, 0);
    return holding_sync(apply);
}

int steps_undo(struct apply *apply, struct refusals *kept)
{
    const struct journal *journal = &apply->journal;
    for (size_t i = journal->count; i-- > 0;) {
        progress_show(apply->request, "undoing", journal->count - 1 - i, journal->count);
        enum step_result result = step_undo(apply, &journal->steps[i], apply->err);
        if (result == STEP_FAILED)
            return -1;
        if (result == STEP_REFUSED && kept)
            refusals_add(kept, journal->steps[i].path, apply->err->text);
    }
    return holding_sync(apply);
}
