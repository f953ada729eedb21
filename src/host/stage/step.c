#include "host/stage/step.h"

#include "host/stage/admit.h"
#include "host/stage/refusal.h"
#include "host/undo/recorder.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/checks/undo_notices.h"

#include <fcntl.h>
#include <string.h>

/* A step, and how far it has got. */
struct site {
    const struct apply_step *step;
    const char *holding_name;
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

bool error_stops_apply(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EIO || code == ENOMEM || code == EMFILE ||
           code == ENFILE;
}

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

static int survey(const struct holding *holding, const struct apply_step *step, size_t number,
                  struct site *site)
{
    const struct holding_ends *ends = &holding->trees[step->tree];
    *site = (struct site){
        .step = step,
        .holding_name = holding->name,
        .holding = ends->holding,
        .new_name = held_new(number),
        .old_name = held_old(number),
    };
    site->parent = open_parent(ends->real, step->relative, &site->name);
    struct identity new_file;
    struct identity old_file;
    if ((site->parent < 0 && error_stops_apply(errno)) ||
        identify(site->holding, site->new_name.text, &new_file) < 0 ||
        identify(site->holding, site->old_name.text, &old_file) < 0)
        return -1;
    site->waiting = new_file.mode != 0;
    site->kept = old_file.mode != 0;
    if (identify(site->parent, site->name, &site->present) < 0) {
        if (errno != EACCES)
            return -1;
        close_fd(&site->parent);
    }
    return 0;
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
                      (int)(step->relative - step->path), step->path, site->holding_name,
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

static int open_source(const struct holding *holding, const struct apply_step *step,
                       const char **name)
{
    return open_parent(holding->trees[step->tree].real, step->from + (step->relative - step->path),
                       name);
}

static int keep_earlier(const struct admitter *admitter, const struct apply_step *step,
                        struct error *err)
{
    enum undo_kind kind = step->kind == STEP_RENAME ? UNDO_MOVE
                          : step->kind == STEP_MODE ? UNDO_METADATA
                                                    : UNDO_CHANGE;
    int code = undo_covers(admitter->checker, step->path)
                   ? recorder_note(admitter->recorder, kind, step->path, step->from)
                   : 0;
    if (code != 0)
        error_set(err, code, RECORDER_OBJECTION);
    return code == 0 ? 0 : -1;
}

static enum step_result do_rename(const struct holding *holding, const struct admitter *admitter,
                                  const struct site *site, struct error *err)
{
    const struct apply_step *step = site->step;
    const char *name = NULL;
    autoclose int parent = open_source(holding, step, &name);
    struct identity source;
    if (identify(parent, name, &source) < 0)
        return from_errno(site, err);
    if (!same_identity(&source, &step->before))
        return refuse(err, REASON_CONFLICT);
    struct admission admission = admit_rename(admitter, (struct file_place){parent, step->from},
                                              (struct file_place){site->parent, step->path});
    autofree char *reason = admission.reason;
    if (admission.outcome == OUTCOME_DENY) {
        error_set(err, 0, "%s", reason);
        return STEP_DENIED;
    }
    if (keep_earlier(admitter, step, err) < 0)
        return error_stops_apply(err->code) ? STEP_FAILED : STEP_DENIED;
    if (rename_to_free_name(parent, name, site->parent, site->name) < 0)
        return from_errno(site, err);
    return admission.outcome == OUTCOME_REPORT ? STEP_REPORTED : STEP_DONE;
}

static enum step_result undo_rename(const struct holding *holding, const struct site *site,
                                    struct error *err)
{
    const struct apply_step *step = site->step;
    if (!same_identity(&site->present, &step->before))
        return STEP_IDLE;
    const char *name = NULL;
    autoclose int parent = open_source(holding, step, &name);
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

enum step_result step_do(const struct holding *holding, const struct admitter *admitter,
                         const struct apply_step *step, size_t number, struct error *err)
{
    if (step->kind == STEP_NONE)
        return refuse(err, "it could not be copied from the stage");
    if (holding->trees[step->tree].holding < 0)
        return STEP_IDLE;
    autosite struct site site;
    if (survey(holding, step, number, &site) < 0)
        return fail_errno(err, "cannot examine %s", step->path);
    if (!is_due(&site))
        return STEP_IDLE;
    /* Cut short between its renames. The verdict must see the file that is being replaced. */
    if (site.kept && put_back(&site, err) < 0)
        return STEP_FAILED;
    if (site.parent < 0)
        return refuse(err, "its directory is missing from the workspace, or is a link");
    if (step->kind == STEP_RENAME)
        return do_rename(holding, admitter, &site, err);

    struct proposal proposal = {step->path,
                                site.parent,
                                step->before.mode,
                                step->after.mode,
                                site.holding,
                                site.new_name.text,
                                step->intact ? step->from : NULL};
    struct admission admission = admit_change(admitter, &proposal);
    autofree char *reason = admission.reason;
    if (admission.outcome == OUTCOME_DENY) {
        error_set(err, 0, "%s", reason);
        return STEP_DENIED;
    }
    if (keep_earlier(admitter, step, err) < 0)
        return error_stops_apply(err->code) ? STEP_FAILED : STEP_DENIED;
    enum step_result result =
        step->kind == STEP_MODE ? set_mode(&site, step->after.mode, err) : swap(&site, err);
    bool runs =
        admission.outcome == OUTCOME_REPORT && step->after.mode && !S_ISDIR(step->after.mode);
    return result == STEP_DONE && runs ? STEP_REPORTED : result;
}

enum step_result step_undo(const struct holding *holding, const struct apply_step *step,
                           size_t number, struct error *err)
{
    if (step->kind == STEP_NONE || holding->trees[step->tree].holding < 0)
        return STEP_IDLE;
    autosite struct site site;
    if (survey(holding, step, number, &site) < 0)
        return fail_errno(err, "cannot examine %s", step->path);
    if (step->kind == STEP_MODE)
        return plain_mode(site.present.mode) == step->after.mode
                   ? set_mode(&site, step->before.mode, err)
                   : STEP_IDLE;
    if (step->kind == STEP_RENAME)
        return undo_rename(holding, &site, err);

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
