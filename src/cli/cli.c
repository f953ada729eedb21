#include "cli/cli.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

void cli_print(FILE *stream, const char *before, const char *text, const char *after)
{
    autobuf struct buf shown = {0};
    text_escape(&shown, text, strlen(text));
    (void)fprintf(stream, "%s%s%s", before, buf_text(&shown), after);
}

void cli_print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *line = xvasprintf(format, args);
    va_end(args);
    cli_print(stdout, "", line, "\n");
}

void cli_print_json(const json_t *value)
{
    (void)json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    (void)putchar('\n');
}

int cli_fail(const struct error *err)
{
    say_failure(err);
    return EXIT_BAWN;
}

int cli_refuse(const char *fix, const char *format, ...)
{
    struct error err = {0};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err.text, sizeof err.text, format, args);
    va_end(args);
    error_set_fix(&err, "%s", fix);
    return cli_fail(&err);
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

int cli_run_tool(char **argv)
{
    autofree char *program = self_path("libexec/bawn/bawn-tools");
    autostrv struct strv words = {0};
    strv_add(&words, "bawn");
    strv_extend(&words, argv);
    (void)execv(program, words.items);
    return cli_refuse("install bawn again: a part is missing", "cannot run %s: %s", program,
                      strerror(errno));
}

int cli_require_outside(const char *name, struct error *err)
{
    if (!getenv("BAWN_SANDBOX"))
        return 0;
    error_set(err, 0, "`bawn %s` does not work inside a sandbox", name);
    return fail_with_fix(err, "ask the user to run it in another terminal");
}

char *cli_real_name(const char *start, const char *path)
{
    autofree char *absolute = path_join(start, path);
    path_clean(absolute);
    autofree char *parent = path_parent(absolute);
    autofree char *real_parent = real_path(parent);
    return path_join(real_parent, path_name(absolute));
}
