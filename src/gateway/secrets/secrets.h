/* The secrets of one run: read on the host, replaced inside by stand-ins, and put back into
 * requests by gateway/secrets/injection.h. Use one struct secrets, and all that comes from it, from
 * one thread. Nothing here keeps a pointer into the policy. */
#pragma once

#include "lib/policy/policy.h"

struct secrets;

/* Masks the policy's variables and files, and sends what the command is to see on `channel`, as
 * MSG_PROVIDE_*. The caller sends MSG_PROVIDED. What cannot be masked is denied and told in a
 * MSG_EVENT, as is a source that later fails.
 *
 * Call it before the process confines itself or starts a thread: it reads files, and forks the
 * fetcher if a secret has a source. It turns core dumps off and wipes the environment, except for
 * the variables that configure proxies, the resolver and OpenSSL. */
MUST_USE int secrets_open(const struct policy *policy, int channel, struct secrets **out,
                          struct error *err);

/* The socket on which fresh values arrive, or -1. When it is readable call secrets_refresh(),
 * which never blocks and returns false once there is no more to wait for. */
int secrets_refresh_fd(const struct secrets *secrets);
bool secrets_refresh(struct secrets *secrets);

/* Takes hosts and options from a new policy. Stand-ins stay the same, and an entry that is gone is
 * no longer injected. A new entry, or one that is masked differently, is an error and changes
 * nothing: the environment is wiped and the process confined by then. */
MUST_USE int secrets_reload(struct secrets *secrets, const struct policy *policy,
                            struct error *err);

/* Whether a secret belongs to this host, so that its TLS must be terminated. */
bool secrets_cover(const struct secrets *secrets, const struct host *host, uint16_t port);

/* Wipes the values and ends the fetcher. Takes NULL. */
void secrets_free(struct secrets *secrets);
