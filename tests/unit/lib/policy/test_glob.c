#include "lib/base/mem.h"
#include "lib/policy/glob.h"
#include "unit/unit.h"

#include <string.h>

static void a_glob_covers_what_it_names_and_all_beneath(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *path;
        const char *covered;
        bool reaches_below;
    } cases[] = {
        {"/w/*.json", "/w/.a.json", "/w/.a.json", false},
        {"/w/*.json", "/w/a.json/b", "/w/a.json", false},
        {"/w/*.json", "/w/d/a.json", NULL, false},
        {"/w/*.json", "/w", NULL, true},
        {"/w/*.json", "/", NULL, true},
        {"/w/*.json", "/wx", NULL, false},
        {"/w/**/k", "/w/k", "/w/k", true},
        {"/w/**/k", "/w/k/a/k/b", "/w/k/a/k", true},
        {"/w/[a-c]?", "/w/b\xc3\xa9", "/w/b\xc3\xa9", false},
        {"/w/[!a]", "/w/a", NULL, false},
        {"/w/[]]", "/w/]", "/w/]", false},
        {"/w/[*]", "/w/a", NULL, false},
        {"/w/[a*", "/w/[ab", "/w/[ab", false},
        {"/\\[w]/*", "/[w]/a", "/[w]/a", false},
        {"/\\[w]/*", "/w/a", NULL, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        ptrdiff_t wanted = cases[i].covered ? (ptrdiff_t)strlen(cases[i].covered) : -1;
        if (glob_cover_length(cases[i].pattern, cases[i].path) != wanted ||
            glob_reaches_below(cases[i].pattern, cases[i].path) != cases[i].reaches_below)
            fail_msg("%s against %s", cases[i].pattern, cases[i].path);
    }
}

static void a_glob_is_confined_to_a_directory(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/**/*.pem", "/home/u", "/home/u/**/*.pem"},
        {"/*/u/.x", "/home/u", "/home/u/.x"},
        {"/**/u", "/home/u/w", "/home/u/w"},
        {"/**/k", "/a*", "/a\\*/**/k"},
        {"/*/v/.x", "/home/u", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autostrv struct strv patterns = {0};
        glob_restrict(cases[i][0], cases[i][1], &patterns);
        assert_int_equal(patterns.count, cases[i][2] != NULL);
        if (cases[i][2])
            assert_string_equal(patterns.items[0], cases[i][2]);
    }
}

/* With backtracking this would not end. */
static void many_stars_do_not_multiply(void **state)
{
    (void)state;
    autobuf struct buf pattern = {0};
    autobuf struct buf path = {0};
    for (int i = 0; i < 30; i++) {
        buf_add_text(&pattern, "/**/*a*a*a*a*a*a*a*");
        buf_add_text(&path, "/aaaaaaaaaaaaaaaaaaaaaaaa/aaaaaaaaaaaaaaaaaaaaaaaa");
    }
    assert_int_equal(glob_cover_length(pattern.data, path.data), path.len);
    buf_add_text(&pattern, "/b");
    struct error err;
    assert_int_equal(glob_check(pattern.data, &err), 0);
    assert_int_equal(glob_cover_length(pattern.data, path.data), -1);
    buf_add_text(&pattern, "/b/b");
    assert_int_equal(glob_check(pattern.data, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_glob_covers_what_it_names_and_all_beneath),
        cmocka_unit_test(a_glob_is_confined_to_a_directory),
        cmocka_unit_test(many_stars_do_not_multiply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
