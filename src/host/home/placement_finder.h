/* What the parts of placements_find() share. */
#pragma once

#include "host/home/placements.h"
#include "host/home/tool_table.h"

struct finder {
    const struct policy *policy;
    struct resolver *resolver;
    struct placements *list;
    struct tool_paths paths;
    const char *tool; /* for the placements that are added now */
    struct strv wide; /* real paths of the XDG directories */
    struct strv done; /* the installations that were looked at */
};

/* placements.c: the host's files, and the list. */

/* All zero if the path leads through a link that a sandbox may have made, through too many, or into
 * /proc or /dev. */
MUST_USE struct location finder_locate(struct finder *finder, const char *path);
/* tool_paths_expand(), and then the wildcards that `text` has. */
void finder_expand(struct finder *finder, const char *text, struct strv *out);
/* Whether a directory holds all kinds of things, as a home, ~/Documents or a disk does. */
bool finder_is_data_directory(const struct finder *finder, const char *real);
/* Whether the closed view has the path without any placement. */
bool is_system_path(const char *real);
/* Adds the location's links, and then the placement, unless the result is NULL. The result is
 * valid until the next is added. */
struct placement *finder_add(struct finder *finder, enum placement_kind kind,
                             const struct location *location);
void finder_add_links(struct finder *finder, const struct location *location);
/* Places what is at the path, if it suits the kind. Of a data directory only the parts of an
 * installation are shown, and a cache that the host lacks starts empty. */
void finder_place(struct finder *finder, enum placement_kind kind, const char *path);

/* placement_programs.c: PATH and the command. */
void finder_add_programs(struct finder *finder, const char *command);
void finder_add_installation(struct finder *finder, const char *prefix);

/* placement_settings.c: the files that are copied, and what they name. */
/* With a `prefix`, those that lie in that installation; with NULL, all the others. */
void finder_add_settings(struct finder *finder, const char *prefix);
