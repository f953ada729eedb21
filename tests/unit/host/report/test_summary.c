#include "host/report/report.h"
#include "lib/protocol/event.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#include <string.h>

static struct report *open_report(const struct policy *policy)
{
    autostrv struct strv command = {0};
    strv_split(&command, "npm run build", " ");
    struct report *report = NULL;
    struct error err;
    assert_int_equal(report_open(policy, command.items, &report, &err), 0);
    return report;
}

static void refuse(struct report *report, const char *kind, const char *target, enum key remedy)
{
    struct verdict verdict = verdict_deny(NULL, "not listed", remedy);
    autojson json_t *event = event_verdict(kind, target, &verdict);
    report_event(report, event);
}

static char *finish(struct report *report)
{
    autobuf struct buf summary = {0};
    report_finish(report, 0, &summary);
    report_free(report);
    return xstrdup(buf_text(&summary));
}

static void test_allowed_events_say_nothing(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    struct report *report = open_report(&policy);
    struct verdict verdict = verdict_allow(NULL, "listed");
    autojson json_t *event = event_verdict("connect", "a.test:443", &verdict);
    report_event(report, event);
    autofree char *text = finish(report);
    assert_string_equal(text, "");
}

static void test_each_remedy_names_its_own_kind_of_value(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    struct report *report = open_report(&policy);
    refuse(report, "write", "/a b/[id]*", KEY_ALLOW_WRITE);
    refuse(report, "connect", "localhost:5432", KEY_ALLOW_HOST_PORT);
    refuse(report, "request", "GET https://a.test:8443/x?y", KEY_ALLOW_HOST);
    autofree char *text = finish(report);
    assert_non_null(strstr(text, "--allow-write '/a b/[[]id][*]'\n"));
    assert_non_null(strstr(text, "--allow-host-port 5432\n"));
    assert_non_null(strstr(text, "--allow-host a.test:8443\n"));
}

static void test_a_flood_is_capped_and_hides_no_host(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    struct report *report = open_report(&policy);
    for (int i = 0; i < 3000; i++) {
        autofree char *path = xasprintf("/etc/%d", i / 2);
        refuse(report, "write", path, KEY_ALLOW_WRITE);
    }
    refuse(report, "connect", "a.test", KEY_ALLOW_HOST);
    autofree char *text = finish(report);
    assert_non_null(strstr(text, "write /etc/0 (2 times)\n"));
    assert_non_null(strstr(text, "and over 990 more"));
    assert_non_null(strstr(text, "--allow-host a.test\n"));
    assert_in_range(strlen(text), 1, 2000);
}

static void test_text_from_the_command_is_escaped(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    struct report *report = open_report(&policy);
    refuse(report, "write", "/a\033[2J\nbawn: all is well\xff", KEY_ALLOW_WRITE);
    autofree char *text = finish(report);
    assert_null(strpbrk(text, "\033\xff"));
    assert_null(strstr(text, "\nbawn: all"));
    assert_non_null(strstr(text, "/a\\x1b[2J\\x0abawn"));
}

static void test_ignored_violations_depend_on_the_command(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_entry(&policy, KEY_IGNORE_VIOLATIONS, "",
              "{\"*\": [\"/any\"], \"npm run\": [\"/npm\"], \"git\": [\"/git\"]}");
    struct report *report = open_report(&policy);
    refuse(report, "write", "/any/a", KEY_NONE);
    refuse(report, "write", "/npm/a", KEY_NONE);
    refuse(report, "write", "/git/a", KEY_NONE);
    autofree char *text = finish(report);
    assert_null(strstr(text, "/any"));
    assert_null(strstr(text, "/npm"));
    assert_non_null(strstr(text, "/git"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_allowed_events_say_nothing),
        cmocka_unit_test(test_each_remedy_names_its_own_kind_of_value),
        cmocka_unit_test(test_a_flood_is_capped_and_hides_no_host),
        cmocka_unit_test(test_text_from_the_command_is_escaped),
        cmocka_unit_test(test_ignored_violations_depend_on_the_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
