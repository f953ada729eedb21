/* The little of shell syntax that bawn-shell understands. Nothing here does I/O. */
#pragma once

#include "lib/base/macros.h"
#include "lib/base/strv.h"

/* Claude Code's Bash tool sends `SET-UP && eval 'COMMAND' [< /dev/null] && pwd -P >| FILE`. */
struct wrapped {
    size_t eval_at;  /* where `eval` starts */
    size_t eval_end; /* where ` && pwd` does */
    char *command;
    char *file;
    bool no_input;
};

/* False for any other text, such as a hook's. */
MUST_USE bool wrapped_parse(const char *text, struct wrapped *wrapped);
void wrapped_free(struct wrapped *wrapped);

struct part {
    struct strv words;  /* at least one, unquoted */
    const char *divert; /* "2>&1" or "" */
    const char *then;   /* "&&", "||", "|", ";" or "" */
};

/* Zero-initialise it. */
struct line {
    struct part *parts;
    size_t count;
};

/* Accepts only commands of literal words, joined by && || | and ; with an optional final 2>&1. Any
 * expansion, assignment, other redirection, comment or second line makes it return false. */
MUST_USE bool line_parse(const char *text, struct line *line);
/* The line for /bin/sh, with every word quoted. The caller frees it. */
MUST_USE char *line_format(const struct line *line);
void line_free(struct line *line);

/* Claude Code's rule syntax: `*` is any text, and a final ` *` or `:*` is any or no arguments. */
bool part_matches(const struct part *part, const char *pattern);

/* `text` as one word for any POSIX shell. The caller frees it. */
MUST_USE char *shell_word(const char *text);

#define autowrapped __attribute__((cleanup(wrapped_free)))
#define autoline __attribute__((cleanup(line_free)))
