/* Carries the changes of one copy of a document over to another. */
#pragma once

#include <jansson.h>

/* Makes in the object `ours` the changes that lead from `base`, which may be NULL, to `theirs`.
 * Objects are merged member by member. Where both sides changed a value, theirs wins. */
void json_merge(json_t *ours, json_t *base, json_t *theirs);
