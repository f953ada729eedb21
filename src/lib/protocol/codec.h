/* Structures as bytes, between two programs of one build. One function for each structure calls
 * these on its members, and so both writes and reads it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/strv.h"

#include <jansson.h>

/* Set `out` to write, or `in` to read into zeroed members. After a failure, all reads give zero. */
struct codec {
    struct buf *out;
    struct cursor in;
    bool failed;
};

void codec_bytes(struct codec *codec, void *value, size_t size);
#define codec_value(codec, member) codec_bytes(codec, &(member), sizeof(member))
void codec_flag(struct codec *codec, bool *flag);
/* A number of items that follow, each of at least one byte. */
void codec_count(struct codec *codec, size_t *count);
/* These two may be NULL. */
void codec_text(struct codec *codec, char **text);
void codec_json(struct codec *codec, json_t **value);
void codec_list(struct codec *codec, struct strv *list);
