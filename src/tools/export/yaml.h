/* YAML from templates, in which a user's text is never anything but a scalar. */
#pragma once

#include "lib/base/buf.h"

#include <jansson.h>

/* Adds `template`, with each {{NAME}} replaced from that member of `values`, which is a list of
 * strings. They go in as they are, so the caller has validated them or made them with these
 * functions. A line is repeated for each item of its lists, and left out if one is missing. What
 * was put in is not searched again. */
void yaml_fill(struct buf *out, const char *template, const json_t *values);

/* UTF-8 text as a double-quoted scalar of printable ASCII. The caller frees it. */
MUST_USE char *yaml_quote(const char *text);

/* The text of export_json_text() as a literal block. The caller frees it. */
MUST_USE char *yaml_json_block(const char *json, int indent);
