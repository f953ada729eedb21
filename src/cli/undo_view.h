/* The forms in which a run's changes are shown. */
#pragma once

#include "host/undo/changes.h"

/* Relative to the workspace, or absolute for a path outside it. */
const char *undo_view_name(const struct undo_changes *changes, const char *path);

/* "added", "deleted" or "modified": what the run did. */
const char *undo_view_verb(const struct undo_change *change);

/* NULL unless the path is left and named. */
const char *undo_view_why_left(const struct undo_change *change);

/* What an undo will do, with git's own files as a count. */
void undo_view_plan(const struct undo_changes *changes);

/* The same as a patch. */
void undo_view_diff(const struct undo_changes *changes);

/* The start of a run, in local time. */
struct local_time {
    char text[32];
};
struct local_time local_time_of(uint64_t nanoseconds);
