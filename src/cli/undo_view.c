#include "cli/undo_view.h"

#include "cli/cli.h"
#include "host/stage/patch.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/protocol/event.h"

#include <time.h>

enum {
    MOST_LISTED = 40,
};

const char *undo_view_name(const struct undo_changes *changes, const char *path)
{
    const char *workspace = event_text(changes->run->about, "workspace");
    const char *name = *workspace ? path_below(path, workspace) : NULL;
    if (!name)
        return path;
    return *name ? name : ".";
}

const char *undo_view_verb(const struct undo_change *change)
{
    if (!change->before.mode)
        return "added";
    return change->has_after && !change->after.mode ? "deleted" : "modified";
}

const char *undo_view_why_left(const struct undo_change *change)
{
    if (!change->is_own)
        return NULL;
    if (change->state == UNDO_LOST)
        return "the run moved it, and it has changed there since";
    return change->state == UNDO_CHANGED_SINCE ? "it has changed since the run" : NULL;
}

static void print_step(const struct undo_changes *changes, const struct undo_change *change)
{
    const char *verb = change->state != UNDO_DUE ? "  leave    "
                       : change->before.mode     ? "  restore  "
                                                 : "  remove   ";
    cli_print(stdout, verb, undo_view_name(changes, change->path),
              S_ISDIR(change->before.mode ? change->before.mode : change->now.mode) ? "/" : "");
    (void)puts(change->state != UNDO_DUE ? ""
               : !change->is_own ? "  (for an earlier undo, which this run was in the way of)"
               : change->was_interrupted ? "  (as someone else left it during the run)"
                                         : "");
}

void undo_view_plan(const struct undo_changes *changes)
{
    size_t listed = 0;
    size_t gits = 0;
    bool interrupted = false;
    for_each_undo (change, changes) {
        interrupted |= change->wanted && change->is_own && change->was_interrupted;
        if (change->state != UNDO_DUE && !undo_view_why_left(change))
            continue;
        if (strstr(change->path, "/.git/"))
            gits += change->state == UNDO_DUE;
        else if (listed++ < MOST_LISTED)
            print_step(changes, change);
    }
    if (listed > MOST_LISTED)
        (void)printf("  and %zu more; --diff shows them all\n", listed - MOST_LISTED);
    if (gits > 0)
        (void)printf("  and %zu of git's own files\n", gits);
    if (interrupted)
        (void)printf(
            "Someone else changed some of these paths during the run. For how they were before it: "
            "bawn undo --run %s --from-start\n",
            changes->run->id);
}

static void print_lines(const struct buf *block)
{
    for (struct cursor rest = cursor_over(block->data, block->len), line;
         cursor_until(&rest, '\n', &line);) {
        autobuf struct buf shown = {0};
        patch_escape_line(&shown, line);
        (void)puts(buf_text(&shown));
    }
}

void undo_view_diff(const struct undo_changes *changes)
{
    for_each_undo (change, changes) {
        const char *name = undo_view_name(changes, change->path);
        bool is_gits = strstr(change->path, "/.git/");
        if (undo_view_why_left(change))
            cli_print(stdout, "# left: ", name, "\n");
        else if (change->state == UNDO_DUE && is_gits &&
                 !S_ISDIR(change->before.mode ?: change->now.mode) &&
                 !strstr(change->path, "/objects/"))
            cli_print(stdout, "# git's own: ", name, "\n");
        if (change->state != UNDO_DUE || is_gits)
            continue;
        const struct undo_change *moved = change->moved_to;
        autoclose int holder = open_holder(change->path);
        autoclose int store = moved ? open_holder(moved->path) : kept_copy_holder(&change->copy);
        const struct patch_side now = {holder, path_name(change->path), &change->now};
        const struct patch_side kept = {
            store, moved ? path_name(moved->path) : change->copy.name.text, &change->before};
        autopatch struct patch patch = {0};
        patch_between(name, &now, &kept, &patch);
        if (patch.error)
            cli_print(stdout, "# cannot be read: ", name, "\n");
        print_lines(&patch.hunks.text);
    }
}

struct local_time local_time_of(uint64_t nanoseconds)
{
    struct local_time shown = {""};
    struct tm parts;
    time_t seconds = (time_t)(nanoseconds / 1000000000);
    if (localtime_r(&seconds, &parts))
        (void)strftime(shown.text, sizeof shown.text, "%Y-%m-%d %H:%M:%S", &parts);
    return shown;
}
