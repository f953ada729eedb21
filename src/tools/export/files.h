/* Puts an export on disk. */
#pragma once

#include "tools/export/export.h"

/* Writes the files beneath the absolute `directory`, which is made if need be. It follows no link
 * at `directory` or beneath it, nor anywhere beneath `workspace` (which may be NULL), where a
 * sandboxed command could have left one. Without `force`, it writes nothing if any of the files
 * exists; with it, it replaces files and links, never what they point to. No file appears until
 * all have been written in full. */
MUST_USE int export_write(const struct export_result *result, const char *directory,
                          const char *workspace, bool force, struct error *err);
