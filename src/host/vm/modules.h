/* Which modules a guest must load, by the lists that depmod writes. No I/O. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/strv.h"

/* Adds the paths of the module and of all that it needs, each once and after what it needs, as the
 * text of modules.dep has them. Returns false if that lists no such module. */
MUST_USE bool modules_resolve(struct cursor dependencies, const char *name, struct strv *paths);

/* Whether the text of modules.builtin lists it. */
bool modules_built_in(struct cursor built_in, const char *name);
