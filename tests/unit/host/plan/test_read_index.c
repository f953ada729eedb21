#include "host/plan/read_index.h"
#include "lib/policy/verdict.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#include <string.h>

enum {
    ROUNDS = 3000,
    MOST_RULES = 12,
};

/* Some begin alike, or sort between a directory and its contents. The globs come last. */
static const char *const paths[] = {"/",
                                    "/home",
                                    "/home/u",
                                    "/home/u-2",
                                    "/home/u/w",
                                    "/home/u/work",
                                    "/home/u/wor",
                                    "/home/u/work2",
                                    "/home/u/work/a",
                                    "/home/u/work/a/k",
                                    "/home/u/k",
                                    "/etc/k",
                                    "/home/*",
                                    "/home/u/**/k",
                                    "/home/*/work/*",
                                    "/**/a",
                                    "/home/u/wor*",
                                    "/home/\\u/*",
                                    "/home/u/work/**",
                                    "/*"};

static void the_index_agrees_with_the_verdict(void **state)
{
    (void)state;
    static const enum key keys[] = {KEY_DENY_READ, KEY_ALLOW_READ, KEY_ALLOW_WRITE};
    unsigned short seed[3] = {7, 8, 9};
    size_t seen[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        autopolicy struct policy policy = test_policy();
        for (long left = nrand48(seed) % MOST_RULES; left > 0; left--) {
            enum layer layer = (enum layer)(nrand48(seed) % (LAYER_MANAGED + 1));
            enum key key = keys[(size_t)nrand48(seed) % ARRAY_LEN(keys)];
            add_rule_at(&policy, layer, key, paths[(size_t)nrand48(seed) % ARRAY_LEN(paths)]);
        }
        struct read_index *index = read_index_new(&policy);
        for (const char *const *path = paths; !strchr(*path, '*'); path++) {
            bool hidden = verdict_read(&policy, *path).outcome == OUTCOME_DENY;
            if (read_index_hides(index, *path) != hidden)
                fail_msg("round %d, %s", round, *path);
            seen[hidden]++;
        }
        read_index_free(index);
    }
    assert_true(seen[false] > ROUNDS && seen[true] > ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_index_agrees_with_the_verdict)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
