#include "cli/cli.h"
#include "cli/options.h"
#include "cli/undo_view.h"
#include "host/settings/partial.h"
#include "host/undo/restore.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/rebuildable.h"
#include "lib/protocol/event.h"

#include <ctype.h>
#include <unistd.h>

enum {
    EXIT_LEFT = 1,
    /* For the record of a run that goes on, or was just killed, to catch up. */
    MOST_WAIT_MS = 400,
    WAIT_STEP_US = 20000,
};

struct request {
    bool yes, list, diff, from_start;
    const char *run;
    const struct strv *paths; /* real, but for the last name */
};

/* git refreshes its index whenever it is asked anything. */
static size_t count_changes(const struct undo_changes *changes, const struct strv *paths)
{
    size_t count = 0;
    bool only_index = true;
    for_each_undo (change, changes) {
        if (path_is_selected(change->path, paths) && undo_change_matters(change)) {
            count++;
            only_index &= ends_with(change->path, "/.git/index");
        }
    }
    return only_index && paths->count == 0 ? 0 : count;
}

static int list_runs(const struct kept_runs *runs, const struct strv *paths)
{
    for (const struct kept_run *run = runs->items; run < runs->items + runs->count; run++) {
        autoundo struct undo_changes changes = {0};
        struct error err;
        if (undo_changes_load(run, NULL, false, &changes, &err) < 0)
            say_failure(&err);
        size_t count = count_changes(&changes, paths);
        if (count == 0)
            continue;
        (void)printf("%s  %s  %6zu path%s  ", run->id, local_time_of(run->started).text, count,
                     count == 1 ? " " : "s");
        cli_print(stdout, "", event_text(run->about, "command"),
                  kept_run_is_live(run) ? "  (running)\n" : "\n");
    }
    return cli_finish(0);
}

static int load_settled(const struct kept_run *run, const struct kept_runs *runs, bool from_start,
                        struct undo_changes *changes, struct error *err)
{
    for (int64_t end = now_ms() + MOST_WAIT_MS;; (void)usleep(WAIT_STEP_US)) {
        bool is_live = kept_run_is_live(run);
        undo_changes_free(changes);
        if (undo_changes_load(run, runs, from_start, changes, err) < 0)
            return -1;
        bool settled = true;
        for_each_undo (change, changes)
            settled &= change->has_after;
        if (settled || !is_live || now_ms() > end)
            return 0;
    }
}

/* An undo that was killed stands for the run that it was taking back, until that is finished. */
static const struct kept_run *stands_for(const struct kept_run *run, const struct kept_runs *runs)
{
    if (run->has_ended || !run->undoes)
        return run;
    for (const struct kept_run *later = runs->items; later < run; later++) {
        if (later->undoes && streq(later->undoes, run->undoes))
            return NULL;
    }
    return kept_runs_find(runs, run->undoes);
}

/* The last run that changed one of the paths. */
static int choose(const struct kept_runs *runs, const struct request *request,
                  struct undo_changes *changes, struct error *err)
{
    const char *id = request->run;
    autofree const struct kept_run **order = kept_runs_by_last_change(runs);
    uint64_t latest = 0;
    for (size_t i = 0; !request->run && i < runs->count && (!id || order[i]->last_written > latest);
         i++) {
        const struct kept_run *run = stands_for(order[i], runs);
        if (run && load_settled(run, NULL, false, changes, err) < 0)
            return -1;
        uint64_t time = run == order[i] ? changes->latest : order[i]->last_written;
        if (run && (!id || time > latest) && count_changes(changes, request->paths) > 0) {
            id = run->id;
            latest = time;
        }
    }
    const struct kept_run *run = kept_runs_find(runs, id);
    if (run)
        return load_settled(run, runs, request->from_start, changes, err);
    if (id)
        error_set(err, 0, "nothing is kept of a run %s in this workspace", id);
    else
        error_set(err, 0, "no run has changed %s, as far back as versions are kept",
                  request->paths->count ? "those paths" : "anything in this workspace");
    return fail_with_fix(err, "`bawn undo --list` shows the runs that can be undone");
}

