/* From refusals to the smallest rules that would have allowed them. */
#pragma once

#include "lib/policy/policy.h"

/* The key that marks a file as written by --learn. */
#define LEARNED_RULES_MARK "_learned"

/* Zero-initialise it and set the policy. */
struct learned_rules {
    const struct policy *policy;
    json_t *values[KEY_END]; /* the proposals, as the keys of an object */
    json_t *withheld;        /* "KIND TARGET" to the reason why nothing is proposed */
    size_t size;
    bool overflowed;
};

void learned_rules_take_event(struct learned_rules *learned, const json_t *event);
/* Keeps a rule of an earlier set of learned rules. Returns false for a key that is never proposed.
 */
bool learned_rules_keep(struct learned_rules *learned, const struct rule *rule);
/* The set of learned rules as settings. *count is the number of rules in them. */
MUST_USE json_t *learned_rules_settings(const struct learned_rules *learned, size_t *count);
void learned_rules_free(struct learned_rules *learned);
