/* Proof by trial that a boundary holds. */
#pragma once

#include "host/settings/settings.h"
#include "tools/findings/findings.h"

/* Starts the policy, which `request` gave, with a probe in it, and adds a finding for each trial.
 * It changes the policy: rules for its canaries are added, and those that would leave a trace or
 * contact a proxy go. Fails if the trials could not be made. The caller must have one thread. */
MUST_USE int verify_policy(const struct settings_request *request, struct policy *policy,
                           struct findings *found, struct error *err);

/* Each entry is HOST[:PORT]. */
struct named_hosts {
    const struct strv *reported;
    const struct strv *allowed; /* these must be reached */
    const struct strv *blocked; /* these must not */
};

/* Judges the place where this process runs. The policy says which workspace is meant, and what the
 * user accepts. It contacts only the named hosts. */
MUST_USE int verify_here(const struct policy *policy, const struct named_hosts *hosts,
                         struct findings *found, struct error *err);

/* Adds the single hosts that the policy's profiles allow. Fails if there are none. */
MUST_USE int verify_profile_hosts(const struct policy *policy, struct strv *hosts,
                                  struct error *err);
/* Connects to each host, sending nothing. If one is malformed it fails before it contacts any.
 * *filtered says whether there were hosts that must be blocked, and all were. */
MUST_USE int verify_hosts(const struct named_hosts *hosts, bool *filtered, struct findings *found,
                          struct error *err);
