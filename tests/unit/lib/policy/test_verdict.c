#include "lib/policy/verdict.h"
#include "lib/protocol/policy_codec.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#include <string.h>

static bool reads(const struct policy *policy, const char *path)
{
    return verdict_read(policy, path).outcome == OUTCOME_ALLOW;
}

static struct host host_of(const char *text)
{
    struct host host;
    struct error err;
    assert_int_equal(host_parse(text, strlen(text), &host, &err), 0);
    return host;
}

static enum outcome connects(const struct policy *policy, const char *name, uint16_t port)
{
    struct host host = host_of(name);
    return verdict_connect(policy, &host, port).outcome;
}

static bool dials(const struct policy *policy, const char *name, const char *resolved, bool own)
{
    struct host host = host_of(name);
    struct host address = host_of(resolved);
    return verdict_address(policy, &host, 443, &address, own).outcome == OUTCOME_ALLOW;
}

static void an_allow_reopens_only_what_it_names(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule_at(&policy, LAYER_DEFAULT, KEY_DENY_READ, "/home/u/.ssh");
    add_rule(&policy, KEY_ALLOW_READ, "/home/u");
    add_rule(&policy, KEY_ALLOW_READ, "/home/u/*");
    add_rule(&policy, KEY_ALLOW_READ, "/home/**/*");
    add_rule(&policy, KEY_ALLOW_WRITE, "/home/u/.ssh");
    assert_false(reads(&policy, "/home/u/.ssh/id"));
    assert_true(reads(&policy, "/home/u/.sshx"));
    add_rule(&policy, KEY_ALLOW_READ, "/home/u/.ssh/*.pub");
    assert_true(reads(&policy, "/home/u/.ssh/id.pub"));
    assert_false(reads(&policy, "/home/u/.ssh/id"));
    add_rule(&policy, KEY_ALLOW_READ, "/home/u/.ssh");
    assert_true(reads(&policy, "/home/u/.ssh/id"));
}

static void a_lower_layer_reopens_nothing_and_a_managed_deny_is_final(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule_at(&policy, LAYER_NAMED, KEY_DENY_READ, "/a");
    add_rule_at(&policy, LAYER_USER, KEY_ALLOW_READ, "/a/user");
    add_rule_at(&policy, LAYER_NAMED, KEY_ALLOW_READ, "/a/named");
    add_rule_at(&policy, LAYER_MANAGED, KEY_DENY_READ, "/m");
    add_rule_at(&policy, LAYER_MANAGED, KEY_ALLOW_READ, "/m/x");
    add_rule(&policy, KEY_ALLOW_WRITE, "/m/y");
    assert_false(reads(&policy, "/a/user"));
    assert_true(reads(&policy, "/a/named"));
    assert_false(reads(&policy, "/m/x"));
    assert_false(reads(&policy, "/m/y"));
    assert_int_equal(verdict_read(&policy, "/m").remedy, KEY_NONE);
}

static void the_workspace_survives_a_deny_of_home_but_opens_no_store(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_DENY_READ, "/home");
    add_rule(&policy, KEY_DENY_READ, "/home/u/work/secret");
    add_rule_at(&policy, LAYER_DEFAULT, KEY_DENY_READ, "/home/u/.aws");
    add_rule_at(&policy, LAYER_DEFAULT, KEY_ALLOW_WRITE, "/home/u/.aws/sso");
    assert_true(reads(&policy, "/home/u/work/a"));
    assert_false(reads(&policy, "/home/u/work/secret"));
    assert_false(reads(&policy, "/home/u/other"));
    assert_false(reads(&policy, "/home/u/.aws/sso/token"));
}

static void hosts_are_denied_unless_listed_and_a_deny_wins(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    assert_int_equal(connects(&policy, "a.com", 443), OUTCOME_DENY);
    add_rule(&policy, KEY_ALLOW_HOST, "*.a.com");
    add_rule(&policy, KEY_ALLOW_HOST, "b.com:22");
    add_rule_at(&policy, LAYER_USER, KEY_DENY_HOST, "*:22");
    assert_int_equal(connects(&policy, "x.a.com", 443), OUTCOME_ALLOW);
    assert_int_equal(connects(&policy, "x.a.com", 0), OUTCOME_ALLOW);
    assert_int_equal(connects(&policy, "x.a.com", 22), OUTCOME_DENY);
    assert_int_equal(connects(&policy, "b.com", 0), OUTCOME_DENY);
    add_rule(&policy, KEY_ASK, "true");
    assert_int_equal(connects(&policy, "c.com", 443), OUTCOME_ASK);
    assert_int_equal(connects(&policy, "c.com", 22), OUTCOME_DENY);
    add_rule(&policy, KEY_STRICT_ALLOWLIST, "true");
    assert_int_equal(connects(&policy, "c.com", 443), OUTCOME_DENY);
}

static void a_name_may_not_resolve_to_a_refused_range(void **state)
{
    (void)state;
    static const char *const refused[] = {
        "127.9.9.9",
        "0.1.2.3",
        "::",
        "::1",
        "169.254.169.254",
        "fe80::1",
        "224.0.0.1",
        "ff02::1",
        "255.255.255.255",
        "100.100.100.200",
        "168.63.129.16",
        "192.0.0.192",
        "fd00:ec2::254",
        "fd20:ce::254",
        "fd00:c1::a9fe:a9fe",
        "fd00:42::42",
        "fd00:a9fe:a9fe::1",
        "fd00:100::100:200",
        "::ffff:127.0.0.1",
        "64:ff9b::a9fe:a9fe",
        "2002:7f00:1::",
        "::127.0.0.1",
    };
    static const char *const passed[] = {"10.0.0.1", "192.168.1.1", "203.0.113.1",
                                         "64:ff9b::cb00:7101"};
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_HOST, "0.0.0.0/0");
    add_rule(&policy, KEY_ALLOW_HOST, "*");
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        if (dials(&policy, "a.com", refused[i], false))
            fail_msg("%s passes", refused[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(passed); i++) {
        assert_true(dials(&policy, "a.com", passed[i], false));
        assert_false(dials(&policy, "a.com", passed[i], true));
    }
    assert_false(dials(&policy, "x.localhost", "127.0.0.1", false));
}

