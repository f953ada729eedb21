#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include "unit/unit.h"

static void cleans_paths(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/", "/"},         {"//a//b/", "/a/b"}, {"/a/./b/..", "/a"},
        {"/../../a", "/a"}, {"/a/..", "/"},      {"/a/..b/...", "/a/..b/..."},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autofree char *path = xstrdup(cases[i][0]);
        path_clean(path);
        assert_string_equal(path, cases[i][1]);
    }
}

static void a_prefix_is_not_a_parent(void **state)
{
    (void)state;
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "a");
    assert_null(path_below("/ab", "/a"));
}

static void escapes_what_could_drive_a_terminal(void **state)
{
    (void)state;
    /* Escape, newline, a C1 control, an overlong slash and a cut sequence; then plain UTF-8. */
    static const char text[] = "\x1b\n\xc2\x9b\xc0\xaf\xe2\x80 \xc3\xa9";
    autobuf struct buf shown = {0};
    text_escape(&shown, text, sizeof text - 1);
    assert_string_equal(buf_text(&shown), "\\x1b\\x0a\\xc2\\x9b\\xc0\\xaf\\xe2\\x80 \xc3\xa9");
}

static void quotes_for_the_shell(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/a/b.c", "/a/b.c"},     {"", "''"}, {"a $b", "'a $b'"}, {"a'b", "'a'\\''b'"},
        {"a\n'", "$'a\\x0a\\''"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autobuf struct buf word = {0};
        text_shell_quote(&word, cases[i][0]);
        assert_string_equal(buf_text(&word), cases[i][1]);
    }
}

static void parses_only_plain_numbers(void **state)
{
    (void)state;
    uint64_t value = 0;
    assert_true(parse_uint("65535", 65535, &value));
    assert_int_equal(value, 65535);
    static const char *const bad[] = {"", "65536", "-1", "+1", " 1", "1x", "18446744073709551617"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(parse_uint(bad[i], 65535, &value));
}

static void suggests_only_near_misses(void **state)
{
    (void)state;
    static const char *const keys[] = {"denyRead", "denyWrite", "allowRead"};
    assert_string_equal(text_suggest("denyReads", keys, ARRAY_LEN(keys)), "denyRead");
    assert_string_equal(text_suggest("DENYWRTIE", keys, ARRAY_LEN(keys)), "denyWrite");
    assert_null(text_suggest("network", keys, ARRAY_LEN(keys)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleans_paths),
        cmocka_unit_test(a_prefix_is_not_a_parent),
        cmocka_unit_test(escapes_what_could_drive_a_terminal),
        cmocka_unit_test(quotes_for_the_shell),
        cmocka_unit_test(parses_only_plain_numbers),
        cmocka_unit_test(suggests_only_near_misses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
