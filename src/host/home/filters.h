/* The filters that need no library but jansson. */
#pragma once

#include "lib/base/buf.h"
#include "lib/documents/parsers/parsers.h"

/* A setting on each line, with [sections]: the INI dialects, properties, .yarnrc and ssh_config. */
document_filter filter_lines;
document_filter filter_git_config;
document_filter filter_json;

/* Adds a script in any language, with an empty string for each secret and its syntax as it is.
 * Returns how many there were. */
int filter_script(const char *text, struct buf *out);
