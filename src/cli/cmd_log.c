/* bawn log and bawn status: what the run log (host/report/run_log.h) holds. */
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/undo_view.h"
#include "host/live/run_socket.h"
#include "host/report/run_log.h"
#include "host/report/summary.h"
#include "host/settings/dirs.h"
#include "host/settings/partial.h"
#include "host/undo/store.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

#include <poll.h>

enum {
    MOST_LISTED = 100,
    LOOK_EVERY_MS = 100,
};

/* Whether the line is neither a start nor an end. */
static bool is_event(const json_t *line)
{
    return json_object_get(line, "outcome") != NULL;
}

static json_t *events_of(const json_t *lines, const char *run)
{
    json_t *events = json_array();
    for_each_json (line, lines) {
        if (is_event(line) && streq(event_text(line, "run"), run))
            (void)json_array_append(events, line);
    }
    return events;
}

static void print_event(const json_t *event)
{
    const char *outcome = event_text(event, "outcome");
    const char *word = streq(outcome, "report") ? "review" : "refused";
    cli_print_line("  %s %s %s", streq(outcome, "fail") ? "failed" : word,
                   event_text(event, "kind"), event_text(event, "target"));
    autojson json_t *shown = json_copy((json_t *)event);
    autobuf struct buf explanation = {0};
    (void)json_object_set(shown, "fix", json_object_get(event, "allow"));
    summary_explain(shown, "    ", &explanation);
    (void)fputs(buf_text(&explanation), stdout);
}

static json_int_t number_of(const json_t *line, const char *field)
{
    return json_integer_value(json_object_get(line, field));
}

static json_t *find_line(const json_t *lines, const char *kind, const char *field,
                         const char *value)
{
    for (size_t i = json_array_size(lines); i-- > 0;) {
        json_t *line = json_array_get(lines, i);
        if (streq(event_text(line, "kind"), kind) && streq(event_text(line, field), value))
            return line;
    }
    return NULL;
}

static json_t *changes_of(const json_t *start)
{
    json_t *list = json_array();
    autokept struct kept_runs runs = {0};
    autoundo struct undo_changes changes = {0};
    undo_store_list(event_text(start, "workspace"), &runs);
    const struct kept_run *run = kept_runs_find(&runs, event_text(start, "run"));
    if (run)
        (void)!undo_changes_load(run, NULL, false, &changes, &(struct error){0});
    for_each_undo (change, &changes) {
        if (undo_change_matters(change))
            (void)json_array_append_new(
                list,
                json_pack("{so ss}", "path", json_from_text(undo_view_name(&changes, change->path)),
                          "change", undo_view_verb(change)));
    }
    return list;
}

static void print_run(const json_t *run)
{
    const json_t *status = json_object_get(run, "status");
    const json_t *changes = json_object_get(run, "changes");
    cli_print_line("Run %s, %s: %s", event_text(run, "run"),
                   local_time_of((uint64_t)number_of(run, "time")).text,
                   event_text(run, "command"));
    cli_print(stdout, "In ", event_text(run, "workspace"), ", ");
    if (json_is_integer(status))
        (void)printf("ended with status %lld\n", json_integer_value(status));
    else
        (void)puts("still running, or killed");
    for_each_json (event, json_object_get(run, "events"))
        print_event(event);
    size_t listed = 0;
    for_each_json (change, changes) {
        if (listed == MOST_LISTED || starts_with(event_text(change, "path"), ".git/"))
            continue;
        listed++;
        cli_print_line("  %s %s", event_text(change, "change"), event_text(change, "path"));
    }
    if (listed < json_array_size(changes))
        (void)printf("  %zu more changes, git's own among them; --json lists all\n",
                     json_array_size(changes) - listed);
}

