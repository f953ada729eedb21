/* Strings: comparing, parsing numbers, and making untrusted text safe to show. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/strv.h"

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

/* The first of a list such as TEXTS() for which `test(text, it)` holds, or NULL. */
const char *text_match(const char *text, bool (*test)(const char *, const char *),
                       const char *const *list);
#define streq_any(text, ...) (text_match(text, streq, TEXTS(__VA_ARGS__)) != NULL)

/* Adds the strings of a list, with `between` between them. */
void text_join(struct buf *out, const struct strv *list, const char *between);

/* Decimal digits only: no sign, no space, nothing after them, and at most `max`. */
MUST_USE bool parse_uint(const char *text, uint64_t max, uint64_t *value);
/* Three numbers, as in 2.1.200. */
bool is_release_number(const char *text);
/* The length of the UTF-8 sequence at `text`, or 0 if there is none. `left` is not 0. */
size_t text_decode_utf8(const char *text, size_t left, uint32_t *point);

/* Adds text so that it cannot drive a terminal or fake a line: control characters, direction
 * overrides and bytes that are not UTF-8 become \xNN. */
void text_escape(struct buf *out, const char *text, size_t len);
/* Adds the line "bawn: TEXT", escaped in that way. */
void text_add_notice(struct buf *out, const char *text);
/* Adds text as one shell word that is also safe to show. */
void text_shell_quote(struct buf *out, const char *text);
/* A JSON string for any bytes: those that are not UTF-8 become the text \xNN. */
json_t *json_from_text(const char *text);

/* An object's member if it is a string, else NULL. */
static inline const char *json_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* An object's member that is an array, which is added if it is missing. */
json_t *json_list(json_t *object, const char *name);

/* `item` is each json_t * of an array, which may be NULL. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_json(item, array)                                                                 \
    for (size_t item##_at = 0, item##_on = 1; item##_on; item##_on = 0)                            \
        for (json_t * item; (item = json_array_get(array, item##_at)); item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* An object that serves as a set of strings, of any bytes. Adding returns whether it was new. */
bool set_add(json_t *set, const char *text);
static inline bool set_has(const json_t *set, const char *text)
{
    return json_object_get(set, text) != NULL;
}

/* Adds text to a digest that starts as 0. It tells texts apart, but resists no attacker. */
uint64_t text_digest(uint64_t digest, const char *text);

/* Edits (insert, delete, replace, swap) between two names, ignoring case. */
size_t text_distance(const char *left, const char *right);
/* The candidate that `typed` is a near miss of, or NULL. */
const char *text_suggest(const char *typed, const char *const *candidates, size_t count);
