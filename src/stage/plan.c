#include "stage/plan.h"

#include "base/mem.h"
#include "base/path.h"

#include <string.h>

struct plan {
    const struct store *store;
    const struct change *changes;
    size_t count;
    struct journal *journal;
    struct mark {
        bool chosen;
        bool holds_chosen;
        bool in_the_way; /* it, or a directory above it, gives way to another type of file */
    } * marks;
};

/* Each entry's descendants follow it, so one pass backwards knows the nearest chosen one. */
static void mark_holders(const struct plan *plan)
{
    size_t next_chosen = plan->count;
    for (size_t i = plan->count; i-- > 0;) {
        plan->marks[i].holds_chosen = next_chosen < plan->changes[i].end;
        if (plan->marks[i].chosen)
            next_chosen = i;
    }
}

static void choose(const struct plan *plan, const struct strv *paths)
{
    for (size_t i = 0; i < plan->count; i++)
        plan->marks[i].chosen =
            plan->changes[i].kind != CHANGE_NONE && change_is_within(&plan->changes[i], paths);
    mark_holders(plan);
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        if (plan->marks[i].holds_chosen && S_ISDIR(change->staged.mode) &&
            !S_ISDIR(change->real.mode))
            plan->marks[i].chosen = true;
    }
}

static void unchoose_within(const struct plan *plan, const char *directory)
{
    for (size_t i = 0; i < plan->count; i++)
        if (path_within(plan->changes[i].path, directory))
            plan->marks[i].chosen = false;
}

static void refuse(const struct plan *plan, size_t index, struct strv *held_back,
                   struct refusals *refusals)
{
    const struct change *change = &plan->changes[index];
    autofree char *reason = change->error
                                ? xasprintf("it cannot be read: %s", strerror(change->error))
                                : xstrdup(REASON_CONFLICT);
    size_t git_len = change_git_directory(change);
    if (git_len > 0) {
        autofree char *git = xstrndup(change->path, git_len);
        autofree char *both = xasprintf("%s, so the rest of %s stays too", reason, path_name(git));
        refusals_add(refusals, change->path, both);
        if (!strv_contains(held_back, git))
            strv_add(held_back, git);
        return;
    }
    refusals_add(refusals, change->path, reason);
    bool only_mode = S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode);
    for (size_t i = index; i < (only_mode ? index + 1 : change->end); i++)
        plan->marks[i].chosen = false;
}

static void drop_refused(const struct plan *plan, bool force, struct refusals *refusals)
{
    autostrv struct strv held_back = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        if (plan->marks[i].chosen && (change->error || (change->conflict && !force)))
            refuse(plan, i, &held_back, refusals);
    }
    for_each_string (git, &held_back)
        unchoose_within(plan, *git);
    /* A directory that keeps something cannot go. */
    size_t next_kept = plan->count;
    for (size_t i = plan->count; i-- > 0;) {
        const struct change *change = &plan->changes[i];
        if (!S_ISDIR(change->staged.mode) && next_kept < change->end)
            plan->marks[i].chosen = false;
        if (!plan->marks[i].chosen)
            next_kept = i;
    }
    mark_holders(plan);
}

static bool changes_type(const struct change *change)
{
    return change->real.mode && change->staged.mode &&
           S_ISDIR(change->real.mode) != S_ISDIR(change->staged.mode);
}

static void add_step(const struct plan *plan, const struct change *change, struct step step)
{
    (void)journal_add(plan->journal, plan->store, change->path, step);
}

static void add_mode(const struct plan *plan, const struct change *change, mode_t from, mode_t to)
{
    if (from != to)
        add_step(plan, change, (struct step){STEP_MODE, .before.mode = from, .after.mode = to});
}

/* Directories are open to their owner while the steps run, and get their modes at the end. */
static void add_openings(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        mode_t mode = plain_mode(change->real.mode);
        if (S_ISDIR(mode) && (plan->marks[i].chosen || plan->marks[i].holds_chosen))
            add_mode(plan, change, mode, mode | S_IRWXU);
        if (changes_type(change))
            for (size_t below = i; below < change->end; below++)
                plan->marks[below].in_the_way = true;
    }
}

static void add_closings(const struct plan *plan)
{
    for (size_t i = plan->count; i-- > 0;) {
        const struct change *change = &plan->changes[i];
        mode_t real = plain_mode(change->real.mode);
        mode_t staged = plain_mode(change->staged.mode);
        if (plan->marks[i].chosen && S_ISDIR(staged))
            add_mode(plan, change, (S_ISDIR(real) ? real : staged) | S_IRWXU, staged);
        else if (S_ISDIR(real) && (plan->marks[i].chosen || plan->marks[i].holds_chosen))
            add_mode(plan, change, real | S_IRWXU, real);
    }
}

static void add_removals(const struct plan *plan, bool in_the_way)
{
    for (size_t i = plan->count; i-- > 0;) {
        const struct change *change = &plan->changes[i];
        if (plan->marks[i].chosen && plan->marks[i].in_the_way == in_the_way &&
            (change->kind == CHANGE_DELETE || changes_type(change)))
            add_step(plan, change, (struct step){STEP_SWAP, .before = change->real});
    }
}

static void add_puts(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        if (!plan->marks[i].chosen || change->kind == CHANGE_DELETE ||
            (S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode)))
            continue;
        struct step step = {STEP_SWAP, .after = change->staged};
        if (!changes_type(change))
            step.before = change->real;
        add_step(plan, change, step);
    }
}

void plan_steps(const struct store *store, const struct changes *changes, const struct strv *paths,
                bool force, struct journal *journal, struct refusals *refusals)
{
    autofree struct mark *marks = xcalloc(changes->count + 1, sizeof *marks);
    const struct plan plan = {store, changes->items, changes->count, journal, marks};
    choose(&plan, paths);
    drop_refused(&plan, force, refusals);
    add_openings(&plan);
    add_removals(&plan, true);
    /* New before old goes, so that an interrupted apply of `git gc` leaves every object. */
    add_puts(&plan);
    add_removals(&plan, false);
    add_closings(&plan);
}
