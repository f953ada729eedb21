/* Structures as bytes, between two programs of one build. One function for each structure calls
 * these on its members, and so both writes and reads it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/strv.h"

#include <jansson.h>

/* Set `out` to write, or `in` to read into zeroed members. After a failure, all reads give zero. */
struct wire {
    struct buf *out;
    struct cursor in;
    bool failed;
};

void wire_bytes(struct wire *wire, void *value, size_t size);
#define wire_value(wire, member) wire_bytes(wire, &(member), sizeof(member))
void wire_flag(struct wire *wire, bool *flag);
/* A number of items that follow, each of at least one byte. */
void wire_count(struct wire *wire, size_t *count);
/* These two may be NULL. */
void wire_text(struct wire *wire, char **text);
void wire_json(struct wire *wire, json_t **value);
void wire_list(struct wire *wire, struct strv *list);
