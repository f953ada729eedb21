/* What every command shares. */
#pragma once

#include "host/report/say.h"
#include "lib/base/buf.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* They are in cli/cmd_*.c. argv[0] is the command's name, and the result is the exit status. */
#define COMMAND(function, name, place, summary) int cmd_##function(int argc, char **argv);
#include "cli/commands.def"
#undef COMMAND

/* Becomes bawn-tools, which takes argv[0] for the command. Returns only after a failure. */
int cli_run_tool(char **argv);

/* `bawn [OPTION...] NAME [ARG...]`, for the name of a profile. */
bool cli_names_agent(int argc, char **argv);
int cli_run_agent(int argc, char **argv);

/* For a command that must not be taken for done when a sandbox runs it. */
MUST_USE int cli_require_outside(const char *name, struct error *err);
/* The absolute path, with links resolved in all but its last name. The caller frees it. */
MUST_USE char *cli_real_name(const char *start, const char *path);
/* From inside a sandbox: a SERVICE_REQUEST. Returns -1 if there is no way to the launcher. */
MUST_USE int cli_ask_launcher(const char *word, const char *operand, const struct buf *content,
                              struct buf *reply);

/* Prints `text`, escaped, between two strings of bawn's own. */
void cli_print(FILE *stream, const char *before, const char *text, const char *after);
/* Prints one line to stdout, all of it escaped. */
void cli_print_line(const char *format, ...) PRINTF_LIKE(1, 2);
void cli_print_json(const json_t *value);
/* Prints the error and its fix to stderr, escaped. Returns EXIT_BAWN. */
int cli_fail(const struct error *err);
/* The same for a new error. `fix` may be empty. */
int cli_refuse(const char *fix, const char *format, ...) PRINTF_LIKE(2, 3);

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
