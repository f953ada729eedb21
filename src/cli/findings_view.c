#include "cli/findings_view.h"

#include "cli/cli.h"

static void view_finding(const struct finding *item)
{
    static const enum colour colours[] = {
        [STATUS_OK] = COLOUR_GOOD,        [STATUS_NOTE] = COLOUR_ACCENT,
        [STATUS_SKIPPED] = COLOUR_ACCENT, [STATUS_WARNING] = COLOUR_CAUTION,
        [STATUS_PROBLEM] = COLOUR_BAD,
    };
    const char *plain = cli_colour(stdout, COLOUR_PLAIN);
    (void)printf("%s%-7s%s  %s%s%s: ", cli_colour(stdout, colours[item->status]),
                 status_name(item->status), plain, cli_colour(stdout, COLOUR_BOLD), item->id,
                 plain);
    if (item->file) {
        cli_print(stdout, "", item->file, "");
        if (item->line)
            (void)printf(":%u", item->line);
        (void)fputs(": ", stdout);
    }
    cli_print(stdout, "", item->text, "\n");
    if (item->reason)
        cli_print_line("         why: %s", item->reason);
    if (item->fix)
        cli_print_line("         fix: %s", item->fix);
}

void view_findings(const struct findings *list, const char *clean)
{
    for_each_finding (item, list)
        view_finding(item);
    size_t problems = findings_count(list, STATUS_PROBLEM);
    size_t warnings = findings_count(list, STATUS_WARNING);
    if (list->count > 0)
        (void)putchar('\n');
    if (problems + warnings == 0)
        (void)puts(clean);
    else
        (void)printf("%zu problem%s, %zu warning%s.\n", problems, problems == 1 ? "" : "s",
                     warnings, warnings == 1 ? "" : "s");
}
