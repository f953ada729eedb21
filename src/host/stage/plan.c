#include "host/stage/applying.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <string.h>

struct plan {
    struct apply *apply;
    const struct change *changes;
    size_t count;
    struct mark {
        bool chosen;
        bool holds_chosen;
        bool in_the_way;   /* it, or a directory above it, gives way to another type of file */
        bool after_rename; /* it is at or beneath either end of one */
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

/* Returns whether it chose more. `groups` says which have a chosen change. */
static bool choose_needed(const struct plan *plan, bool *groups)
{
    bool more = false;
    mark_holders(plan);
    for (size_t i = 0; i < plan->count; i++)
        groups[plan->changes[i].ties.group] |= plan->marks[i].chosen && plan->changes[i].ties.group;
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        struct mark *mark = &plan->marks[i];
        bool missing = S_ISDIR(change->staged.mode) && !S_ISDIR(change->real.mode);
        bool needed = (groups[change->ties.group] && change->kind != CHANGE_NONE) ||
                      (mark->holds_chosen && (missing || change->renamed));
        more |= needed && !mark->chosen;
        mark->chosen |= needed;
        /* A moved file can replace a directory only if that is emptied. */
        bool replaced = mark->chosen && change->staged.mode && !S_ISDIR(change->staged.mode);
        for (size_t below = i + 1; replaced && below < change->end; below++) {
            more |= !plan->marks[below].chosen;
            plan->marks[below].chosen = true;
        }
    }
    return more;
}

static bool is_named(const struct change *change, const struct strv *paths)
{
    for_each_string (path, paths)
        if (change->renamed && path_within(*path, change->path))
            return true;
    return change->kind != CHANGE_NONE && !change->by_git && path_is_selected(change->path, paths);
}

static void choose(const struct plan *plan, const struct strv *paths)
{
    autofree bool *groups = xcalloc(plan->count + GROUP_FIRST, sizeof *groups);
    for (size_t i = 0; i < plan->count; i++)
        plan->marks[i].chosen = is_named(&plan->changes[i], paths);
    while (choose_needed(plan, groups))
        continue;
}

/* `dropped` says which groups have lost a change. */
static void drop(const struct plan *plan, size_t index, bool *dropped)
{
    const struct change *change = &plan->changes[index];
    bool only_mode = S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode) && !change->renamed;
    for (size_t i = index; i < (only_mode ? index + 1 : change->end); i++) {
        const struct step_ties *ties = &plan->changes[i].ties;
        dropped[ties->group] |= plan->marks[i].chosen && ties->group;
        dropped[GROUP_UNTRACED] |= plan->marks[i].chosen && ties->untraced;
        plan->marks[i].chosen = false;
    }
}

/* Returns whether it dropped more. A directory that keeps something cannot go. */
static bool drop_dependants(const struct plan *plan, bool *dropped)
{
    bool more = false;
    size_t next_kept = plan->count;
    for (size_t i = plan->count; i-- > 0;) {
        const struct change *change = &plan->changes[i];
        bool tied = dropped[change->ties.group] || dropped[change->ties.needs];
        if (plan->marks[i].chosen && tied) {
            drop(plan, i, dropped);
            more = true;
        } else if (plan->marks[i].chosen && !S_ISDIR(change->staged.mode) &&
                   next_kept < change->end) {
            dropped[change->ties.group] = change->ties.group != 0;
            plan->marks[i].chosen = false;
            more = true;
        }
        if (!plan->marks[i].chosen)
            next_kept = i;
    }
    return more;
}

static void drop_refused(const struct plan *plan, bool force)
{
    autofree bool *dropped = xcalloc(plan->count + GROUP_FIRST, sizeof *dropped);
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        if (!plan->marks[i].chosen || !(change->error || (change->conflict && !force)))
            continue;
        autofree char *reason = change->error
                                    ? xasprintf("it cannot be read: %s", strerror(change->error))
                                    : xstrdup(REASON_CONFLICT);
        apply_refuse(plan->apply, change->path, reason, change->ties, false);
        drop(plan, i, dropped);
    }
    while (drop_dependants(plan, dropped))
        continue;
    mark_holders(plan);
}

static bool changes_type(const struct change *change)
{
    return change->real.mode && change->staged.mode &&
           S_ISDIR(change->real.mode) != S_ISDIR(change->staged.mode);
}

