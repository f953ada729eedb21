/* Seeded random policies, judged on a fixed set of questions of every kind. */
#include "lib/policy/protected.h"
#include "lib/policy/request.h"
#include "lib/policy/write.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#include <string.h>

enum {
    ROUNDS = 1500,
    RULES = 24,
};

static const char *const paths[] = {
    "/",         "/home",  "/home/u", "/home/u/work", "/home/u/work/a", "/home/u/work/a/k",
    "/home/u/k", "/etc/k", "/home/*", "/home/u/**/k", "/home/*/work/*", "/**/a",
    NULL};
static const char *const hosts[] = {"a.com",    "b.a.com", "10.0.0.1",   "127.0.0.1",     "*.a.com",
                                    "a.com:22", "*:22",    "10.0.0.0/8", "127.0.0.1:443", NULL};
static const char *const names[] = {"A_TOKEN", "A_B", "B", "A_*", "*TOKEN", "*", NULL};
static const char *const requests[] = {"a.com",    "b.a.com/x", "a.com/x",   "a.com/x/y",
                                       "a.com:22", "*.a.com",   "a.com/*/y", NULL};

static const struct kind {
    enum key key;
    bool denies;
    const char *const *texts;
} kinds[] = {
    {KEY_DENY_READ, true, paths},
    {KEY_ALLOW_READ, false, paths},
    {KEY_ALLOW_WRITE, false, paths},
    {KEY_DENY_HOST, true, hosts},
    {KEY_DENY_ADDRESS, true, hosts},
    {KEY_ALLOW_HOST, false, hosts},
    {KEY_DENY_ENV, true, names},
    {KEY_PASS_ENV, false, names},
    {KEY_DENY_WRITE, true, paths},
    {KEY_PROTECT, true, paths},
    {KEY_UNPROTECT, false, paths},
    {KEY_REPORT, false, paths},
    {KEY_ALLOW_SOCKET, false, paths},
    {KEY_REQUEST_DENY_READ, true, requests},
    {KEY_REQUEST_DENY_WRITE, true, requests},
    {KEY_REQUEST_ASK_READ, true, requests},
    {KEY_REQUEST_ASK_WRITE, true, requests},
    {KEY_REQUEST_ALLOW_READ, false, requests},
    {KEY_REQUEST_ALLOW_WRITE, false, requests},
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

/* One bit for each thing that the rules allow. */
__extension__ typedef unsigned __int128 answers;

static void note(answers *bits, struct verdict verdict)
{
    assert_false(*bits >> (8 * sizeof *bits - 1));
    *bits = *bits << 1 | verdict_allows(&verdict);
}

static void add_draw(struct policy *policy, const struct draw *draw)
{
    enum key key = draw->kind->key;
    if (key_type(key) != TYPE_REQUEST) {
        add_rule_at(policy, draw->layer, key, draw->text);
        return;
    }
    autojson json_t *entry = json_string(draw->text);
    struct rule rule = {.key = key, .origin = {draw->layer, NULL, key_place(key)}};
    struct error err;
    assert_int_equal(request_rule_parse(key, entry, &rule.text, &rule.detail, &err), 0);
    policy_add(policy, &rule);
}

static bool keeps_case(const char *path)
{
    return path == NULL;
}

static void note_paths(answers *bits, const struct policy *policy)
{
    static const enum write_op kinds_of_write[] = {WRITE_OPEN, WRITE_MKDIR, WRITE_SYMLINK};
    struct write_scope scope;
    write_scope_init(&scope, policy);
    for (const char *const *path = paths; !strchr(*path, '*'); path++) {
        note(bits, verdict_read(policy, *path));
        note(bits, verdict_socket(policy, *path));
        autofree char *folded = protected_fold(*path);
        for (size_t i = 0; i < ARRAY_LEN(kinds_of_write); i++) {
            struct write_facts facts = {.kind = kinds_of_write[i],
                                        .path = *path,
                                        .folded = folded,
                                        .ignores_case = keeps_case};
            note(bits, verdict_write(&scope, &facts).verdict);
        }
    }
    write_scope_free(&scope);
}

static void note_requests(answers *bits, const struct policy *policy)
{
    for (const char *const *url = requests; !strchr(*url, '*'); url++) {
        struct request request = {.method = "GET"};
        autofree char *target = NULL;
        struct error err;
        assert_int_equal(request_parse_url(*url, &request, &target, &err), 0);
        note(bits, verdict_request(policy, &request));
        request.method = "POST";
        note(bits, verdict_request(policy, &request));
    }
}

static answers allowed_by(const struct draw *draws, size_t count)
{
    autopolicy struct policy policy = test_policy();
    for (size_t i = 0; i < count; i++)
        add_draw(&policy, &draws[i]);
    answers bits = 0;
    note_paths(&bits, &policy);
    note_requests(&bits, &policy);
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
    int rounds = scaled_rounds(ROUNDS);
    for (int round = 0; round < rounds; round++) {
        struct draw draws[RULES];
        for (size_t i = 0; i < RULES; i++)
            draws[i] = draw_rule(seed);
        while (!draws[RULES - 1].kind->denies)
            draws[RULES - 1] = draw_rule(seed);
        answers before = allowed_by(draws, RULES - 1);
        answers after = allowed_by(draws, RULES);
        if (after & ~before)
            fail_msg("round %d", round);
        narrowed += after != before;
    }
    assert_true(narrowed > (size_t)rounds / 10);
}

static void order_within_a_layer_never_matters(void **state)
{
    (void)state;
    unsigned short seed[3] = {4, 5, 6};
    int rounds = scaled_rounds(ROUNDS);
    for (int round = 0; round < rounds; round++) {
        struct draw draws[RULES];
        for (size_t i = 0; i < RULES; i++)
            draws[i] = draw_rule(seed);
        answers before = allowed_by(draws, RULES);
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
