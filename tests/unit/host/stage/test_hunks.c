#include "host/stage/hunks.h"

#include "unit/unit.h"

enum {
    MOST_LINES = 24
};

static struct hunks between(const char *before, const char *after)
{
    struct hunks hunks = {0};
    hunks_between(cursor_over(before, strlen(before)), cursor_over(after, strlen(after)), &hunks);
    return hunks;
}

static void text_is_as_git_writes_it(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"a\n", "a\n", ""},
        {"", "a\n", "@@ -0,0 +1 @@\n+a\n"},
        {"a\n", "a", "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"},
        {"x\n1\n2\n3\n4\n5\n6\ny\n", "1\n2\n3\n4\n5\n6\n",
         "@@ -1,8 +1,6 @@\n-x\n 1\n 2\n 3\n 4\n 5\n 6\n-y\n"},
        {"x\n1\n2\n3\n4\n5\n6\n7\ny\n", "1\n2\n3\n4\n5\n6\n7\n",
         "@@ -1,4 +1,3 @@\n-x\n 1\n 2\n 3\n@@ -6,4 +5,3 @@\n 5\n 6\n 7\n-y\n"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct hunks hunks = between(cases[i][0], cases[i][1]);
        assert_string_equal(buf_text(&hunks.text), cases[i][2]);
        buf_free(&hunks.text);
    }
}

static size_t random_lines(uint32_t *seed, char *text)
{
    *seed = *seed * 1664525 + 1013904223;
    size_t count = (*seed >> 16) % MOST_LINES;
    for (size_t i = 0; i < count; i++) {
        *seed = *seed * 1664525 + 1013904223;
        text[2 * i] = (char)('a' + (*seed >> 16) % 4);
        text[2 * i + 1] = '\n';
    }
    text[2 * count] = '\0';
    return count;
}

static void diffs_are_shortest(void **state)
{
    (void)state;
    uint32_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char before[2 * MOST_LINES];
        char after[2 * MOST_LINES];
        size_t rows = random_lines(&seed, before);
        size_t columns = random_lines(&seed, after);
        size_t common[MOST_LINES][MOST_LINES] = {{0}};
        for (size_t x = 0; x < rows; x++)
            for (size_t y = 0; y < columns; y++) {
                size_t up = common[x][y + 1];
                size_t left = common[x + 1][y];
                size_t skipping = up > left ? up : left;
                common[x + 1][y + 1] = before[2 * x] == after[2 * y] ? common[x][y] + 1 : skipping;
            }
        struct hunks hunks = between(before, after);
        assert_int_equal(hunks.removed, rows - common[rows][columns]);
        assert_int_equal(hunks.added, columns - common[rows][columns]);
        buf_free(&hunks.text);
    }
}

static void unrelated_files_are_replaced_whole(void **state)
{
    (void)state;
    autobuf struct buf before = {0};
    autobuf struct buf after = {0};
    for (int i = 0; i < 20000; i++) {
        buf_printf(&before, "old %d\n", i);
        buf_printf(&after, "new %d\n", i);
    }
    struct hunks hunks = between(before.data, after.data);
    assert_int_equal(hunks.removed, 20000);
    assert_int_equal(hunks.added, 20000);
    buf_free(&hunks.text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_as_git_writes_it),
        cmocka_unit_test(diffs_are_shortest),
        cmocka_unit_test(unrelated_files_are_replaced_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
