#include "cli/log_view.h"

#include "cli/cli.h"
#include "host/report/summary.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

bool log_line_is_event(const json_t *line)
{
    return json_object_get(line, "outcome") != NULL;
}

json_t *log_events_of(const json_t *lines, const char *run)
{
    json_t *events = json_array();
    for (size_t i = 0; i < json_array_size(lines); i++) {
        json_t *line = json_array_get(lines, i);
        if (log_line_is_event(line) && streq(event_text(line, "run"), run))
            (void)json_array_append(events, line);
    }
    return events;
}

void log_print_event(const json_t *event)
{
    const char *outcome = event_text(event, "outcome");
    autofree char *title = xasprintf("%s %s %s",
                                     streq(outcome, "fail")     ? "failed"
                                     : streq(outcome, "report") ? "review"
                                                                : "refused",
                                     event_text(event, "kind"), event_text(event, "target"));
    autojson json_t *shown = json_copy((json_t *)event);
    autobuf struct buf explanation = {0};
    (void)json_object_set(shown, "fix", json_object_get(event, "allow"));
    summary_explain(shown, "    ", &explanation);
    cli_print(stdout, "  ", title, "\n");
    (void)fputs(buf_text(&explanation), stdout);
}
