#include "cli/cli.h"
#include "cli/options.h"
#include "cli/stage_view.h"
#include "host/run/load.h"
#include "host/settings/dirs.h"
#include "host/stage/apply.h"
#include "host/stage/history.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    QUIET_MS = 500,
    TERMINAL_PAUSE_MS = 100,
    LOG_PAUSE_MS = 2000,
};

static const char HELP[] = "Usage: bawn stage COMMAND [OPTION...] [PATH...]\n"
                           "\n"
                           "Review what `bawn run --stage` changed, then keep it or drop it.\n"
                           "\n"
                           "Commands:\n"
                           "  list     show every workspace that has a stage\n"
                           "  diff     show this workspace's staged changes\n"
                           "  apply    move them into the workspace\n"
                           "  discard  throw them away\n"
                           "\n"
                           "Options:\n"
                           "  -h, --help  show this help; each command has its own\n";

/* What every subcommand starts from. */
struct context {
    struct options options;
    struct policy policy;
    struct store store;
    struct strv paths; /* the operands, absolute */
    char *state;
};

static void context_free(struct context *context)
{
    options_free(&context->options);
    policy_free(&context->policy);
    store_close(&context->store);
    strv_free(&context->paths);
    free(context->state);
}

/* The last name is not resolved: the stage may replace a link. */
static char *absolute_operand(const char *start, const char *operand)
{
    autofree char *path = path_join(start, operand);
    path_clean(path);
    return path_within(path, start) ? steal(path) : cli_real_name(start, path);
}

static int load(struct context *context, struct error *err)
{
    if (options_load(&context->options, &context->policy, err) < 0 ||
        load_as_user(&context->options.request, &context->policy, err) < 0)
        return -1;
    autofree char *state = settings_state_path("");
    context->state = real_path(state);
    for_each_string (operand, &context->options.operands)
        strv_add_owned(&context->paths, absolute_operand(context->policy.start, *operand));
    return 0;
}

/* Returns as store_open() does. */
static int open_stage(struct context *context, enum store_access access, struct error *err)
{
    if (load(context, err) < 0)
        return -1;
    if (!context->policy.workspace) {
        error_set(err, 0, "there is no workspace here");
        return fail_with_fix(err, "pass --workspace; `bawn stage list` shows those with a stage");
    }
    autofree char *path = store_path(context->state, context->policy.workspace);
    int found = store_open(path, access, &context->store, err);
    if (found == 0 && changes_require_paths(&(struct changes){0}, &context->paths, err) < 0)
        return -1;
    return found;
}

static int say(const char *sentence)
{
    (void)puts(sentence);
    return cli_finish(0);
}

static int list(struct context *context, int argc, char **argv)
{
    bool json = false;
    const struct option_spec own[] = {{"--json", NULL, "print JSON", .on = &json}, {0}};
    const struct syntax syntax = {"bawn stage list [OPTION...]",
                                  "Show every workspace that has a stage.", own,
                                  .takes_policy = true};
    context->options = options_read(&syntax, argc, argv);
    struct error err;
    if (load(context, &err) < 0)
        return cli_fail(&err);
    store_sweep(context->state);
    return stage_view_list(context->state, json);
}

static int diff(struct context *context, int argc, char **argv)
{
    struct stage_view view = {0};
    bool json = false;
    bool no_pager = false;
    const struct option_spec own[] = {
        {"--stat", NULL, "one line for each file", .on = &view.stat},
        {"--json", NULL, "print JSON", .on = &json},
        {"--raw", NULL, "every file, with its control characters as they are", .on = &view.raw},
        {"--no-pager", NULL, "do not page on a terminal", .on = &no_pager},
        {0},
    };
    const struct syntax syntax = {"bawn stage diff [OPTION...] [PATH...]",
                                  "Show the staged changes; those that may run outside come first.",
                                  own, .takes_policy = true, .takes_operands = true};
    context->options = options_read(&syntax, argc, argv);
    struct error err;
    autochanges struct changes changes = {0};
    int found = open_stage(context, STORE_READ, &err);
    if (found < 0 || (found && (scan_changes(&context->store, &changes, &err) < 0 ||
                                changes_require_paths(&changes, &context->paths, &err) < 0)))
        return cli_fail(&err);
    if (found && store_is_busy(&context->store))
        say_notice("the stage is in use, and may change after this");
    else if (found && store_require_settled(&context->store, &err) < 0)
        (void)cli_fail(&err);
    else if (!found && !json)
        say_notice("nothing is staged; only `bawn run --stage` keeps changes for review");
    autoreview struct review review = {0};
    review_make(&context->policy, &context->store, &changes, &context->paths, &review);
    if (!json && !view.raw)
        review_fold(&context->policy, &changes, &context->paths, &review);
    autojson json_t *history =
        history_describe(&context->policy, &context->store, &changes, &context->paths);
    view.workspace = context->policy.workspace;
    view.review = &review;
    view.history = history;
    view.paged = !no_pager && review.count > 0;
    return json ? stage_view_json(&view) : stage_view_text(&view);
}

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
    for_each_string (path, &result->steps.reported)
        cli_print(stderr, "bawn: may run outside later: ", short_name(*path, workspace), "\n");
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

