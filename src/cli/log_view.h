/* Lines of the run log (host/report/run_log.h), for `bawn log` and `bawn status`. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether the line is neither a start nor an end. */
bool log_line_is_event(const json_t *line);

/* A new array of the run's events. */
json_t *log_events_of(const json_t *lines, const char *run);

void log_print_event(const json_t *event);
