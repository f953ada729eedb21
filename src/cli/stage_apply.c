#include "cli/stage_view.h"

#include "cli/cli.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    QUIET_MS = 500,
    TERMINAL_PAUSE_MS = 100,
    LOG_PAUSE_MS = 2000,
};

struct meter {
    int64_t next; /* when to show it again */
    const char *activity;
    bool terminal;
    bool shown;
};

static void show_progress(void *context, const char *activity, size_t done, size_t total)
{
    struct meter *meter = context;
    int64_t now = now_ms();
    if (now < meter->next && (!meter->shown || streq(activity, meter->activity)))
        return;
    meter->next = now + (meter->terminal ? TERMINAL_PAUSE_MS : LOG_PAUSE_MS);
    meter->activity = activity;
    meter->shown = true;
    autofree char *count = total ? xasprintf(" %zu of %zu", done + 1, total) : xstrdup("");
    (void)fprintf(stderr, meter->terminal ? "\rbawn: %s%s\033[K" : "bawn: %s%s\n", activity, count);
}

static const char *short_name(const char *path, const char *workspace)
{
    const char *relative = path_below(path, workspace);
    return relative ? relative : path;
}

static void print_paths(const struct apply_result *result, const char *workspace, bool roll_back)
{
    bool conflicts = false;
    for_each_string (note, &result->steps.notes)
        say_notice(*note);
    for_each_string (path, &result->steps.reported) {
        autofree char *line = xasprintf("may run outside later: %s", short_name(*path, workspace));
        say_notice(line);
    }
    for (size_t i = 0; i < result->steps.refusals.count; i++) {
        const struct refusal *refusal = &result->steps.refusals.items[i];
        autofree char *line = xasprintf("%s %s: %s", roll_back ? "kept" : "not applied:",
                                        short_name(refusal->path, workspace), refusal->reason);
        say_notice(line);
        conflicts |= starts_with(refusal->reason, REASON_CONFLICT);
    }
    if (conflicts)
        (void)fputs("  fix: `bawn stage discard PATH` keeps your version, and "
                    "`bawn stage apply --force PATH` replaces it\n",
                    stderr);
}

static void print_outcome(const struct apply_result *result, bool roll_back)
{
    const char *plural = result->steps.changed == 1 ? "" : "s";
    const char *rest = result->stage_remains ? "; the rest stays in the stage" : "";
    if (result->too_late)
        (void)puts("Nothing was rolled back: the apply had already made all its changes.");
    else if (roll_back)
        (void)puts("Rolled back. The changes are still in the stage.");
    else if (result->resumed)
        (void)printf("Finished the interrupted apply%s.\n", rest);
    else
        (void)printf("Applied %zu change%s%s.\n", result->steps.changed, plural, rest);
}

int stage_apply_and_report(struct store *store, struct apply_request *request, bool roll_back)
{
    struct meter meter = {.next = now_ms() + QUIET_MS, .terminal = isatty(STDERR_FILENO)};
    request->progress = (struct progress){show_progress, &meter};
    __attribute__((cleanup(apply_result_free))) struct apply_result result = {0};
    struct error err;
    int outcome = roll_back ? stage_roll_back(store, request, &result, &err)
                            : stage_apply(store, request, &result, &err);
    request->progress = (struct progress){0};
    if (meter.shown && meter.terminal)
        (void)fputs("\r\033[K", stderr);
    print_paths(&result, request->policy->workspace, roll_back);
    if (outcome < 0)
        return cli_fail(&err);
    print_outcome(&result, roll_back);
    return cli_finish(result.steps.refusals.count > 0 || result.too_late ? 1 : 0);
}
