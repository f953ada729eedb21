/* The pure functions that decide, for enforcement, `bawn why` and the event record alike.
 * Writes are in lib/policy/write.h and requests in lib/policy/request.h. Paths are real paths. */
#pragma once

#include "lib/policy/phrase.h"
#include "lib/policy/policy.h"

/* Zero denies. */
enum outcome {
    OUTCOME_DENY,
    OUTCOME_ALLOW,
    OUTCOME_REPORT, /* allowed, and listed as "may run outside later" */
    OUTCOME_ASK,    /* refused unless the user says yes */
};

/* Its pointers are static or the policy's. */
struct verdict {
    enum outcome outcome;
    const struct rule *rule; /* NULL when no rule applied, or a built-in one did */
    const char *reason;      /* a SAY() of lib/policy/phrase.h, or the text itself */
    enum key remedy;         /* the key whose flag would allow it, or KEY_NONE */
    const char *hint;        /* advice where a flag is not the best answer, or NULL */
};

static inline bool verdict_allows(const struct verdict *verdict)
{
    return verdict->outcome == OUTCOME_ALLOW || verdict->outcome == OUTCOME_REPORT;
}

static inline struct verdict verdict_allow(const struct rule *rule, const char *reason)
{
    return (struct verdict){.outcome = OUTCOME_ALLOW, .rule = rule, .reason = reason};
}

static inline struct verdict verdict_deny(const struct rule *rule, const char *reason,
                                          enum key remedy)
{
    return (struct verdict){.rule = rule, .reason = reason, .remedy = remedy};
}

/* A deny holds unless a read allow names its path or one beneath it, or a write grant that is no
 * glob names one strictly beneath it, from the same or a higher layer. The default grants also
 * survive a deny of the whole home directory. Nothing reopens a managed deny. */
struct verdict verdict_read(const struct policy *policy, const char *path);
/* The same, from a part of the policy's rules. It must have each one that covers the path. */
struct read_rules {
    struct rule_list denies, allows, grants;
};
struct verdict verdict_read_among(const struct policy *policy, const struct read_rules *rules,
                                  const char *path);
/* Whether this one deny, which need not be the policy's, hides the path. */
bool read_deny_holds(const struct policy *policy, const struct rule *deny, const char *path);
/* Whether the command finds the host's content at the path: the rules, and then the layout, which
 * closed_view_settle() must have filled in. */
struct verdict verdict_seen(const struct policy *policy, const char *path);
#define ABSENT_REASON SAY(PATH_ABSENT)

/* The last rule of that key that matches, or NULL. With port 0, it must be for every port. */
const struct rule *host_rule_denying(const struct policy *policy, enum key key,
                                     const struct host *host, uint16_t port);
/* Port 0 asks whether any port is allowed, as the resolver does. Hosts that a request rule or a
 * --secret allows count as allowed. */
struct verdict verdict_connect(const struct policy *policy, const struct host *host, uint16_t port);
/* Whether an allowed `host` may be dialled at `address`, which it resolved to. `own` says that the
 * address belongs to one of this machine's interfaces. */
struct verdict verdict_address(const struct policy *policy, const struct host *host, uint16_t port,
                               const struct host *address, bool own);
/* A port of the host's loopback. */
struct verdict verdict_host_port(const struct policy *policy, uint16_t port);
/* A Unix socket of the host: a real path, or @NAME. */
struct verdict verdict_socket(const struct policy *policy, const char *address);

/* Whether one DENY_ENV rule applies to a variable. `value` may be NULL, here and below. */
bool rule_removes(const struct rule *rule, const char *name, const char *value);
/* Whether an inherited variable reaches the command. */
struct verdict verdict_env(const struct policy *policy, const char *name, const char *value);
/* The same, if the variable had no mask. */
struct verdict verdict_env_unmasked(const struct policy *policy, const char *name,
                                    const char *value);
/* Adds the command's "NAME=VALUE" entries to `out`: those of `inherited` that pass, then the ones
 * that the policy sets. A masked variable is left out; the gateway provides its stand-in. */
void policy_environment(const struct policy *policy, char *const *inherited, struct strv *out);