static void only_the_very_address_is_exempt(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_HOST, "*.localhost");
    add_rule(&policy, KEY_ALLOW_HOST, "10.1.1.1:443");
    add_rule(&policy, KEY_ALLOW_HOST, "10.2.2.2:80");
    add_rule(&policy, KEY_DENY_ADDRESS, "10.0.0.0/8");
    assert_true(dials(&policy, "x.localhost", "::1", true));
    assert_true(dials(&policy, "a.com", "10.1.1.1", true));
    assert_false(dials(&policy, "a.com", "10.2.2.2", false));
    assert_false(dials(&policy, "a.com", "64:ff9b::a02:202", false));
    add_rule_at(&policy, LAYER_MANAGED, KEY_DENY_ADDRESS, "10.1.0.0/16");
    assert_false(dials(&policy, "a.com", "10.1.1.1", false));
}

static void sockets_and_ports_must_be_listed(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_SOCKET, "/run/a");
    add_rule(&policy, KEY_ALLOW_SOCKET, "@/tmp/x*");
    add_rule(&policy, KEY_ALLOW_HOST_PORT, "5432");
    assert_int_equal(verdict_socket(&policy, "/run/a/s").outcome, OUTCOME_ALLOW);
    assert_int_equal(verdict_socket(&policy, "@/tmp/x/1").outcome, OUTCOME_ALLOW);
    assert_int_equal(verdict_socket(&policy, "@/run/a").outcome, OUTCOME_DENY);
    assert_int_equal(verdict_socket(&policy, "/tmp/x").outcome, OUTCOME_DENY);
    assert_int_equal(verdict_host_port(&policy, 5432).outcome, OUTCOME_ALLOW);
    assert_int_equal(verdict_host_port(&policy, 5433).outcome, OUTCOME_DENY);
}

static void the_environment_follows_layers_and_masks(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule_at(&policy, LAYER_DEFAULT, KEY_DENY_ENV, "*TOKEN*");
    add_rule_at(&policy, LAYER_MANAGED, KEY_DENY_ENV, "CORP_*");
    add_rule_at(&policy, LAYER_DEFAULT, KEY_SET_ENV, "CACHE=ours");
    add_rule_at(&policy, LAYER_DEFAULT, KEY_SET_ENV, "KEPT=ours");
    add_rule(&policy, KEY_PASS_ENV, "KEPT");
    add_rule(&policy, KEY_PASS_ENV, "B_TOKEN");
    add_rule(&policy, KEY_PASS_ENV, "CORP_A");
    add_rule(&policy, KEY_PASS_ENV, "MASKED");
    add_rule(&policy, KEY_SET_ENV, "CORP_B=1");
    add_entry(&policy, KEY_SECRET_ENV, "MASKED", "{}");
    autostrv struct strv inherited = {0};
    autostrv struct strv result = {0};
    strv_split(&inherited, "a_token=1 B_TOKEN=1 CORP_A=1 MASKED=1 CACHE=1 CACHE=2 KEPT=1", " ");
    policy_environment(&policy, inherited.items, &result);
    assert_int_equal(result.count, 3);
    assert_true(strv_contains(&result, "B_TOKEN=1"));
    assert_true(strv_contains(&result, "KEPT=1"));
    assert_true(strv_contains(&result, "CACHE=ours"));
}

static void a_policy_survives_the_trip_to_another_process(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_DENY_READ, "/not\xffutf8/*");
    add_rule(&policy, KEY_ALLOW_HOST, "fd00::/8:22");
    add_rule(&policy, KEY_MEMORY, "8G");
    add_entry(&policy, KEY_SIGV4, "", "{\"presigned\": \"deny\"}");
    autobuf struct buf sent = {0};
    policy_write(&sent, &policy, FOR_GATEWAY);
    struct cursor bytes = cursor_over(sent.data, sent.len);
    autopolicy struct policy copy = {0};
    struct error err;
    assert_int_equal(policy_read(&bytes, &copy, &err), 0);
    assert_false(reads(&copy, "/not\xffutf8/a"));
    assert_int_equal(connects(&copy, "fd00::1", 22), OUTCOME_ALLOW);
    autobuf struct buf again = {0};
    policy_write(&again, &copy, FOR_GATEWAY);
    assert_int_equal(again.len, sent.len);
    assert_memory_equal(again.data, sent.data, sent.len);
    buf_truncate(&again, 0);
    policy_write(&again, &copy, FOR_INSIDE);
    assert_null(memmem(again.data, again.len, "presigned", strlen("presigned")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_allow_reopens_only_what_it_names),
        cmocka_unit_test(a_lower_layer_reopens_nothing_and_a_managed_deny_is_final),
        cmocka_unit_test(the_workspace_survives_a_deny_of_home_but_opens_no_store),
        cmocka_unit_test(hosts_are_denied_unless_listed_and_a_deny_wins),
        cmocka_unit_test(a_name_may_not_resolve_to_a_refused_range),
        cmocka_unit_test(only_the_very_address_is_exempt),
        cmocka_unit_test(sockets_and_ports_must_be_listed),
        cmocka_unit_test(the_environment_follows_layers_and_masks),
        cmocka_unit_test(a_policy_survives_the_trip_to_another_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
