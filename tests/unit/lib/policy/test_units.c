#include "lib/policy/units.h"
#include "unit/unit.h"

static void quantities_take_the_usual_spellings(void **state)
{
    (void)state;
    /* A value of 0 means that the text is refused. */
    static const struct {
        int (*parse)(const char *text, uint64_t *value, struct error *err);
        const char *text;
        uint64_t value;
    } cases[] = {
        {parse_size, "4096", 4096},
        {parse_size, "512M", 512 << 20},
        {parse_size, "1.5g", 3 << 29},
        {parse_size, "1 GiB", 1 << 30},
        {parse_size, "2Ki", 2048},
        {parse_size, "2kB", 2048},
        {parse_size, "", 0},
        {parse_size, "0", 0},
        {parse_size, "-1", 0},
        {parse_size, "G", 0},
        {parse_size, "1G1M", 0},
        {parse_size, "1X", 0},
        {parse_size, "99999999999T", 0},
        {parse_duration, "90", 90000},
        {parse_duration, "500ms", 500},
        {parse_duration, ".5s", 500},
        {parse_duration, "1h30m", 5400000},
        {parse_duration, "1h 30m", 5400000},
        {parse_duration, "10 minutes", 600000},
        {parse_duration, "1d", 86400000},
        {parse_duration, "1h30", 0},
        {parse_duration, "1 30s", 0},
        {parse_duration, "soon", 0},
        {parse_decimal, "2", 2000},
        {parse_decimal, "0.25", 250},
        {parse_decimal, "500m", 500},
        {parse_decimal, "1,5", 0},
        {parse_decimal, "0.0001", 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint64_t value = 0;
        struct error err;
        int result = cases[i].parse(cases[i].text, &value, &err);
        if (cases[i].value ? result < 0 || value != cases[i].value : result == 0)
            fail_msg("\"%s\"", cases[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(quantities_take_the_usual_spellings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
