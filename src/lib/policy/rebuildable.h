/* The dependency and cache folders of which `bawn undo` keeps nothing. */
#pragma once

#include <stdbool.h>

#define REBUILDABLE_EXAMPLES "node_modules, .venv and __pycache__"

/* For a name that may be such a folder's: "", or the file that such a folder must hold. NULL for
 * any other name. */
const char *rebuildable_marker(const char *name);