int cmd_log(int argc, char **argv)
{
    bool json = false;
    const struct option_spec own[] = {{"--json", NULL, "print JSON", .on = &json}, {0}};
    const struct syntax syntax = {
        "bawn log [--json] [RUN]",
        "Show what a run was refused and what it changed: the last one here, or RUN.", own,
        .takes_workspace = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    if (options.operands.count > 1)
        return cli_refuse("", "name one run");
    struct error err;
    autopolicy struct policy policy = {0};
    const char *id = options.operands.count ? options.operands.items[0] : NULL;
    if (cli_require_outside("log", &err) < 0 ||
        partial_find_workspace(options.request.workspace, &policy, &err) < 0)
        return cli_fail(&err);
    autojson json_t *lines = run_log_read();
    autojson json_t *place = json_from_text(policy_place(&policy));
    json_t *run =
        find_line(lines, "start", id ? "run" : "workspace", id ? id : json_string_value(place));
    if (!run)
        return cli_refuse("`bawn status` and `bawn undo --list` show the names of runs",
                          "the log has no run %s", id ? id : "in this workspace");
    id = event_text(run, "run");
    (void)json_object_update_new(
        run, json_pack("{sO? so so}", "status",
                       json_object_get(find_line(lines, "end", "run", id), "status"), "events",
                       events_of(lines, id), "changes", changes_of(run)));
    (void)json_object_del(run, "kind");
    if (json)
        cli_print_json(run);
    else
        print_run(run);
    return cli_finish(0);
}

static void print_sandbox(const json_t *sandbox)
{
    cli_print_line("%s  %s", event_text(sandbox, "run"), event_text(sandbox, "command"));
    cli_print_line("  in %s, on the %s boundary, process %lld", event_text(sandbox, "workspace"),
                   event_text(sandbox, "boundary"), number_of(sandbox, "pid"));
    for_each_json (event, json_object_get(sandbox, "events"))
        print_event(event);
}

static void print_news(const json_t *line, bool json)
{
    if (json) {
        (void)json_dumpf(line, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        (void)putchar('\n');
        return;
    }
    cli_print(stdout, "", event_text(line, "run"), "");
    if (is_event(line))
        print_event(line);
    else if (json_object_get(line, "command"))
        cli_print(stdout, "  started: ", event_text(line, "command"), "\n");
    else
        (void)printf("  ended with status %lld\n", number_of(line, "status"));
}

/* Each line has its own time, by which the last one that was shown is found again. */
static int follow(json_t *shown, bool json)
{
    autofree char *path = settings_state_path(RUNS_NAME "/log.jsonl");
    autojson json_t *last = json_incref(json_array_get(shown, json_array_size(shown) - 1));
    struct identity before = {0};
    for (struct identity file; fflush(stdout) == 0;
         (void)poll(NULL, 0, LOOK_EVERY_MS), before = file) {
        if (identify_path(path, &file) < 0 || same_identity(&file, &before))
            continue;
        autojson json_t *lines = run_log_read();
        size_t next = json_array_size(lines);
        while (next > 0 && !json_equal(json_array_get(lines, next - 1), last))
            next--;
        for (; next < json_array_size(lines); next++) {
            json_decref(last);
            last = json_incref(json_array_get(lines, next));
            print_news(last, json);
        }
    }
    return cli_finish(0);
}

int cmd_status(int argc, char **argv)
{
    bool json = false;
    bool follows = false;
    const struct option_spec own[] = {
        {"--json", NULL, "print JSON", .on = &json},
        {"--follow", NULL, "go on to show each start, refusal and end", .on = &follows},
        {0},
    };
    const struct syntax syntax = {"bawn status [--json] [--follow]",
                                  "Show your running sandboxes, and what each has refused so far.",
                                  .own = own};
    autooptions struct options options = options_read(&syntax, argc, argv);
    struct error err;
    autojson json_t *sandboxes =
        cli_require_outside("status", &err) < 0 ? NULL : run_socket_list(&err);
    if (!sandboxes)
        return cli_fail(&err);
    autojson json_t *lines = run_log_read();
    for_each_json (sandbox, sandboxes) {
        (void)json_object_set_new(sandbox, "events", events_of(lines, event_text(sandbox, "run")));
        if (!json)
            print_sandbox(sandbox);
        else if (follows)
            print_news(sandbox, true);
    }
    if (json && !follows)
        cli_print_json(sandboxes);
    else if (!json && json_array_size(sandboxes) == 0)
        (void)puts("No sandbox of yours is running.");
    return follows ? follow(lines, json) : cli_finish(0);
}
