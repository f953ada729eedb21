/* Strings: comparing, parsing numbers, and making untrusted text safe to show. */
#pragma once

#include "base/buf.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool streq(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix);

/* Decimal digits only: no sign, no space, nothing after them, and at most `max`. */
MUST_USE bool parse_uint(const char *text, uint64_t max, uint64_t *value);

/* Adds text so that it cannot drive a terminal or fake a line: control characters, direction
 * overrides and bytes that are not UTF-8 become \xNN. */
void text_escape(struct buf *out, const char *text, size_t len);
/* Adds text as one shell word that is also safe to show. */
void text_shell_quote(struct buf *out, const char *text);
/* A JSON string for any bytes: those that are not UTF-8 become the text \xNN. */
json_t *json_from_text(const char *text);

/* Adds text to a digest that starts as 0. It tells texts apart, but resists no attacker. */
uint64_t text_digest(uint64_t digest, const char *text);

/* Edits (insert, delete, replace, swap) between two names, ignoring case. */
size_t text_distance(const char *left, const char *right);
/* The candidate that `typed` is a near miss of, or NULL. */
const char *text_suggest(const char *typed, const char *const *candidates, size_t count);
