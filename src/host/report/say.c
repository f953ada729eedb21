#include "host/report/say.h"

#include "lib/base/text.h"

#include <stdio.h>

static void say(const char *label, const char *text)
{
    autobuf struct buf shown = {0};
    text_escape(&shown, text, strlen(text));
    (void)fprintf(stderr, "%s%s\n", label, buf_text(&shown));
}

void say_notice(const char *text)
{
    say("bawn: ", text);
}

void say_failure(const struct error *err)
{
    say_notice(err->text);
    if (err->fix[0] != '\0')
        say("  fix: ", err->fix);
}
