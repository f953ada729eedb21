/* data/tools.json, with one array for each field of its entries. docs/reference/tools.md describes
 * them. */
#pragma once

#include "lib/base/strv.h"

struct tool_row {
    const char *tool;
    const char *name; /* the key within the field; "" if the field is a list */
    const char *text;
};

/* Each ends with a row of NULLs. */
extern const struct tool_row tool_variables[], tool_settings[], tool_keys[], tool_shown[],
    tool_caches[], tool_writes[], tool_secrets[], tool_parts[], tool_ignored[], tool_data[],
    tool_marks[], tool_unshared[];

#define for_each_tool_row(row, rows) for (const struct tool_row *row = rows; row->tool; row++)

struct tool_paths {
    const char *home;
    /* NAME=PATH: where the user's settings move what $NAME names. The environment wins. */
    struct strv moved;
    bool usual_only; /* as if no variable were set */
};

/* Adds the clean absolute paths that `text` stands for. It starts with /, ~ or $VARIABLE, and a
 * variable may hold several paths, as PATH does. Wildcards are left as they are. */
void tool_paths_expand(const struct tool_paths *paths, const char *text, struct strv *out);
