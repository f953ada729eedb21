#include "lib/policy/units.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

struct unit {
    const char *names; /* each between spaces; two spaces in a row accept a bare number */
    uint64_t scale;
};

enum {
    FINEST_FRACTION = 1000000,
};

static const struct unit *take_unit(const char **at, const struct unit *units)
{
    char word[16] = " ";
    size_t len = 1;
    *at += strspn(*at, " ");
    while (isalpha((unsigned char)**at) && len < sizeof word - 2)
        word[len++] = (char)tolower((unsigned char)*(*at)++);
    word[len] = ' ';
    *at += strspn(*at, " ");
    while (units->names && !strstr(units->names, word))
        units++;
    return units->names ? units : NULL;
}

/* Takes a number and its unit, and adds their product to *total. */
static bool take_quantity(const char **at, const struct unit *units, uint64_t *total)
{
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t divisor = 1;
    bool has_digits = false;
    for (; isdigit((unsigned char)**at); (*at)++) {
        has_digits = true;
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, (uint64_t)(**at - '0'), &whole))
            return false;
    }
    if (**at == '.') {
        for ((*at)++; isdigit((unsigned char)**at); (*at)++) {
            has_digits = true;
            if (divisor < FINEST_FRACTION) {
                fraction = fraction * 10 + (uint64_t)(**at - '0');
                divisor *= 10;
            }
        }
    }
    const struct unit *unit = take_unit(at, units);
    return has_digits && unit && !__builtin_mul_overflow(whole, unit->scale, &whole) &&
           !__builtin_add_overflow(*total, whole, total) &&
           !__builtin_add_overflow(*total, fraction * unit->scale / divisor, total);
}

static bool parse_quantity(const char *text, const struct unit *units, bool several,
                           uint64_t *total)
{
    *total = 0;
    do {
        /* In a sum each part needs its unit: neither "1h30" nor "1 30s" has one clear meaning. */
        const char *start = text;
        if (!take_quantity(&text, units, total))
            return false;
        const char *unit = start + strspn(start, "0123456789. ");
        if (!isalpha((unsigned char)*unit) || unit >= text)
            several = false;
        else if (*text && !isalpha((unsigned char)text[strspn(text, "0123456789. ")]))
            return false;
    } while (several && *text);
    return *text == '\0' && *total > 0 && *total <= INT64_MAX;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    static const struct unit units[] = {
        {"  b byte bytes ", 1},
        {" k kb ki kib ", UINT64_C(1) << 10},
        {" m mb mi mib ", UINT64_C(1) << 20},
        {" g gb gi gib ", UINT64_C(1) << 30},
        {" t tb ti tib ", UINT64_C(1) << 40},
        {0},
    };
    if (!parse_quantity(text, units, false, bytes))
        return fail(err, "expected a size above zero, such as 512M or 2GiB");
    return 0;
}

int parse_duration(const char *text, uint64_t *ms, struct error *err)
{
    static const struct unit units[] = {
        {" ms msec millisecond milliseconds ", 1},
        {"  s sec secs second seconds ", 1000},
        {" m min mins minute minutes ", UINT64_C(60) * 1000},
        {" h hr hrs hour hours ", UINT64_C(3600) * 1000},
        {" d day days ", UINT64_C(86400) * 1000},
        {0},
    };
    if (!parse_quantity(text, units, true, ms))
        return fail(err, "expected a duration above zero, such as 90s, 15m or 1h30m");
    return 0;
}

int parse_decimal(const char *text, uint64_t *thousandths, struct error *err)
{
    static const struct unit units[] = {{"  ", 1000}, {" m ", 1}, {0}};
    if (!parse_quantity(text, units, false, thousandths))
        return fail(err, "expected a number above zero, such as 2 or 0.5");
    return 0;
}
