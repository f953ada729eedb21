/* Landlock and the seccomp filters, for the command and for the guard itself. */
#pragma once

#include "lib/policy/policy.h"

struct confinement {
    bool watch_reads;
    bool shares_processes; /* there is no PID namespace */
    /* NULL, or on the landlock boundary the real paths from which programs may be run. */
    const struct strv *runnable;
};

/* For the process that becomes the command, after its mounts are final, its capabilities are gone
 * and no_new_privs is set. Applies Landlock and the seccomp filter, and returns the listener.
 * Until its parent has called guard_start(), use only read(), write() and close(), and on the
 * landlock boundary sendmsg(). */
MUST_USE int guard_confine(const struct policy *policy, const struct confinement *how,
                           struct error *err);

/* Instead of guard_confine(), for `--allow-weaker guard`: a seccomp filter that traps nothing.
 * Where Landlock cannot keep the host's Unix sockets out, the command gets no Unix socket but
 * connected pairs, and a policy that lists one is refused. */
MUST_USE int guard_confine_weaker(const struct policy *policy, struct error *err);

/* For the guard, once the command's process exists: from now on no thread of it can run a program,
 * mount, make a user namespace, or use the calls that the command is refused. */
MUST_USE int guard_confine_self(struct error *err);
