/* What the user's ssh makes of the value of --ssh, which may be an alias of its settings. */
#pragma once

#include "lib/policy/policy.h"

/* Zero-initialise it. */
struct ssh_host {
    char *target;      /* HOST:PORT */
    char *known_as;    /* in known_hosts */
    struct strv files; /* its known_hosts files */
};

void ssh_host_free(struct ssh_host *host);

#define autosshhost __attribute__((cleanup(ssh_host_free)))

/* `text` is HOST[:PORT]. It runs `ssh -G`. */
MUST_USE int ssh_host_resolve(const struct policy *policy, const char *text, struct ssh_host *host,
                              struct error *err);
/* Adds the rule that allows connections to the host of a KEY_SSH rule. */
MUST_USE int ssh_host_allow(struct policy *policy, const struct rule *named, struct error *err);
