/* What the parts of the reader for Claude Code share. */
#pragma once

#include "host/settings/formats/formats.h"

/* In the order in which they are read, so that the last scalar wins. */
enum scope {
    SCOPE_USER,
    SCOPE_REPOSITORY,
    SCOPE_FLAG,
    SCOPE_MANAGED,
};

/* The conditions under which a repository's value for some keys is ignored. */
enum {
    IF_ADMIN = 1 << 0,       /* the administrator requires the sandbox */
    IF_STRICT = 1 << 1,      /* strictAllowlist */
    IF_DOMAIN_DENY = 1 << 2, /* a domain is denied from above the repository */
    IF_READ_DENY = 1 << 3,   /* so is a path */
    IF_MANAGED_FILES = 1 << 4,
    IF_PORTS_LOCKED = 1 << 5, /* only managed settings may open a port of the host */
};

struct file {
    struct source source;
    enum scope scope;
    const char *root;     /* where a permission rule's /path starts */
    bool rooted_at_start; /* that is rather where Claude Code was started */
    unsigned conditions;  /* those that any of the files sets */
};

struct files {
    struct file *items;
    size_t count;
};

/* Where Claude Code would have been started; NULL stands for the workspace. */
const char *claude_start(const struct loader *loader);
/* Adds the rules of open files, given in the order of their scopes. */
MUST_USE int claude_read_files(struct loader *loader, struct files *files, struct error *err);

/* A list such as "network.deny", under `sandbox`. */
MUST_USE int claude_rules_read(const struct source *source, const char *name, const char *place,
                               json_t *value, struct error *err);
MUST_USE int claude_permissions_read(const struct file *file, struct error *err);
