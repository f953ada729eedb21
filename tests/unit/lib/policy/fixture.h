/* A policy for a test, in a few lines and with no I/O:
 *
 *     autopolicy struct policy policy = test_policy();
 *     add_rule(&policy, KEY_DENY_READ, "/home/u/.ssh");
 */
#pragma once

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

#include <stdio.h>

/* Paths are absolute and taken as real. The result is valid until that list next changes. */
static inline struct rule *add_rule_at(struct policy *policy, enum layer layer, enum key key,
                                       const char *text)
{
    struct rule rule = {.origin = {layer, NULL, key_place(key)}};
    struct error err;
    if (rule_parse(key, text, &rule, &err) < 0) {
        (void)fprintf(stderr, "%s \"%s\": %s\n", key_place(key), text, err.text);
        abort();
    }
    return policy_add(policy, &rule);
}

static inline struct rule *add_rule(struct policy *policy, enum key key, const char *text)
{
    return add_rule_at(policy, LAYER_FLAG, key, text);
}

/* For OBJECT and REQUEST keys; `detail` is JSON. */
static inline struct rule *add_entry(struct policy *policy, enum key key, const char *text,
                                     const char *detail)
{
    struct rule *rule = add_rule(policy, key, text);
    rule->detail = json_loads(detail, JSON_DECODE_ANY, NULL);
    if (!rule->detail)
        abort();
    return rule;
}

/* The home directory is /home/u. The workspace, where bawn started, is /home/u/work and writable.
 */
static inline struct policy test_policy(void)
{
    struct policy policy = {.home = xstrdup("/home/u"),
                            .workspace = xstrdup("/home/u/work"),
                            .start = xstrdup("/home/u/work")};
    add_rule_at(&policy, LAYER_DEFAULT, KEY_ALLOW_WRITE, policy.workspace);
    return policy;
}

/* The rounds of a seeded test: the usual number, times $BAWN_TEST_SCALE for a long run. */
static inline int scaled_rounds(int usual)
{
    const char *text = getenv("BAWN_TEST_SCALE");
    uint64_t scale = 1;
    return text && parse_uint(text, 1000, &scale) ? usual * (int)scale : usual;
}
