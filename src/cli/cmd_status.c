#include "cli/cli.h"
#include "cli/log_view.h"
#include "cli/options.h"
#include "host/live/run_socket.h"
#include "host/report/run_log.h"
#include "host/settings/dirs.h"
#include "host/undo/store.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

#include <poll.h>

enum {
    LOOK_EVERY_MS = 100,
};

static void print_sandbox(const json_t *sandbox)
{
    const json_t *events = json_object_get(sandbox, "events");
    cli_print(stdout, "", event_text(sandbox, "run"), "  ");
    cli_print(stdout, "", event_text(sandbox, "command"), "\n");
    cli_print(stdout, "  in ", event_text(sandbox, "workspace"), ", ");
    cli_print(stdout, "on the ", event_text(sandbox, "boundary"), " boundary, ");
    (void)printf("process %lld\n", json_integer_value(json_object_get(sandbox, "pid")));
    for (size_t i = 0; i < json_array_size(events); i++)
        log_print_event(json_array_get(events, i));
}

static void print_news(const json_t *line, bool json)
{
    if (json) {
        (void)json_dumpf(line, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        (void)putchar('\n');
        return;
    }
    cli_print(stdout, "", event_text(line, "run"), "");
    if (log_line_is_event(line))
        log_print_event(line);
    else if (json_object_get(line, "command"))
        cli_print(stdout, "  started: ", event_text(line, "command"), "\n");
    else
        (void)printf("  ended with status %lld\n",
                     json_integer_value(json_object_get(line, "status")));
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
                                  own, .takes_policy = false};
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    struct error err;
    autojson json_t *sandboxes =
        cli_require_outside("status", &err) < 0 ? NULL : run_socket_list(&err);
    if (!sandboxes)
        return cli_fail(&err);
    autojson json_t *lines = run_log_read();
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        json_t *sandbox = json_array_get(sandboxes, i);
        (void)json_object_set_new(sandbox, "events",
                                  log_events_of(lines, event_text(sandbox, "run")));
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
