#include "cli/cli.h"

#include "base/mem.h"
#include "base/text.h"

static void print_line(const char *prefix, const char *text)
{
    autobuf struct buf line = {0};
    buf_add_text(&line, prefix);
    text_escape(&line, text, strlen(text));
    (void)fprintf(stderr, "%s\n", buf_text(&line));
}

int cli_fail(const struct error *err)
{
    print_line("bawn: ", err->text);
    if (err->fix[0] != '\0')
        print_line("  fix: ", err->fix);
    return EXIT_BAWN;
}

void cli_warn(const char *text)
{
    print_line("bawn: ", text);
}

const char *cli_colour(FILE *stream, enum colour colour)
{
    static const char *const sequences[] = {
        [COLOUR_PLAIN] = "\033[0m", [COLOUR_BOLD] = "\033[1m",     [COLOUR_GOOD] = "\033[32m",
        [COLOUR_BAD] = "\033[31m",  [COLOUR_CAUTION] = "\033[33m", [COLOUR_ACCENT] = "\033[36m",
    };
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    bool unwanted = (no_color && *no_color) || (term && streq(term, "dumb"));
    return unwanted || !isatty(fileno(stream)) ? "" : sequences[colour];
}

int cli_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    struct error err;
    error_set(&err, errno, "cannot write to standard output");
    return cli_fail(&err);
}
