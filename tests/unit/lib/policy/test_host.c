#include "lib/base/mem.h"
#include "lib/policy/host.h"
#include "unit/unit.h"

#include <string.h>

static void every_spelling_has_one_canonical_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com"},
        {"db", "db"},
        {"_a.b-c.test:8080", "_a.b-c.test:8080"},
        {"0x7f.1", "127.0.0.1"},
        {"2130706433:22", "127.0.0.1:22"},
        {"0177.0.0.01.", "127.0.0.1"},
        {"[::FFFF:10.0.0.1]:1", "10.0.0.1:1"},
        {"2001:DB8:0::1", "2001:db8::1"},
        {"[2001:db8::1]:443", "[2001:db8::1]:443"},
        {"[::1]", "::1"},
        {"1.2.3.4x", "1.2.3.4x"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct host host;
        uint16_t port = 0;
        struct error err;
        assert_int_equal(host_parse_with_port(cases[i][0], strlen(cases[i][0]), &host, &port, &err),
                         0);
        autofree char *text = host_format(&host, port);
        assert_string_equal(text, cases[i][1]);
    }
}

static void what_could_be_read_two_ways_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",         ".",         "a..b",         "a.com..",      ".a.com",  "a b",
        "a.com/",   "u@a.com",   "a%2ecom",      "a.com:",       "a.com:0", "a.com:65536",
        "a.com:+1", "1.2.3.256", "1.2.3.4.5",    "a.1",          "09.1",    "[1.2.3.4]",
        "[::1",     "[::1]x",    "fe80::1%eth0", "\xc3\xa9.com", "*.a.com", "a.com\n",
    };
    struct host host;
    uint16_t port = 0;
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (host_parse_with_port(cases[i], strlen(cases[i]), &host, &port, &err) == 0)
            fail_msg("accepted \"%s\"", cases[i]);
    }
    assert_int_equal(host_parse("b.com\0.a.com", 12, &host, &err), -1);
    assert_int_equal(host_parse("::1\0x", 5, &host, &err), -1);
}

static void patterns_match_whole_labels_and_bits(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *target;
        bool matches;
    } cases[] = {
        {"a.com", "A.com.:1", true},
        {"a.com", "b.a.com:1", false},
        {"*.a.com", "c.b.a.com:1", true},
        {"*.a.com", "a.com:1", false},
        {"*.a.com", "ba.com:1", false},
        {"a.com:443", "a.com:80", false},
        {"a.com:443", "a.com", true},
        {"*:22", "[::2]:22", true},
        {"10.0.0.0/9", "10.127.0.1:1", true},
        {"10.0.0.0/9", "10.128.0.1:1", false},
        {"10.0.0.0/8:22", "10.1.1.1:23", false},
        {"0.0.0.0/0", "a.com:1", false},
        {"::/0", "1.2.3.4:1", false},
        {"::ffff:10.0.0.0/104", "10.9.9.9:1", true},
        {"[fd00::/8]:22", "[fd12::1]:22", true},
        {"fd00::/8", "[fe00::1]:22", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct host_pattern pattern;
        struct host host;
        uint16_t port = 0;
        struct error err;
        assert_int_equal(host_pattern_parse(cases[i].pattern, &pattern, &err), 0);
        assert_int_equal(
            host_parse_with_port(cases[i].target, strlen(cases[i].target), &host, &port, &err), 0);
        if (host_pattern_matches(&pattern, &host, port) != cases[i].matches)
            fail_msg("%s against %s", cases[i].pattern, cases[i].target);
    }
}

static void malformed_patterns_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"*a.com",           "a.*.com",    "*.",       "*.1.2.3.4",
                                        "a.com/8",          "1.2.3.4/33", "1.2.3.4/", "::/129",
                                        "::ffff:1.2.3.4/8", "/"};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct host_pattern pattern;
        struct error err;
        if (host_pattern_parse(cases[i], &pattern, &err) == 0)
            fail_msg("accepted \"%s\"", cases[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_has_one_canonical_form),
        cmocka_unit_test(what_could_be_read_two_ways_is_refused),
        cmocka_unit_test(patterns_match_whole_labels_and_bits),
        cmocka_unit_test(malformed_patterns_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
