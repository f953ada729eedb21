#include "lib/policy/phrase.h"

#include "lib/base/mem.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *text;
} phrases[] = {
#define PHRASE(name, text) {"@" #name, text},
/* clang-format off */
#include "lib/policy/phrases.def"
#include "protected_phrases.inc"
/* clang-format on */
#undef PHRASE
};

char *phrase_expand(const char *text)
{
    size_t len = strcspn(text, ";: ");
    for (size_t i = 0; text[0] == '@' && i < ARRAY_LEN(phrases); i++) {
        if (strncmp(phrases[i].name, text, len) == 0 && phrases[i].name[len] == '\0')
            return xasprintf("%s%s", phrases[i].text, text + len);
    }
    return xstrdup(text);
}

void phrase_expand_error(struct error *err)
{
    autofree char *text = phrase_expand(err->text);
    autofree char *fix = phrase_expand(err->fix);
    (void)snprintf(err->text, sizeof err->text, "%s", text);
    (void)snprintf(err->fix, sizeof err->fix, "%s", fix);
}
