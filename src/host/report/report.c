#include "host/report/report.h"

#include "host/report/event_file.h"
#include "host/report/spool.h"
#include "host/report/summary.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"

#include <sys/random.h>
#include <time.h>

enum {
    EVENT_FORMAT_VERSION = 1,
};

struct report {
    const struct policy *policy;
    struct summary *summary;
    struct strv ignored; /* the ignoreViolations substrings that apply to this command */
    struct spool *file;
    int file_error;  /* errno of the last line that was lost */
    json_int_t lost; /* lines, since the last that was not */
    char *run;       /* tells apart the runs that share a file */
    int64_t started_ms;
};

static char *timestamp(void)
{
    struct timespec now;
    struct tm parts;
    char seconds[32] = "";
    (void)clock_gettime(CLOCK_REALTIME, &now);
    if (gmtime_r(&now.tv_sec, &parts))
        (void)strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", &parts);
    return xasprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

/* A line is one write() in append mode, so the lines of several runs never mix. A lock would let
 * any reader, such as the command, stall the launcher. */
static char *line_for(const struct report *report, const json_t *event)
{
    autofree char *time = timestamp();
    autojson json_t *whole =
        json_pack("{si ss ss}", "version", EVENT_FORMAT_VERSION, "time", time, "run", report->run);
    if (report->lost > 0)
        (void)json_object_set_new(whole, "lost", json_integer(report->lost));
    (void)json_object_update_missing(whole, (json_t *)event);
    autofree char *text = json_dumps(whole, JSON_COMPACT | JSON_ENSURE_ASCII);
    return text ? xasprintf("%s\n", text) : NULL;
}

static void record(struct report *report, const json_t *event)
{
    if (!report->file)
        return;
    autofree char *line = line_for(report, event);
    if (line && spool_add(report->file, line) == 0) {
        report->lost = 0;
        return;
    }
    report->file_error = line ? errno : ENOMEM;
    report->lost++;
    if (report->file_error != ETIMEDOUT)
        spool_close(steal(report->file));
}

static const char *describe_failure(int code)
{
    return code == ETIMEDOUT ? "its reader stopped reading" : strerror(code);
}

static int start_record(struct report *report, const char *path, char *const *command,
                        struct error *err)
{
    unsigned long long id = 0;
    if (getrandom(&id, sizeof id, 0) < 0)
        return fail_errno(err, "cannot make an id for the run");
    report->run = xasprintf("%016llx", id);
    autoclose int fd = event_file_open(report->policy, path, err);
    if (fd < 0)
        return -1;
    json_t *arguments = json_array();
    for (; command && *command; command++)
        (void)json_array_append_new(arguments, json_from_text(*command));
    const char *workspace = report->policy->workspace;
    autojson json_t *start =
        json_pack("{ss ss so so}", "kind", "start", "bawn", BAWN_VERSION, "command", arguments,
                  "workspace", workspace ? json_from_text(workspace) : json_null());
    autofree char *line = line_for(report, start);
    report->file = line ? spool_open(steal_fd(&fd), line) : NULL;
    if (!report->file)
        return fail(err, "cannot write events to %s: %s", path, describe_failure(errno));
    return 0;
}

/* Each rule is {part of a command line, or "*": [parts of a violation]}. */
static void collect_ignored(struct report *report, char *const *command)
{
    autobuf struct buf line = {0};
    for (; command && *command; command++)
        buf_printf(&line, "%s%s", line.len ? " " : "", *command);
    for_each_rule (rule, report->policy, KEY_IGNORE_VIOLATIONS) {
        const char *wanted = NULL;
        json_t *parts = NULL;
        json_object_foreach (rule->detail, wanted, parts) {
            if (!streq(wanted, "*") && !strstr(buf_text(&line), wanted))
                continue;
            for_each_json (part, parts) {
                if (json_is_string(part))
                    strv_add(&report->ignored, json_string_value(part));
            }
        }
    }
}

struct report *report_without_file(const struct policy *policy, char *const *command)
{
    struct report *made = xmalloc(sizeof *made);
    *made = (struct report){.policy = policy, .started_ms = now_ms()};
    collect_ignored(made, command);
    return made;
}

int report_open(const struct policy *policy, char *const *command, struct report **report,
                struct error *err)
{
    const struct rule *events = policy_get(policy, KEY_EVENTS);
    *report = report_without_file(policy, command);
    if (!events || start_record(*report, events->text, command, err) == 0)
        return 0;
    report_free(steal(*report));
    return -1;
}

static bool is_ignored(const struct report *report, const json_t *event)
{
    autofree char *line =
        xasprintf("%s %s", event_text(event, "kind"), event_text(event, "target"));
    for_each_string (part, &report->ignored) {
        if (strstr(line, *part))
            return true;
    }
    return false;
}

void report_event(struct report *report, const json_t *event)
{
    if (!json_is_object(event))
        return;
    autojson json_t *shown = json_copy((json_t *)event);
    event_advise(shown, report->policy);
    record(report, shown);
    if (policy_is_on(report->policy, KEY_QUIET) || is_ignored(report, event))
        return;
    if (!report->summary)
        report->summary = summary_new();
    summary_add(report->summary, shown);
}

void report_finish(struct report *report, int exit_status, struct buf *summary)
{
    autojson json_t *end = json_pack("{ss si sI}", "kind", "end", "status", exit_status,
                                     "durationMs", (json_int_t)(now_ms() - report->started_ms));
    record(report, end);
    if (report->file && spool_drain(report->file) < 0)
        report->file_error = errno;
    if (report->summary)
        summary_write(report->summary, summary);
    /* Even --quiet does not hide a hole in the record. */
    if (report->file_error)
        buf_printf(summary, "bawn: the event file is incomplete: %s\n",
                   describe_failure(report->file_error));
}

void report_free(struct report *report)
{
    if (!report)
        return;
    summary_free(report->summary);
    strv_free(&report->ignored);
    spool_close(report->file);
    free(report->run);
    free(report);
}
