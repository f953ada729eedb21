/* What the parts of the reader for Claude Code share. */
#pragma once

#include "host/settings/source.h"

/* In the order in which they are read, so that the last scalar wins. */
enum scope {
    SCOPE_USER,
    SCOPE_REPOSITORY,
    SCOPE_FLAG,
    SCOPE_MANAGED,
};

struct file {
    struct source source;
    struct document document;
    enum scope scope;
    char *path;
    char *root;           /* where a permission rule's /path starts */
    bool rooted_at_start; /* that is rather where Claude Code was started */
};

struct files {
    struct file *items;
    size_t count;
    unsigned conditions;
};

/* Where Claude Code would have been started; NULL stands for the workspace. */
const char *claude_start(const struct loader *loader);
/* Adds the rules of open files, given in the order of their scopes. */
MUST_USE int claude_read_files(struct loader *loader, struct files *files, struct error *err);

/* A list such as "network.deny", under `sandbox`. */
MUST_USE int claude_rules_read(const struct source *source, const char *name, const char *place,
                               json_t *value, struct error *err);

/* The `permissions` block. `root` is where a rule's /path starts, `start` where ./path does.
 * Without `writes` or `hosts`, the rules that would grant them are only noted. */
struct claude_permissions {
    const char *root;
    const char *start;
    bool writes;
    bool hosts;
    bool rooted_at_start; /* `start` stands in for `root` */
    bool again;           /* only the rules that depend on `start` are wanted */
};
MUST_USE int claude_permissions_read(const struct source *source,
                                     const struct claude_permissions *how, struct error *err);
