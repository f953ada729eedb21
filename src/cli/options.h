/* The one parser of command lines. A command describes itself and its own options; the policy
 * options and --help come from here.
 *
 *     bool json = false;
 *     const struct option_spec own[] = {{"--json", NULL, "print JSON", .on = &json}, {0}};
 *     const struct syntax syntax = {"bawn policy [OPTION...]", "Show what applies.", own,
 *                                   .takes_policy = true};
 *     autooptions struct options options = options_read(&syntax, argc, argv);
 *     autopolicy struct policy policy = {0};
 *     if (options_load(&options, &policy, &err) < 0)
 *         return cli_fail(&err);
 */
#pragma once

#include "host/settings/settings.h"

struct option_spec {
    const char *flag;       /* "--json" or "-c" */
    const char *value_name; /* NULL for a switch */
    const char *help;       /* lower case, no full stop */
    /* Exactly one of these receives it. */
    bool *on;
    const char **value; /* the last one given; points into argv */
    struct strv *values;
};

struct syntax {
    const char *usage; /* without "Usage: "; several lines are aligned */
    const char *about;
    const struct option_spec *own; /* ends in {0}; may be NULL. These shadow policy options */
    bool takes_policy;
    bool takes_workspace; /* --workspace, without the other policy options */
    bool takes_operands;
    bool ends_at_operand; /* everything from the first operand on is an operand */
};

struct options {
    struct error failure;            /* why they were not taken */
    struct settings_request request; /* borrows from argv */
    struct strv operands;
};

/* argv[0] is the command's name. Returns false when the command is over, with its exit status in
 * *status: --help was answered, or a mistake was reported. */
MUST_USE bool options_parse(const struct syntax *syntax, int argc, char **argv,
                            struct options *options, int *status);
/* The same, but it exits when the command is over. */
MUST_USE struct options options_read(const struct syntax *syntax, int argc, char **argv);
/* settings_load(), then prints the policy's warnings to stderr. */
MUST_USE int options_load(const struct options *options, struct policy *policy, struct error *err);
void options_free(struct options *options);

#define autooptions __attribute__((cleanup(options_free)))