static bool confirm(void)
{
    char reply[16] = "";
    (void)fputs("Undo this? [y/N] ", stdout);
    (void)fflush(stdout);
    return fgets(reply, sizeof reply, stdin) && tolower((unsigned char)reply[0]) == 'y';
}

static int report(const struct undo_changes *changes, const struct refusals *left, size_t restored,
                  struct run_id own)
{
    for (size_t i = 0; i < left->count; i++) {
        cli_print(stderr, "bawn: left ", undo_view_name(changes, left->items[i].path), ": ");
        cli_print(stderr, "", left->items[i].reason, "\n");
    }
    if (restored > 0)
        (void)printf("Took back %zu change%s. To bring that back: bawn undo --run %s\n", restored,
                     restored == 1 ? "" : "s", own.text);
    else if (left->count == 0)
        (void)puts("Nothing is left to undo of that run.");
    return cli_finish(left->count > 0 ? EXIT_LEFT : 0);
}

static int undo(const struct policy *policy, struct undo_changes *changes,
                const struct request *request)
{
    __attribute__((cleanup(refusals_free))) struct refusals left = {0};
    bool due = false;
    for_each_undo (change, changes) {
        due |= change->state == UNDO_DUE;
        if (undo_view_why_left(change))
            refusals_add(&left, change->path, undo_view_why_left(change));
    }
    (void)printf("Run %s, %s: ", changes->run->id, local_time_of(changes->run->started).text);
    cli_print(stdout, "", event_text(changes->run->about, "command"), "\n");
    undo_view_plan(changes);
    (void)puts("Dependency and cache folders, such as " REBUILDABLE_EXAMPLES ", are not restored.");
    (void)fflush(stdout);
    if (due && !request->yes && !isatty(STDIN_FILENO))
        return cli_refuse("add --yes", "nothing was changed, since there is no terminal to ask at");
    if (due && !request->yes && !confirm()) {
        (void)puts("Nothing was changed.");
        return cli_finish(EXIT_LEFT);
    }
    struct run_id own = {0};
    size_t restored = undo_restore(policy, changes, request->paths->count == 0, &left, &own);
    return report(changes, &left, restored, own);
}

int cmd_undo(int argc, char **argv)
{
    autostrv struct strv paths = {0};
    struct request request = {.paths = &paths};
    const struct option_spec own[] = {
        {"--yes", NULL, "do not ask", .on = &request.yes},
        {"--list", NULL, "list the runs that can be undone", .on = &request.list},
        {"--diff", NULL, "show what would change as a patch, and change nothing",
         .on = &request.diff},
        {"--run", "RUN", "undo this run, and not the last", .value = &request.run},
        {"--from-start", NULL, "pass over what others changed between two of the run's changes",
         .on = &request.from_start},
        {0},
    };
    const struct syntax syntax = {
        "bawn undo [--yes] [--list] [--diff] [--run RUN] [--from-start] [PATH...]",
        "Take back what the last run changed, or only its changes to these paths.\n"
        "Exits with 1 if a path was left because it has changed since.",
        own, .takes_workspace = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    autopolicy struct policy policy = {0};
    autokept struct kept_runs runs = {0};
    autoundo struct undo_changes changes = {0};
    struct error err;
    if (cli_require_outside("undo", &err) < 0 ||
        partial_find_workspace(options.request.workspace, &policy, &err) < 0)
        return cli_fail(&err);
    for_each_string (path, &options.operands)
        strv_add_owned(&paths, cli_real_name(policy.start, *path));
    undo_store_list(policy_place(&policy), &runs);
    if (request.list)
        return list_runs(&runs, &paths);
    if (choose(&runs, &request, &changes, &err) < 0)
        return cli_fail(&err);
    undo_changes_judge(&changes, &paths);
    if (!request.diff)
        return undo(&policy, &changes, &request);
    undo_view_diff(&changes);
    return cli_finish(0);
}
