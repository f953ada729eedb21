/* The path of a request: how servers may read it, and whether a rule's pattern names it. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>

/* Whether servers differ on which resource "/path?query" names: it has dot segments (also spelled
 * with %2e), a backslash, or more than one leading slash. */
bool request_target_is_ambiguous(const char *target);
/* The target with those resolved as a browser would. The caller frees it. */
MUST_USE char *request_target_normalize(const char *target);

/* Adds the path in the form that rules match: decoded, in lower case, with runs of slashes joined.
 * Returns false when a server could still read it otherwise, so that no rule can be trusted on it:
 * it has a bad escape, a control character, a backslash, a dot segment, a second layer of escapes
 * for one of those, or ";" before a slash. */
MUST_USE bool request_path_decode(const char *path, size_t len, struct buf *out);

enum request_match {
    MATCH_EXACT,   /* all of the text, and * stops at a slash */
    MATCH_SUBTREE, /* also what is beneath */
    MATCH_WIDE,    /* also /a.json and /a;b for /a, and * crosses slashes */
};

/* `pattern` may hold *, **, ? and [set]. The time is bounded by the product of the lengths. */
bool request_path_matches(const char *pattern, const char *text, enum request_match how);
