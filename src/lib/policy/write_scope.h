/* The paths that limit writes inside the grants: the policy's rules, the built-in names in their
 * places, and whatever the checker finds that they lead to. */
#pragma once

#include "lib/policy/policy.h"

#include <stdatomic.h>

/* Strongest first. */
enum restriction_kind {
    RESTRICTION_DENY,
    RESTRICTION_PROTECT, /* a deny that --unprotect lifts */
    RESTRICTION_GIT_DIR, /* the workspace's own: it stays in place and keeps its hooks and config */
    RESTRICTION_STAYS,   /* no directory above it can be moved */
    RESTRICTION_NO_LINK, /* a submodule's work tree: no link can be made there or on the way */
    RESTRICTION_REPORT,
};

struct restriction_cause {
    enum restriction_kind kind;
    const struct rule *rule; /* NULL for a built-in name */
    const char *reason;      /* static */
    /* NULL, or the git directory of the nested repository that leads here. Such a path can be
     * removed, and is free once that directory is gone. A restriction has its own copy. */
    const char *nested;
};

struct restriction {
    struct restriction_cause cause;
    struct rule exact; /* these two hold only a path or a pattern */
    struct rule folded;
    char *base;         /* the folded wildcard-free head */
    const char *except; /* NULL, or a directory within it that is free */
    struct restriction *next;
};

/* Restrictions are only ever added, so threads can read while one of them adds. */
struct write_scope {
    const struct policy *policy;
    _Atomic(struct restriction *) near; /* those that a grant or a private directory reaches */
    _Atomic(struct restriction *) far;  /* the others, which matter only to the advice */
    size_t count;
    bool only_unseen_links; /* for checker_protect_unseen_links() */
    bool incomplete;        /* for the one who adds: a restriction may have been missed */
};

/* For a deny, protect or report rule. */
struct restriction_cause write_rule_cause(const struct rule *rule);

/* Starts with the policy's deny, protect and report rules. */
void write_scope_init(struct write_scope *scope, const struct policy *policy);
/* Restricts a real path. Calls must not overlap. */
void write_scope_add(struct write_scope *scope, const char *path, struct restriction_cause cause);
void write_scope_free(struct write_scope *scope);

/* The first rule of that key that could name something strictly beneath the directory, or NULL. */
const struct rule *write_rules_reach_below(const struct policy *policy, enum key key,
                                           const char *directory);
/* Whether a grant covers the path or something beneath it. */
bool write_grant_touches(const struct policy *policy, const char *path);
