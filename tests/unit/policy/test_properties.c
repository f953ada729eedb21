/* Seeded random policies, judged on a fixed set of reads, hosts, addresses and variables. */
#include "policy/verdict.h"
#include "unit/policy/fixture.h"
#include "unit/unit.h"

#include <string.h>

enum {
    ROUNDS = 3000,
    RULES = 14,
};

static const char *const paths[] = {
    "/",         "/home",  "/home/u", "/home/u/work", "/home/u/work/a", "/home/u/work/a/k",
    "/home/u/k", "/etc/k", "/home/*", "/home/u/**/k", "/home/*/work/*", "/**/a",
    NULL};
static const char *const hosts[] = {"a.com",    "b.a.com", "10.0.0.1",   "127.0.0.1",     "*.a.com",
                                    "a.com:22", "*:22",    "10.0.0.0/8", "127.0.0.1:443", NULL};
static const char *const names[] = {"A_TOKEN", "A_B", "B", "A_*", "*TOKEN", "*", NULL};

static const struct kind {
    enum key key;
    bool denies;
    const char *const *texts;
} kinds[] = {
    {KEY_DENY_READ, true, paths}, {KEY_ALLOW_READ, false, paths},  {KEY_ALLOW_WRITE, false, paths},
    {KEY_DENY_HOST, true, hosts}, {KEY_DENY_ADDRESS, true, hosts}, {KEY_ALLOW_HOST, false, hosts},
    {KEY_DENY_ENV, true, names},  {KEY_PASS_ENV, false, names},
};

struct draw {
    const struct kind *kind;
    enum layer layer;
    const char *text;
};

static size_t below(unsigned short seed[3], size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

static struct draw draw_rule(unsigned short seed[3])
{
    const struct kind *kind = &kinds[below(seed, ARRAY_LEN(kinds))];
    size_t count = 1;
    while (kind->texts[count])
        count++;
    enum layer layer = (enum layer)below(seed, LAYER_MANAGED + 1);
    return (struct draw){kind, layer, kind->texts[below(seed, count)]};
}

static void note(uint64_t *bits, struct verdict verdict)
{
    *bits = *bits << 1 | verdict_allows(&verdict);
}

/* One bit for each thing that the rules allow. */
static uint64_t allowed_by(const struct draw *draws, size_t count)
{
    autopolicy struct policy policy = test_policy();
    for (size_t i = 0; i < count; i++)
        add_rule_at(&policy, draws[i].layer, draws[i].kind->key, draws[i].text);
    uint64_t bits = 0;
    for (const char *const *path = paths; !strchr(*path, '*'); path++)
        note(&bits, verdict_read(&policy, *path));
    for (const char *const *name = names; !strchr(*name, '*'); name++)
        note(&bits, verdict_env(&policy, *name, "1"));
    for (const char *const *name = hosts; !strchr(*name, '*'); name++) {
        static const uint16_t ports[] = {0, 22, 443};
        struct host host;
        struct error err;
        assert_int_equal(host_parse(*name, strlen(*name), &host, &err), 0);
        for (size_t i = 0; i < ARRAY_LEN(ports); i++) {
            note(&bits, verdict_connect(&policy, &host, ports[i]));
            if (host.kind != HOST_NAME)
                note(&bits, verdict_address(&policy, &host, ports[i], &host, false));
        }
    }
    return bits;
}

static void adding_a_deny_never_allows_more(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    size_t narrowed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct draw draws[RULES];
        for (size_t i = 0; i < RULES; i++)
            draws[i] = draw_rule(seed);
        while (!draws[RULES - 1].kind->denies)
            draws[RULES - 1] = draw_rule(seed);
        uint64_t before = allowed_by(draws, RULES - 1);
        uint64_t after = allowed_by(draws, RULES);
        if (after & ~before)
            fail_msg("round %d", round);
        narrowed += after != before;
    }
    assert_true(narrowed > ROUNDS / 10);
}

static void order_within_a_layer_never_matters(void **state)
{
    (void)state;
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < ROUNDS; round++) {
        struct draw draws[RULES];
        for (size_t i = 0; i < RULES; i++)
            draws[i] = draw_rule(seed);
        uint64_t before = allowed_by(draws, RULES);
        for (size_t i = RULES - 1; i > 0; i--) {
            size_t other = below(seed, i + 1);
            struct draw moved = draws[i];
            draws[i] = draws[other];
            draws[other] = moved;
        }
        if (allowed_by(draws, RULES) != before)
            fail_msg("round %d", round);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adding_a_deny_never_allows_more),
        cmocka_unit_test(order_within_a_layer_never_matters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
