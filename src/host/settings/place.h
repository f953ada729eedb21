/* A place is a key as its source spells it, such as sandbox.network.allowedDomains[2]. */
#pragma once

#include "lib/base/macros.h"

#include <jansson.h>

/* PLACE.NAME and PLACE[INDEX]. The caller frees them. */
MUST_USE char *place_member(const char *place, const char *name);
MUST_USE char *place_entry(const char *place, size_t index);
/* The value at a dotted place such as "sandbox.network", or NULL. */
json_t *value_at(json_t *root, const char *place);

/* A list's entries; any other value but null stands for a list of itself. */
static inline size_t entry_count(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : value && !json_is_null(value);
}

static inline json_t *entry_at(json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}
