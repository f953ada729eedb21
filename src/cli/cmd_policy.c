/* bawn policy: what applies, and where each rule comes from. */
#include "cli/cli.h"
#include "cli/options.h"
#include "host/boundary/boundary.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/listing.h"

enum {
    VALUE_WIDTH = 40,
};

static void print_heading(const char *text)
{
    (void)printf("\n%s%s%s\n", cli_colour(stdout, COLOUR_BOLD), text,
                 cli_colour(stdout, COLOUR_PLAIN));
}

static void print_list(const char *heading, const struct strv *lines)
{
    if (lines->count > 0)
        print_heading(heading);
    for_each_string (line, lines)
        cli_print(stdout, "  ", *line, "\n");
}

static void print_rule(const struct rule *rule)
{
    const struct origin *origin = &rule->origin;
    autofree char *value = rule_shown_value(rule);
    autojson json_t *detail = rule_shown_detail(rule);
    autofree char *more = detail ? json_dumps(detail, 0) : NULL;
    cli_print_line("  %-*s  %s%s%s%s", VALUE_WIDTH, *value || !more ? value : "(below)",
                   origin->layer == LAYER_DEFAULT ? "default: " : "",
                   origin->key ? origin->key : "", origin->file ? " in " : "",
                   origin->file ? origin->file : "");
    if (rule->real && !streq(rule->text, rule->real))
        cli_print(stdout, "    really ", rule->real, "\n");
    if (more)
        cli_print(stdout, "    ", more, "\n");
}

/* The defaults are many and the same everywhere, so by default only those that bite are listed. */
static bool is_routine(const struct rule *rule)
{
    if (rule->origin.layer != LAYER_DEFAULT || rule->key == KEY_ALLOW_WRITE)
        return false;
    return rule->absent || rule->key == KEY_PROTECT || rule->key == KEY_DENY_ENV ||
           rule->key == KEY_SET_ENV;
}

static void print_key(const struct policy *policy, enum key key, bool all)
{
    size_t routine = 0;
    bool always = key == KEY_ALLOW_WRITE || key == KEY_ALLOW_HOST;
    if (policy->lists[key].count == 0 && !always)
        return;
    print_heading(key_place(key));
    for_each_rule (rule, policy, key) {
        if (!all && is_routine(rule))
            routine++;
        else if (key_is_list(key) || rule == policy_get(policy, key))
            print_rule(rule);
    }
    if (policy->lists[key].count == 0)
        (void)puts("  nothing");
    if (routine > 0)
        (void)printf("  %zu default%s not shown; --all lists them\n", routine,
                     routine == 1 ? "" : "s");
}

static void print_policy(const struct policy *policy, bool all)
{
    cli_print(stdout, "Workspace: ", policy->workspace ? policy->workspace : "none", "\n");
    const struct rule *boundary = policy_get(policy, KEY_BOUNDARY);
    cli_print(stdout, "Boundary: ", boundary ? boundary->text : "none", "\n");
    print_list("Settings files", &policy->sources);
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++)
        print_key(policy, key, all);
    autostrv struct strv removed = {0};
    policy_removed_variables(policy, environ, &removed);
    print_list("Variables removed or masked here", &removed);
    print_list("Notes", &policy->notes);
}

int cmd_policy(int argc, char **argv)
{
    bool json = false;
    bool all = false;
    const struct option_spec own[] = {
        {"--all", NULL, "list every default too", .on = &all},
        {"--json", NULL, "print JSON, with every rule", .on = &json},
        {0},
    };
    const struct syntax syntax = {
        "bawn policy [OPTION...]",
        "Show the rules that a run with these options would have, and where each comes from.", own,
        .takes_policy = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    autopolicy struct policy policy = {0};
    struct error err;
    if (options_load(&options, &policy, &err) < 0)
        return cli_fail(&err);
    const struct boundary *boundary = boundary_choose(&policy, &err);
    if (boundary)
        boundary_record(boundary, &policy);
    else
        strv_printf(&policy.notes, "no run can start here: %s", err.text);
    if (json) {
        autojson json_t *listing = policy_listing(&policy, environ);
        cli_print_json(listing);
    } else {
        print_policy(&policy, all);
    }
    return cli_finish(0);
}
