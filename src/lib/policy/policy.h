/* The one model that every settings format and flag is read into. No I/O happens in policy/. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/run_id.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/policy/git_targets.h"
#include "lib/policy/host.h"
#include "lib/policy/keys.h"
#include "lib/policy/layout.h"

#include <jansson.h>

/* Lowest first. */
enum layer {
    LAYER_DEFAULT,
    LAYER_PROFILE,
    LAYER_USER,
    LAYER_WORKSPACE,
    LAYER_NAMED, /* --from and --settings */
    LAYER_FLAG,
    LAYER_MANAGED,
};

struct origin {
    enum layer layer;
    const char *file; /* NULL for a default or a flag */
    const char *key;  /* as its source spells it: a key, a flag, or the name of a default */
};

/* One list entry or one scalar. */
struct rule {
    enum key key;
    struct origin origin;
    /* The value in canonical form. Paths are absolute and clean; an abstract socket is @NAME. */
    char *text;
    /* Paths: `text` with the links of its wildcard-free head resolved. Verdicts match this. */
    char *real;
    bool glob;   /* `text` and `real` are patterns */
    bool absent; /* paths: nothing was at `real`, or at a glob's base, when the policy was loaded */
    /* BOOL 0 or 1; PORT and COUNT; SIZE in bytes; DURATION in ms; DECIMAL in thousandths. */
    uint64_t number;
    struct host_pattern *host; /* HOST */
    /* OBJECT and REQUEST: the validated entry, under the names of bawn's format, with absolute
     * paths and defaults filled in. Other types: NULL or an object with "reason". */
    json_t *detail;
};

/* The number of a limit that is "none". A loaded policy has no rules left for such a limit. */
#define NO_LIMIT UINT64_MAX

struct rule_list {
    struct rule *rules;
    size_t count;
};

/* Zero-initialise it. A loaded policy is never changed, so threads can share it. */
struct policy {
    /* What is in force, after trust and managed locks; lowest layer first. */
    struct rule_list lists[KEY_END];
    /* Real paths. `workspace` is NULL where there is none, as in the home directory. */
    char *workspace;
    char *shared_git; /* NULL, or a linked work tree's or a submodule's git directory, outside it */
    char *start;      /* the directory that bawn was started in */
    char *home;
    struct layout layout;
    struct run_id run;    /* only in a launcher */
    bool takes_no_flags;  /* as srt and bawn-shell, so advice names keys of the settings */
    bool as_srt;          /* run under the srt name, which keeps sandbox-runtime's defaults */
    struct strv sources;  /* the settings files that were loaded */
    struct strv warnings; /* to be shown at the start of a run */
    struct strv notes;    /* for `bawn policy`: rules without effect, and why */
    struct strv names;    /* owns the strings of every origin */
    /* NAME=VALUE of those that say where the user's tools and settings are. */
    struct strv variables;
    /* For the write checks: what the user's git config names, and host/git/untracked.h's record. */
    struct git_targets git_user_targets;
    struct strv git_untracked;
    struct strv git_configs; /* of the workspace's repositories, if they hold credentials */
    /* For `bawn check`: the keys that their file's own tool ignores too, and not only bawn or
     * Linux. NULL, or a list of {file, place, text}. */
    json_t *ignored;
};

#define autopolicy __attribute__((cleanup(policy_free)))

#define for_each_rule(item, policy, which)                                                         \
    for (const struct rule *item = (policy)->lists[which].rules;                                   \
         item && item < (policy)->lists[which].rules + (policy)->lists[which].count; item++)

/* The winning rule of a scalar, or NULL. */
const struct rule *policy_get(const struct policy *policy, enum key key);
bool policy_is_on(const struct policy *policy, enum key key);
/* Whether a list holds this text, as in policy_lists(policy, KEY_ALLOW_WEAKER, "guard"). */
bool policy_lists(const struct policy *policy, enum key key, const char *text);
void policy_free(struct policy *policy);
/* The same for a policy that is itself on the heap, or NULL. */
void policy_destroy(struct policy *policy);

/* Takes over what `rule` owns, copies its origin, and zeroes it. The rule goes after the others of
 * its layer. The result is valid until that list next changes. */
struct rule *policy_add(struct policy *policy, struct rule *rule);
void policy_remove(struct policy *policy, enum key key, size_t index);
/* Removes the rules of a list for which `unwanted` is true. It sees each rule once, in order, and
 * must not look at that list. */
void policy_remove_if(struct policy *policy, enum key key,
                      bool (*unwanted)(struct policy *policy, const struct rule *rule,
                                       const void *with),
                      const void *with);

/* One of `variables`, or NULL. */
const char *policy_variable(const struct policy *policy, const char *name);

/* Fills in a zeroed rule, but for its origin, from a value as text. A path must be absolute, and
 * is taken as real. For OBJECT and REQUEST the caller adds `detail`. */
MUST_USE int rule_parse(enum key key, const char *text, struct rule *rule, struct error *err);
void rule_free(struct rule *rule);
#define autorule __attribute__((cleanup(rule_free)))
/* For KEY_PUBLISH, whose `number` is the host's port. */
uint16_t rule_inner_port(const struct rule *rule);
/* The string `name` of the rule's detail, or NULL. */
const char *rule_detail(const struct rule *rule, const char *name);

/* path_below() the workspace, and NULL where there is none. */
const char *policy_below_workspace(const struct policy *policy, const char *path);
/* The last rule of that key that covers the path, or NULL. */
const struct rule *write_rule_covering(const struct policy *policy, enum key key, const char *path);
/* Whether some path rule of this key covers the real path. */
bool policy_covers(const struct policy *policy, enum key key, const char *path);
/* Whether a sandbox may have written at the real path. The workspace counts even when this run
 * cannot write it: an earlier one could. */
bool policy_may_have_written(const struct policy *policy, const char *path);

/* Whether a path rule names the real path or one of its ancestors. */
bool rule_covers(const struct rule *rule, const char *path);
/* The length of the longest such prefix of `path` (0 for the root), or -1. */
ptrdiff_t rule_cover_length(const struct rule *rule, const char *path);
/* Whether a path rule could name something strictly beneath the directory. */
bool rule_reaches_below(const struct rule *rule, const char *directory);
/* The longest wildcard-free directory of a glob, or the whole of a plain path. Caller frees. */
MUST_USE char *rule_base(const struct rule *rule);
/* Such as `filesystem.denyRead "~/x" in FILE`, for messages. The caller frees it. */
MUST_USE char *rule_describe(const struct rule *rule);

/* Whether this is its boundary. A run's policy names one, even if no setting does. */
static inline bool policy_runs_on(const struct policy *policy, const char *boundary)
{
    const struct rule *rule = policy_get(policy, KEY_BOUNDARY);
    return streq(rule ? rule->text : "native", boundary);
}

/* Whether the policy is to be held by the guard, and not by mounts alone. */
static inline bool policy_is_guarded(const struct policy *policy)
{
    return !policy_lists(policy, KEY_ALLOW_WEAKER, "guard");
}

/* The workspace, or where there is none, the starting directory. */
static inline const char *policy_place(const struct policy *policy)
{
    return policy->workspace ? policy->workspace : policy->start;
}

/* For `bawn undo`. */
static inline bool policy_keeps_versions(const struct policy *policy)
{
    return !policy->as_srt && !policy_is_on(policy, KEY_NO_UNDO);
}

static inline bool policy_filters_ssh_agent(const struct policy *policy)
{
    return policy->lists[KEY_SSH].count > 0 || policy_is_on(policy, KEY_SIGN_COMMITS);
}
