/* What every command shares. A file cli/cmd_NAME.c defines `command_NAME`; the build collects
 * them into the table that main() searches. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct command {
    const char *name;
    const char *summary; /* one line for `bawn --help` */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*main)(int argc, char **argv);
    /* Not a subcommand: bawn acts as this when it is started under `name`. */
    bool is_program;
};

/* Prints `text`, escaped, between two strings of bawn's own. */
void cli_print(FILE *stream, const char *before, const char *text, const char *after);
void cli_print_json(const json_t *value);
/* Prints the error and its fix to stderr, escaped. Returns EXIT_BAWN. */
int cli_fail(const struct error *err);
/* Prints "bawn: TEXT" to stderr, escaped. */
void cli_warn(const char *text);

enum colour {
    COLOUR_PLAIN,
    COLOUR_BOLD,
    COLOUR_GOOD,
    COLOUR_BAD,
    COLOUR_CAUTION,
    COLOUR_ACCENT,
};

/* The escape sequence, or "" unless `stream` is a terminal and NO_COLOR is unset or empty. */
const char *cli_colour(FILE *stream, enum colour colour);

/* Returns `status`, or EXIT_BAWN with a message if stdout could not be written. */
int cli_finish(int status);
