/* The closing summary: distinct events, in words, within fixed bounds of memory and output. */
#pragma once

#include "lib/base/buf.h"

#include <jansson.h>
#include <stdbool.h>

struct summary;

MUST_USE struct summary *summary_new(void);
/* Events that the user need not hear of, such as allowed connections, are passed over. */
void summary_add(struct summary *summary, const json_t *event);
bool summary_shows(const json_t *event);
/* Adds nothing if there is nothing to say. */
void summary_write(const struct summary *summary, struct buf *out);
void summary_free(struct summary *summary);

/* Adds the event's reason, rule, fix and hint as escaped lines that start with `indent`. */
void summary_explain(const json_t *event, const char *indent, struct buf *out);
