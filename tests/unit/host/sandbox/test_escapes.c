#include "host/sandbox/escapes.h"
#include "lib/base/text.h"

#include "unit/unit.h"

static void expect(const char *text, const char *wanted)
{
    struct escape_filter filter = {0};
    autobuf struct buf out = {0};
    for (; *text; text++)
        escape_filter_put(&filter, (unsigned char)*text, &out);
    buf_free(&filter.held);
    assert_string_equal(buf_text(&out), wanted);
}

static void what_draws_passes_unchanged(void **state)
{
    (void)state;
    static const char *const samples[] = {
        "plain\r\n\t\b\a \xc3\x9d \xe2\x80\x9d \xf0\x9f\x98\x80 caf\xe9.",
        "\033[?1049h\033[38:2::1:2:3m\033[2 q\033[>4;2m\033[?u\033[6n\033[c\033[22;0;0t\033[18t",
        "\0337\033(0\033=\033M\033c\033%G\033[?2026$p\033[3J",
        "\033]0;t\xc3\xaftle\a\033]11;?\033\\\033]104\a\033]133;A\a\033]9;4;1;50\a",
        "\033]8;id=1;https://example.test/\033\\link\033]8;;\033\\",
        "\033P0;1q#0~~-\033\\\033P+q544e\033\\\033P$qm\033\\\033_Ga=T,t=d;AAt=\033\\",
    };
    for (size_t i = 0; i < ARRAY_LEN(samples); i++)
        expect(samples[i], samples[i]);
}

static void what_reaches_outside_the_screen_is_dropped(void **state)
{
    (void)state;
    static const char *const samples[] = {
        "\033]52;c;aGk=\a",
        "\033]52;c;?\033\\",
        "\033]052;c;?\a",
        "\033]5\n2;c;?\a",
        "\033]1337;File=\a",
        "\033]7;file:///x\a",
        "\033]9;note\a",
        "\033]777;notify\a",
        "\033]8;;ssh://x\a",
        "\033]50;?\a",
        "\033]0;\xc2\x9c\a",
        "\033P@kitty-cmd{}\033\\",
        "\033P1000p\033\\",
        "\033P$q;id\033\\",
        "\033Ptmux;\033\033]52;c;?\a\033\\",
        "\033_Gt=t;L2V0Yw\033\\",
        "\033^secret\033\\",
        "\033kname\033\\",
        "\033[21t",
        "\033[021t",
        "\033[3;0;0t",
        "\033[5i",
        "\033[1;1;1;1;1;1*y",
        "\033[12;2]",
        "\033%@",
        "\033 G",
        "\005",
        "\033]0;cut off\030",
    };
    for (size_t i = 0; i < ARRAY_LEN(samples); i++) {
        autobuf struct buf text = {0};
        buf_printf(&text, "<%s>", samples[i]);
        expect(text.data, "<>");
    }
}

static void dropping_never_joins_a_new_sequence(void **state)
{
    (void)state;
    expect("\033\033[21t]52;c;?\a", "]52;c;?\a");
    expect("\xc2\033[21t\x9d", "\xef\xbf\xbd\xef\xbf\xbd");
    expect("\xc2\x9d", "\xef\xbf\xbd\xef\xbf\xbd");
    expect("\033]0;x\033]52;c;?\a\033[m", "\033[m");
    expect("shown\033]52;c;", "shown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_draws_passes_unchanged),
        cmocka_unit_test(what_reaches_outside_the_screen_is_dropped),
        cmocka_unit_test(dropping_never_joins_a_new_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
