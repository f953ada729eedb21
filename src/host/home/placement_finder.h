/* What the parts of placements_find() share. */
#pragma once

#include "host/home/placements.h"
#include "host/home/tool_table.h"

#include <sys/types.h>

enum {
    FINDER_SLOTS = 512,
};

struct finder {
    const struct policy *policy;
    struct placements *list;
    struct tool_paths paths;
    const char *tool; /* for the placements that are added now */
    struct strv wide; /* real paths of the XDG directories */
    struct strv done; /* the installations that were looked at */
    /* What lstat() said of paths that were asked about. */
    struct known_file {
        char *path;
        mode_t mode;  /* 0 if it is absent */
        char *target; /* of a link */
    } known[FINDER_SLOTS];
};

/* Where a path leads. */
struct location {
    char *real;
    mode_t mode;       /* 0 if it is absent */
    struct strv links; /* those on the way, by their real paths */
};

void location_free(struct location *location);
#define autolocation __attribute__((cleanup(location_free)))

/* placement_paths.c: the host's files. */

/* False if the path leads through a link that a sandbox may have made, or through too many. */
bool finder_locate(struct finder *finder, const char *path, struct location *location);
/* The text of one of a location's links. It lasts until the next call. */
const char *finder_link_target(struct finder *finder, const char *link);
/* tool_paths_expand(), and then the wildcards that `text` has. */
void finder_expand(struct finder *finder, const char *text, struct strv *out);
/* Whether a directory holds all kinds of things, as a home, ~/Documents or a disk does. */
bool finder_is_data_directory(const struct finder *finder, const char *real);
/* Whether the closed view has the path without any placement. */
bool is_system_path(const char *real);

/* placements.c: the list. */

/* Adds the location's links, and then the placement, unless the result is NULL. The result is
 * valid until the next is added. */
struct placement *finder_add(struct finder *finder, enum placement_kind kind,
                             const struct location *location);
void finder_add_links(struct finder *finder, const struct location *location);
/* Shows a file or a directory. Of a data directory it shows only the parts of an installation. */
void finder_show(struct finder *finder, const char *path);
void finder_add_cache(struct finder *finder, const char *path);

/* placement_programs.c: PATH and the command. */
void finder_add_programs(struct finder *finder, const char *command);
void finder_add_installation(struct finder *finder, const char *prefix);

/* placement_settings.c: the files that are copied, and what they name. */
/* With a `prefix`, those that lie in that installation; with NULL, all the others. */
void finder_add_settings(struct finder *finder, const char *prefix);