static void mark_order(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        for (size_t below = i; changes_type(change) && below < change->end; below++)
            plan->marks[below].in_the_way = true;
        for (size_t below = i; change->renamed && below < change->end; below++)
            plan->marks[below].after_rename = true;
    }
}

static void add_step(const struct plan *plan, size_t index, struct apply_step step)
{
    step.ties = plan->changes[index].ties;
    (void)journal_add(&plan->apply->journal, plan->apply->store, plan->changes[index].path, step);
}

/* A directory is opened and closed for the sake of all that it holds, whatever becomes of its own
 * group; but one that is renamed is not there without that. */
static void add_mode(const struct plan *plan, size_t index, const char *path, mode_t from,
                     mode_t to)
{
    const struct step_ties *ties = &plan->changes[index].ties;
    struct apply_step step = {STEP_MODE, .before.mode = from, .after.mode = to};
    if (plan->marks[index].after_rename)
        step.ties.needs = plan->changes[index].renamed ? ties->group : ties->needs;
    if (from != to)
        (void)journal_add(&plan->apply->journal, plan->apply->store, path, step);
}

/* Directories are open to their owner while the steps run, and get their modes at the end. */
static void add_openings(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        mode_t mode = plain_mode(change->real.mode);
        if (S_ISDIR(mode) && (plan->marks[i].chosen || plan->marks[i].holds_chosen))
            add_mode(plan, i, change_real_path(change), mode, mode | S_IRWXU);
    }
}

static void add_closings(const struct plan *plan)
{
    for (size_t i = plan->count; i-- > 0;) {
        const struct change *change = &plan->changes[i];
        mode_t real = plain_mode(change->real.mode);
        mode_t staged = plain_mode(change->staged.mode);
        if (plan->marks[i].chosen && S_ISDIR(staged))
            add_mode(plan, i, change->path, (S_ISDIR(real) ? real : staged) | S_IRWXU, staged);
        else if (S_ISDIR(real) && (plan->marks[i].chosen || plan->marks[i].holds_chosen))
            add_mode(plan, i, change->path, real | S_IRWXU, real);
    }
}

static void add_removal(const struct plan *plan, size_t index)
{
    const struct change *change = &plan->changes[index];
    if (plan->marks[index].chosen && change->real.mode &&
        (change->kind == CHANGE_DELETE || changes_type(change)))
        add_step(plan, index, (struct apply_step){STEP_SWAP, .before = change->real});
}

static void add_put(const struct plan *plan, size_t index)
{
    const struct change *change = &plan->changes[index];
    if (!plan->marks[index].chosen || change->kind == CHANGE_DELETE ||
        (S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode)))
        return;
    const struct change *model = change->source ? change->source : change;
    struct apply_step step = {STEP_SWAP, .after = change->staged, .intact = change->intact};
    if (S_ISREG(model->real.mode) || change->source)
        step.from = change_real_path(model);
    if (!changes_type(change))
        step.before = change->real;
    add_step(plan, index, step);
}

static void add_arrivals(const struct plan *plan, bool after_rename)
{
    for (size_t i = plan->count; i-- > 0;)
        if (plan->marks[i].in_the_way && plan->marks[i].after_rename == after_rename)
            add_removal(plan, i);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->marks[i].after_rename == after_rename)
            add_put(plan, i);
}

static void add_renames(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct change *change = &plan->changes[i];
        if (plan->marks[i].chosen && change->renamed && change->real_path)
            add_step(plan, i,
                     (struct apply_step){STEP_RENAME, .before = change->real,
                                         .from = change->real_path});
    }
}

void plan_apply(struct apply *apply)
{
    autofree struct mark *marks = xcalloc(apply->changes.count + 1, sizeof *marks);
    const struct plan plan = {apply, apply->changes.items, apply->changes.count, marks};
    choose(&plan, &apply->request->paths);
    drop_refused(&plan, apply->request->force);
    mark_order(&plan);
    add_openings(&plan);
    add_arrivals(&plan, false);
    add_renames(&plan);
    add_arrivals(&plan, true);
    /* New before old goes, so that an interrupted apply leaves every file somewhere in view. */
    for (size_t i = plan.count; i-- > 0;)
        if (!marks[i].in_the_way)
            add_removal(&plan, i);
    add_closings(&plan);
}
