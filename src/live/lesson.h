/* From refusals to the smallest rules that would have allowed them. */
#pragma once

#include "policy/policy.h"

/* The key that marks a file as written by --learn. */
#define LESSON_MARK "_learned"

/* Zero-initialise it and set the policy. */
struct lesson {
    const struct policy *policy;
    json_t *values[KEY_END]; /* the proposals, as the keys of an object */
    json_t *withheld;        /* "KIND TARGET" to the reason why nothing is proposed */
    size_t size;
    bool overflowed;
};

void lesson_take_event(struct lesson *lesson, const json_t *event);
/* Keeps a rule of an earlier lesson. Returns false for a key that is never proposed. */
bool lesson_keep(struct lesson *lesson, const struct rule *rule);
/* The lesson as settings. *count is the number of rules in them. */
MUST_USE json_t *lesson_settings(const struct lesson *lesson, size_t *count);
void lesson_free(struct lesson *lesson);
