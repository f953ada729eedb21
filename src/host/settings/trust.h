/* The user's acceptance of a project's settings, without which they cannot loosen the policy. */
#pragma once

#include "lib/policy/policy.h"

#define WORKSPACE_FILE ".bawn.json"

enum trust_state {
    TRUST_NONE,
    TRUST_CHANGED, /* other content was trusted at this path */
    TRUST_CURRENT,
};

/* `path` is absolute, and `digest` that of the content (struct document). A record that cannot be
 * read, or is of another version, trusts nothing. */
enum trust_state trust_state(const char *path, const char *digest);
MUST_USE int trust_record(const char *path, const char *digest, struct error *err);
/* Succeeds if there was no record. */
MUST_USE int trust_revoke(const char *path, struct error *err);

/* Adds the path under which a load knows each of `names`; with none, the workspace's own file.
 * `workspace` is that of --workspace, or NULL. */
MUST_USE int trust_paths(const char *workspace, const struct strv *names, struct strv *paths,
                         struct error *err);

/* Whether adding the rule above those of `policy` can only take something away. */
bool rule_narrows(const struct policy *policy, const struct rule *rule);
/* Whether there is any policy that the rule would loosen. */
bool rule_may_widen(const struct rule *rule);
