#include "lib/base/choice.h"

#include "lib/base/strv.h"
#include "lib/base/text.h"

int check_choice(const char *text, const char *choices, struct error *err)
{
    autostrv struct strv known = {0};
    strv_split(&known, choices, " ");
    if (strv_contains(&known, text))
        return 0;
    autobuf struct buf list = {0};
    for (size_t i = 0; i < known.count; i++)
        buf_printf(&list, "%s%s",
                   i == 0                ? ""
                   : i + 1 < known.count ? ", "
                                         : " or ",
                   known.items[i]);
    error_set(err, 0, "expected %s, not \"%.100s\"", buf_text(&list), text);
    const char *meant = text_suggest(text, (const char *const *)known.items, known.count);
    return meant ? fail_with_fix(err, "did you mean \"%s\"?", meant) : -1;
}