/* Shows progress on stderr if it takes long. The exit status is 1 if a path was refused. */
static int apply_and_report(struct store *store, struct apply_request request, bool roll_back)
{
    struct meter meter = {.next = now_ms() + QUIET_MS, .terminal = isatty(STDERR_FILENO)};
    request.show_progress = show_progress;
    request.context = &meter;
    __attribute__((cleanup(apply_result_free))) struct apply_result result = {0};
    struct error err;
    int outcome = roll_back ? stage_roll_back(store, &request, &result, &err)
                            : stage_apply(store, &request, &result, &err);
    if (meter.shown && meter.terminal)
        (void)fputs("\r\033[K", stderr);
    print_paths(&result, request.policy->workspace, roll_back);
    if (outcome < 0)
        return cli_fail(&err);
    print_outcome(&result, roll_back);
    return cli_finish(result.steps.refusals.count > 0 || result.too_late ? 1 : 0);
}

static int apply(struct context *context, int argc, char **argv)
{
    struct apply_request request = {.policy = &context->policy};
    bool roll_back = false;
    const struct option_spec own[] = {
        {"--force", NULL, "replace your own changes to the PATHs too", .on = &request.force},
        {"--rollback", NULL, "undo an apply that was interrupted", .on = &roll_back},
        {0},
    };
    const struct syntax syntax = {"bawn stage apply [OPTION...] [PATH...]",
                                  "Move staged changes into the workspace, or finish doing so.",
                                  own, .takes_policy = true, .takes_operands = true};
    context->options = options_read(&syntax, argc, argv);
    struct error err;
    bool has_paths = context->options.operands.count > 0;
    if ((request.force && !has_paths) || (roll_back && has_paths))
        return cli_refuse("", roll_back ? "--rollback takes no PATH" : "--force needs a PATH");
    int found = open_stage(context, STORE_HOLD, &err);
    if (found < 0 || (found && has_paths && store_require_settled(&context->store, &err) < 0))
        return cli_fail(&err);
    store_sweep(context->state);
    request.paths = context->paths;
    return found ? apply_and_report(&context->store, request, roll_back)
                 : say("Nothing is staged.");
}

/* A workspace that has been deleted has no policy to load, but its stage is still there. */
static int open_orphan(struct context *context, struct error *err)
{
    autofree char *start = getcwd(NULL, 0);
    autofree char *named = path_join(start ? start : "/", context->options.request.workspace);
    autofree char *workspace = real_path(named);
    autofree char *state = settings_state_path("");
    autofree char *path = store_path(state, workspace);
    return store_open(path, STORE_REMOVE, &context->store, err);
}

static int discard(struct context *context, int argc, char **argv)
{
    bool force = false;
    const struct option_spec own[] = {
        {"--force", NULL, "even after an interrupted apply, which then stays half done",
         .on = &force},
        {0},
    };
    const struct syntax syntax = {"bawn stage discard [OPTION...] [PATH...]",
                                  "Throw away staged changes. The workspace is not touched.", own,
                                  .takes_policy = true, .takes_operands = true};
    context->options = options_read(&syntax, argc, argv);
    struct error err;
    bool whole = context->options.operands.count == 0;
    const char *named = context->options.request.workspace;
    bool orphan = whole && named && access(named, F_OK) < 0 && errno == ENOENT;
    int found = orphan ? open_orphan(context, &err)
                       : open_stage(context, whole ? STORE_REMOVE : STORE_HOLD, &err);
    if (found <= 0)
        return found < 0 ? cli_fail(&err) : say("Nothing is staged.");
    struct store *store = &context->store;
    if (!(whole && (force || orphan)) && store_require_settled(store, &err) < 0)
        return cli_fail(&err);
    int left = whole ? 0 : stage_discard(store, &context->paths, &err);
    if (left < 0 || (left == 0 && store_remove(store, &err) < 0))
        return cli_fail(&err);
    return say(left ? "Discarded; the rest stays in the stage." : "Discarded the stage.");
}

int cmd_stage(int argc, char **argv)
{
    static const char *const names[] = {"list", "diff", "apply", "discard"};
    static int (*const mains[])(struct context *, int, char **) = {list, diff, apply, discard};
    if (argc < 2 || streq(argv[1], "--help") || streq(argv[1], "-h")) {
        (void)fputs(HELP, argc < 2 ? stderr : stdout);
        return cli_finish(argc < 2 ? EXIT_BAWN : 0);
    }
    __attribute__((cleanup(context_free))) struct context context = {.store = STORE_CLOSED};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (streq(argv[1], names[i]))
            return mains[i](&context, argc - 1, argv + 1);
    const char *meant = text_suggest(argv[1], names, ARRAY_LEN(names));
    autofree char *fix =
        meant ? xasprintf("did you mean \"%s\"?", meant) : xstrdup("see `bawn stage --help`");
    return cli_refuse(fix, "bawn stage has no command \"%s\"", argv[1]);
}
