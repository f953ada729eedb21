#include "cli/undo_view.h"

#include "cli/cli.h"
#include "host/stage/patch.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/protocol/event.h"

#include <fcntl.h>
#include <time.h>

enum {
    MOST_LISTED = 40,
};

const char *undo_view_name(const struct undo_changes *changes, const char *path)
{
    const char *name = path_below(path, event_text(changes->run->about, "workspace"));
    return name && path[0] == '/' && *event_text(changes->run->about, "workspace")
               ? (*name ? name : ".")
               : path;
}

const char *undo_view_verb(const struct undo_change *change)
{
    if (!change->before.mode)
        return "added";
    return change->has_after && !change->after.mode ? "deleted" : "modified";
}

void undo_view_plan(const struct undo_changes *changes)
{
    size_t listed = 0;
    size_t gits = 0;
    for_each_undo (change, changes) {
        if (change->state != UNDO_DUE)
            continue;
        if (strstr(change->path, "/.git/"))
            gits++;
        else if (listed++ < MOST_LISTED)
            cli_print(stdout, change->before.mode ? "  restore  " : "  remove   ",
                      undo_view_name(changes, change->path),
                      S_ISDIR(change->before.mode ? change->before.mode : change->now.mode) ? "/\n"
                                                                                            : "\n");
    }
    if (listed > MOST_LISTED)
        (void)printf("  and %zu more; --diff shows them all\n", listed - MOST_LISTED);
    if (gits > 0)
        (void)printf("  and %zu of git's own files\n", gits);
}

static void print_lines(const struct buf *block)
{
    for (struct cursor rest = cursor_over(block->data, block->len), line;
         cursor_until(&rest, '\n', &line);) {
        autobuf struct buf shown = {0};
        for (struct cursor piece; cursor_until(&line, '\t', &piece); buf_add_char(&shown, '\t'))
            text_escape(&shown, (const char *)piece.at, piece.left);
        text_escape(&shown, (const char *)line.at, line.left);
        (void)puts(buf_text(&shown));
    }
}

void undo_view_diff(const struct undo_changes *changes)
{
    for_each_undo (change, changes) {
        if (change->state != UNDO_DUE || strstr(change->path, "/.git/"))
            continue;
        autoclose int store = kept_copy_holder(&change->copy);
        autoclose int holder = open_holder(change->path);
        autoclose int new_holder = change->moved_to ? open_holder(change->moved_to->path) : -1;
        const struct patch_side now = {holder, path_name(change->path), &change->now};
        const struct patch_side kept = {change->moved_to ? new_holder : store,
                                        change->moved_to ? path_name(change->moved_to->path)
                                                         : change->copy.name.text,
                                        &change->before};
        autopatch struct patch patch = {0};
        patch_between(undo_view_name(changes, change->path), &now, &kept, &patch);
        if (patch.error)
            cli_print(stdout, "# cannot be read: ", undo_view_name(changes, change->path), "\n");
        for (size_t i = 0; i < ARRAY_LEN(patch.parts); i++) {
            print_lines(&patch.parts[i].header);
            print_lines(&patch.parts[i].hunks.text);
        }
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
