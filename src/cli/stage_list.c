#include "cli/stage_view.h"

#include "cli/cli.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

/* NULL for a stage that is not worth a line. */
static json_t *describe_stage(const char *path)
{
    autostore struct store store = STORE_CLOSED;
    struct error err;
    autochanges struct changes changes = {0};
    int found = store_open(path, STORE_READ, &store, &err);
    bool broken = found < 0 || (found > 0 && scan_changes(&store, &changes, &err) < 0);
    json_int_t count = 0;
    json_int_t conflicts = 0;
    json_int_t bytes = 0;
    for_each_change (change, &changes) {
        if (broken || !change_is_shown(&changes, change))
            continue;
        count++;
        conflicts += change->conflict;
        bytes += S_ISREG(change->staged.mode) ? (json_int_t)change->staged.size : 0;
    }
    bool busy = store_is_busy(&store);
    bool applying = store_has(&store, STORE_APPLYING);
    if (found == 0 || (!broken && !busy && !applying && count == 0))
        return NULL;
    const char *state = applying ? (busy ? "applying" : "interrupted")
                        : busy   ? "running"
                        : broken ? "unreadable"
                                 : "ready";
    return json_pack("{so? so ss sI sI sI so*}", "workspace",
                     store.trees.count ? json_from_text(store.trees.items[0]) : NULL, "directory",
                     json_from_text(path), "state", state, "changes", count, "conflicts", conflicts,
                     "bytes", bytes, "error", broken ? json_from_text(err.text) : NULL);
}

static void print_stage(const json_t *stage)
{
    const char *name = json_text(stage, "workspace");
    const char *problem = json_text(stage, "error");
    (void)printf("%-11s  %7lld  %9lld  ", json_text(stage, "state"),
                 json_integer_value(json_object_get(stage, "changes")),
                 json_integer_value(json_object_get(stage, "conflicts")));
    cli_print(stdout, "", name ? name : json_text(stage, "directory"), "\n");
    if (problem) {
        (void)fflush(stdout);
        say_notice(problem);
    }
}

int stage_view_list(const char *state, bool json)
{
    autostrv struct strv paths = {0};
    struct error err;
    if (store_list(state, &paths, &err) < 0)
        return cli_fail(&err);
    autojson json_t *stages = json_array();
    for_each_string (path, &paths)
        (void)json_array_append_new(stages, describe_stage(*path));
    if (json) {
        cli_print_json(stages);
        return cli_finish(0);
    }
    (void)puts(json_array_size(stages) ? "STATE        CHANGES  CONFLICTS  WORKSPACE"
                                       : "Nothing is staged.");
    for_each_json (stage, stages)
        print_stage(stage);
    return cli_finish(0);
}
