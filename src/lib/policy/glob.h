/* Globs over clean absolute paths. `*`, `?` and `[set]` stay within one component and match a
 * leading dot, a component `**` stands for any number of components, and a backslash quotes the
 * next byte. Matching allocates nothing and takes at most pattern length times path length. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "lib/base/strv.h"

bool glob_has_wildcard(const char *text);
/* Refuses a pattern that is too deep to match. The functions below need one that passed. */
MUST_USE int glob_check(const char *pattern, struct error *err);
/* Adds a pattern that matches exactly `text`. */
void glob_quote(struct buf *out, const char *text);

/* A pattern against one name, in which a slash is an ordinary byte. */
bool glob_match_name(const char *pattern, const char *name, bool ignore_case);
/* The length of the longest prefix of `path`, in whole components, that matches; or -1. */
ptrdiff_t glob_cover_length(const char *pattern, const char *path);
/* Whether the pattern could match something strictly beneath the directory. */
bool glob_reaches_below(const char *pattern, const char *directory);

/* Where the first component with a wildcard starts, at its slash; or the end of the pattern. */
const char *glob_tail(const char *pattern);
/* The path before glob_tail(), unquoted. The caller frees it. */
MUST_USE char *glob_base(const char *pattern);
/* Adds patterns that together cover what `pattern` covers within `directory`, and nothing else. */
void glob_restrict(const char *pattern, const char *directory, struct strv *out);
