/* YAML from templates, in which a user's text is never anything but a scalar. */
#pragma once

#include "lib/base/buf.h"

#include <jansson.h>

/* Adds `template` with each {{NAME}} replaced by that member of `values`. A number is added as it
 * is, and so is a string, which the caller has validated or made with these functions. A line that
 * names a missing member is left out, and one that names a list is repeated for each item. What
 * was put in is not searched again. */
void yaml_fill(struct buf *out, const char *template, const json_t *values);

/* Adds UTF-8 text as a double-quoted scalar of printable ASCII. */
void yaml_quote(struct buf *out, const char *text);

/* Adds the text of export_add_json() as a literal block. */
void yaml_json_block(struct buf *out, const char *json, int indent);
