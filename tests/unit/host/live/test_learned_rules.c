#include "host/live/learned_rules.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void refuse(struct learned_rules *learned_rules, const char *kind, const char *target,
                   enum key remedy)
{
    struct verdict verdict = verdict_deny(NULL, "not listed", remedy);
    autojson json_t *event = event_verdict(kind, target, &verdict);
    learned_rules_take_event(learned_rules, event);
}

static void check_list(const json_t *settings, const char *section, const char *name,
                       const char *expected)
{
    const json_t *list = json_object_get(json_object_get(settings, section), name);
    autofree char *text = json_dumps(list, JSON_COMPACT);
    assert_string_equal(text, expected);
}

static void proposes_the_fewest_rules(void **state)
{
    (void)state;
    autopolicy struct policy policy = {.home = xstrdup("/home/u")};
    struct learned_rules learned_rules = {.policy = &policy};
    refuse(&learned_rules, "write", "/opt/a/b", KEY_ALLOW_WRITE);
    refuse(&learned_rules, "write", "/opt/a", KEY_ALLOW_WRITE);
    refuse(&learned_rules, "write", "/opt/ab", KEY_ALLOW_WRITE);
    refuse(&learned_rules, "write", "/home", KEY_ALLOW_WRITE);
    refuse(&learned_rules, "connect", "a.test:443", KEY_ALLOW_HOST);
    refuse(&learned_rules, "connect", "a.test", KEY_ALLOW_HOST);
    refuse(&learned_rules, "connect", "[2001:db8::1]:22", KEY_ALLOW_HOST);
    refuse(&learned_rules, "connect", "169.254.0.1:80", KEY_ALLOW_HOST);
    refuse(&learned_rules, "connect", "localhost:5432", KEY_ALLOW_HOST_PORT);
    size_t count = 0;
    autojson json_t *settings = learned_rules_settings(&learned_rules, &count);
    check_list(settings, "filesystem", "allowWrite", "[\"/opt/a\",\"/opt/ab\"]");
    check_list(settings, "network", "allowedDomains", "[\"[2001:db8::1]:22\",\"a.test\"]");
    check_list(settings, "network", "allowHostPorts", "[5432]");
    assert_int_equal(count, 5);
    assert_int_equal(json_object_size(json_object_get(settings, "_notProposed")), 2);
    learned_rules_free(&learned_rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(proposes_the_fewest_rules)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
