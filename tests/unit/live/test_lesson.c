#include "base/mem.h"
#include "live/lesson.h"
#include "report/event.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void refuse(struct lesson *lesson, const char *kind, const char *target, enum key remedy)
{
    struct verdict verdict = verdict_deny(NULL, "not listed", remedy);
    autojson json_t *event = event_verdict(kind, target, &verdict);
    lesson_take_event(lesson, event);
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
    struct lesson lesson = {.policy = &policy};
    refuse(&lesson, "write", "/opt/a/b", KEY_ALLOW_WRITE);
    refuse(&lesson, "write", "/opt/a", KEY_ALLOW_WRITE);
    refuse(&lesson, "write", "/opt/ab", KEY_ALLOW_WRITE);
    refuse(&lesson, "write", "/home", KEY_ALLOW_WRITE);
    refuse(&lesson, "connect", "a.test:443", KEY_ALLOW_HOST);
    refuse(&lesson, "connect", "a.test", KEY_ALLOW_HOST);
    refuse(&lesson, "connect", "[2001:db8::1]:22", KEY_ALLOW_HOST);
    refuse(&lesson, "connect", "169.254.0.1:80", KEY_ALLOW_HOST);
    refuse(&lesson, "connect", "localhost:5432", KEY_ALLOW_HOST_PORT);
    size_t count = 0;
    autojson json_t *settings = lesson_settings(&lesson, &count);
    check_list(settings, "filesystem", "allowWrite", "[\"/opt/a\",\"/opt/ab\"]");
    check_list(settings, "network", "allowedDomains", "[\"[2001:db8::1]:22\",\"a.test\"]");
    check_list(settings, "network", "allowHostPorts", "[5432]");
    assert_int_equal(count, 5);
    assert_int_equal(json_object_size(json_object_get(settings, "_notProposed")), 2);
    lesson_free(&lesson);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(proposes_the_fewest_rules)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
