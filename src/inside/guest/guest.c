#include "inside/guest/guest.h"

#include "inside/guard/guard.h"
#include "inside/guest/engine_limits.h"
#include "inside/guest/netstack.h"
#include "inside/guest/old_gvisor.h"
#include "inside/guest/relay.h"
#include "inside/monitor/pid1.h"
#include "inside/resolver/listeners.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/confine/readiness.h"
#include "lib/mount/namespaces.h"

#include <malloc.h>
#include <sched.h>

struct guest {
    struct pid1 pid1; /* first, so that leave() finds the rest */
    struct relay relay;
};

static int add_rule(struct policy *policy, enum key key, const char *text, struct error *err)
{
    struct rule rule = {0};
    if (rule_parse(key, text, &rule, err) < 0)
        return -1;
    rule.origin = (struct origin){LAYER_MANAGED, NULL, "the boundary"};
    (void)policy_add(policy, &rule);
    return 0;
}

/* Every socket that such a guest can see is its own. */
static int do_without_guard(struct policy *policy, struct error *err)
{
    if (add_rule(policy, KEY_ALLOW_WEAKER, "guard", err) < 0)
        return -1;
    return add_rule(policy, KEY_ALLOW_ALL_SOCKETS, "true", err);
}

/* docker adds the proxies of its own settings, which may hold passwords. */
static void add_image_variables(struct strv *environment)
{
    struct strv merged = {0};
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (!strcasestr(name, "_proxy"))
            strv_add(&merged, *entry);
    }
    for_each_string (entry, environment)
        environment_change(&merged, *entry);
    strv_free(environment);
    *environment = merged;
}

/* An engine follows the image's links when it mounts. The guard judges by path, and would take a
 * grant that had landed in /tmp for scratch. */
static int check_grants_in_place(const struct policy *policy, struct error *err)
{
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(rule);
        autofree char *real = real_path(base);
        if (streq(base, real) || path_within(base, "/dev") || path_within(base, "/proc"))
            continue;
        error_set(err, 0,
                  "a symbolic link in the image moves %s to %s, where its rules would not hold",
                  base, real);
        return fail_with_fix(err, "use an image without that link, or work in another directory");
    }
    return 0;
}

static int shift(const struct guest_kind *kind, struct error *err)
{
    if (!kind->shifts || (kind->uid == 0 && kind->gid == 0))
        return 0;
    if (unshare(CLONE_NEWUSER) < 0)
        return fail_errno(err, "the guest cannot create a user namespace");
    return namespaces_map_as(kind->uid, kind->gid, 0, 0, err);
}

/* What needs a process with one thread, or the privileges that it started with. */
static int prepare(struct guest *guest, struct error *err)
{
    struct start *start = &guest->relay.start;
    const struct guest_kind *kind = &start->head.kind;
    if (kind->in_image && kind->guarded && check_grants_in_place(&start->policy, err) < 0)
        return -1;
    if (kind->in_image)
        add_image_variables(&start->environment);
    if (kind->network == GUEST_NETWORK_NETSTACK) {
        old_gvisor_mend_stat(&start->environment);
        (void)mallopt(M_ARENA_MAX, 1); /* gVisor takes milliseconds to map one for each thread */
    }
    struct rlimit files = {0};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    if ((kind->checks_limits && engine_limits_check(&start->policy, err) < 0) ||
        (kind->guarded ? guard_available(err) : do_without_guard(&start->policy, err)) < 0)
        return -1;
    if (kind->network == GUEST_NETWORK_NETSTACK) {
        start->head.redirected = true;
        if (netstack_redirect(err) < 0)
            return -1;
    }
    return shift(kind, err);
}

static void leave(const struct pid1 *pid1)
{
    struct guest *guest = (struct guest *)pid1;
    const struct start *start = &guest->relay.start;
    if (start->head.kind.checks_limits)
        engine_limits_report(&start->policy, start->head.descriptors.events);
    if (start->head.kind.caches_writes)
        sync();
    if (pid1->guard)
        guard_clean(pid1->guard);
    relay_finish(&guest->relay);
}

void guest_run(int input, int output)
{
    sigset_t all;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    struct guest guest = {.pid1 = {.start = &guest.relay.start, .leave = leave}};
    struct error err = {0};
    if (relay_greet(&guest.relay, input, output, &err) < 0 || prepare(&guest, &err) < 0 ||
        relay_begin(&guest.relay, &err) < 0)
        relay_fail(&guest.relay, &err);
    guest.pid1.starts_at_once = !policy_is_guarded(&guest.relay.start.policy);
    guest.pid1.network = listeners_open(&guest.relay.start, false, &err);
    if (!guest.pid1.network)
        pid1_fail(&guest.pid1, &err);
    pid1_run(&guest.pid1);
}
