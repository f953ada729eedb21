/* git's configuration syntax, read as git reads it. Includes are not followed. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    GIT_CONFIG_MOST_BYTES = 4 << 20,
};

struct git_entry {
    char *key;   /* as `git config --list` spells it: section[.subsection].name */
    char *value; /* NULL for a key without "=" */
    /* NULL, or the value as older versions read it, with a space for an unquoted tab or CR. */
    char *older_value;
};

/* Zero-initialise it. */
struct git_config {
    struct git_entry *entries;
    size_t count;
};

/* False for what git rejects, and for a NUL byte or an absurd size, which git tolerates. The
 * entries that git would use are kept all the same, up to a fault. */
MUST_USE bool git_config_parse(const char *bytes, size_t len, struct git_config *config);
/* Whether every version of git reads the two alike. */
bool git_entry_same(const struct git_entry *left, const struct git_entry *right);
void git_config_free(struct git_config *config);

#define autogitconfig __attribute__((cleanup(git_config_free)))
