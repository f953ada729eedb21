/* The messages that say what the command sees. Nothing secret may be passed to these. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/error.h"

/* A NULL value removes the variable. */
MUST_USE int provide_variable(int channel, const char *name, const char *value, struct error *err);
MUST_USE int provide_file(int channel, const char *path, struct cursor content, struct error *err);
/* The same for content that is built in place, from the offset that the first returns. */
size_t provide_begin(struct buf *file, const char *path);
MUST_USE int provide_finish(int channel, const struct buf *file, struct error *err);
/* Hides the file that `path` leads to. */
MUST_USE int provide_hide(int channel, const char *path, struct error *err);
