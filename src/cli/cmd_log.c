#include "cli/cli.h"
#include "cli/log_view.h"
#include "cli/options.h"
#include "cli/undo_view.h"
#include "host/report/run_log.h"
#include "host/settings/partial.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

enum {
    MOST_LISTED = 100,
};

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
    const json_t *events = json_object_get(run, "events");
    const json_t *changes = json_object_get(run, "changes");
    cli_print(stdout, "Run ", event_text(run, "run"), ", ");
    cli_print(stdout,
              local_time_of((uint64_t)json_integer_value(json_object_get(run, "time"))).text, "",
              ": ");
    cli_print(stdout, "", event_text(run, "command"), "\n");
    cli_print(stdout, "In ", event_text(run, "workspace"), ", ");
    if (json_is_integer(status))
        (void)printf("ended with status %lld\n", json_integer_value(status));
    else
        (void)puts("still running, or killed");
    for (size_t i = 0; i < json_array_size(events); i++)
        log_print_event(json_array_get(events, i));
    size_t listed = 0;
    for (size_t i = 0; i < json_array_size(changes) && listed < MOST_LISTED; i++) {
        const json_t *change = json_array_get(changes, i);
        if (starts_with(event_text(change, "path"), ".git/"))
            continue;
        listed++;
        (void)printf("  %s ", event_text(change, "change"));
        cli_print(stdout, "", event_text(change, "path"), "\n");
    }
    if (listed < json_array_size(changes))
        (void)printf("  %zu more changes, git's own among them; --json lists all\n",
                     json_array_size(changes) - listed);
}

int cmd_log(int argc, char **argv)
{
    bool json = false;
    autooptions struct options options = {0};
    const struct option_spec own[] = {
        {"--json", NULL, "print JSON", .on = &json},
        {"--workspace", "DIR", "use this directory as the workspace",
         .value = &options.request.workspace},
        {0},
    };
    const struct syntax syntax = {
        "bawn log [--json] [RUN]",
        "Show what a run was refused and what it changed: the last one here, or RUN.", own,
        .takes_operands = true};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    struct error err;
    autopolicy struct policy policy = {0};
    const char *id = options.operands.count ? options.operands.items[0] : NULL;
    if ((options.operands.count > 1 && fail(&err, "name one run") < 0) ||
        cli_require_outside("log", &err) < 0 ||
        partial_find_workspace(options.request.workspace, &policy, &err) < 0)
        return cli_fail(&err);
    autojson json_t *lines = run_log_read();
    autojson json_t *place = json_from_text(policy_place(&policy));
    json_t *run =
        find_line(lines, "start", id ? "run" : "workspace", id ? id : json_string_value(place));
    if (!run) {
        error_set(&err, 0, "the log has no run %s", id ? id : "in this workspace");
        error_set_fix(&err, "`bawn status` and `bawn undo --list` show the names of runs");
        return cli_fail(&err);
    }
    id = event_text(run, "run");
    (void)json_object_update_new(
        run, json_pack("{sO? so so}", "status",
                       json_object_get(find_line(lines, "end", "run", id), "status"), "events",
                       log_events_of(lines, id), "changes", changes_of(run)));
    (void)json_object_del(run, "kind");
    if (json)
        cli_print_json(run);
    else
        print_run(run);
    return cli_finish(0);
}
