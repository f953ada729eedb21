#include "host/shell/line.h"
#include "lib/base/mem.h"

#include "unit/unit.h"

static void anything_doubtful_is_refused(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "",         " ",         "a;",       "a &",      "a & b",   "a |& b",  "a ;; b",
        "a &&",     "; a",       "a\nb",     "a\rb",     "a $x",    "a $(b)",  "a `b`",
        "a \"$x\"", "a \"`b`\"", "a \"\\\"", "a $'b'",   "a \\; b", "a > f",   "a < f",
        "a 2> f",   "a <(b)",    "a <<< b",  "a 2>&1 b", "a 12>&1", "a 2>&12", "a *",
        "a ?",      "a [b]",     "a ~",      "a {b,c}",  "a #b",    "(a)",     "{ a; }",
        "! a",      "X=1 a",     "a 'open",  "a \"open", "2>&1",    "a &> f",  "a() { b; }",
    };
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        autoline struct line line = {0};
        if (line_parse(lines[i], &line))
            fail_msg("accepted: %s", lines[i]);
    }
}

static void literal_words_are_rebuilt(void **state)
{
    (void)state;
    autoline struct line line = {0};
    assert_true(line_parse(" a  'b;$c' x=\"it's\" '' 2>&1|d&&e ; f ", &line));
    autofree char *text = line_format(&line);
    assert_string_equal(text, "'a' 'b;$c' 'x=it'\"'\"'s' '' 2>&1 | 'd'  && 'e'  ; 'f'   ");
}

static void patterns_match_whole_words(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *text;
        bool matches;
    } cases[] = {
        {"tool", "tool", true},           {"tool", "tool x", false},
        {"tool *", "tool", true},         {"tool *", "tool  x 'y z'", true},
        {"tool:*", "tool x", true},       {"tool *", "tools x", false},
        {"tool *", "'tool x'", false},    {"tool ps *", "tool 'ps x'", false},
        {"tool * ls", "tool a ls", true}, {"tool * ls", "tool a rm", false},
        {"to?l", "tool", false},          {"tool *", "/bin/tool", false},
        {"tool *", "''", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autoline struct line line = {0};
        assert_true(line_parse(cases[i].text, &line));
        if (part_matches(&line.parts[0], cases[i].pattern) != cases[i].matches)
            fail_msg("%s against %s", cases[i].text, cases[i].pattern);
    }
}

static void only_the_bash_tools_wrapping_is_recognised(void **state)
{
    (void)state;
    autowrapped struct wrapped wrapped = {0};
    assert_false(wrapped_parse("eval 'a' && pwd -P >| /home/.bashrc", &wrapped));
    assert_false(wrapped_parse("eval 'a' 'b' && pwd -P >| /tmp/c-cwd", &wrapped));
    assert_false(wrapped_parse("echo eval 'a' && pwd -P >| /tmp/c-cwd", &wrapped));
    assert_true(wrapped_parse("x && eval ls < /dev/null && pwd -P >| '/t m/c-cwd'", &wrapped));
    assert_string_equal(wrapped.command, "ls");
    assert_string_equal(wrapped.file, "/t m/c-cwd");
    assert_true(wrapped.no_input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(anything_doubtful_is_refused),
        cmocka_unit_test(literal_words_are_rebuilt),
        cmocka_unit_test(patterns_match_whole_words),
        cmocka_unit_test(only_the_bash_tools_wrapping_is_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
