/* bawn-guest [SOCKET]: PID 1 of a container, of gVisor or of a virtual machine. Its supervisor is
 * at the Unix socket, or else on standard input and output. It turns that byte channel back into a
 * launch, and runs the same init as the native boundary. Its files are already in place. */
#include "inside/guard/guard.h"
#include "inside/guest/engine_limits.h"
#include "inside/guest/netstack.h"
#include "inside/guest/relay.h"
#include "inside/monitor/pid1.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/readiness.h"
#include "lib/mount/namespaces.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/un.h>

#define PRELOAD "LD_PRELOAD="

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

/* Debian 12's gVisor refuses AT_NO_AUTOMOUNT, which ls and stat pass for every file, and no gVisor
 * can rename a directory of a staged workspace. A library makes up for both. */
static void preload_for_gvisor(struct strv *environment)
{
    autofree char *program = self_executable();
    /* The loader would split the path there. */
    if (strpbrk(program, ": "))
        return;
    const char *others = "";
    for_each_string (entry, environment) {
        if (starts_with(*entry, PRELOAD))
            others = *entry + strlen(PRELOAD);
    }
    autofree char *change =
        xasprintf(PRELOAD "%s%s%s" GUEST_STAT_LIBRARY, others, *others ? ":" : "", program);
    environment_change(environment, change);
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
        preload_for_gvisor(&start->environment);
        (void)mallopt(M_ARENA_MAX, 1); /* gVisor takes milliseconds to map one for each thread */
    }
    descriptors_raise_limit();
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

static _Noreturn void run(int input, int output)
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
    guest.pid1.network = network_open(&guest.relay.start, false, &err);
    if (!guest.pid1.network)
        pid1_fail(&guest.pid1, &err);
    pid1_run(&guest.pid1);
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -1
                                                                                  : steal_fd(&fd);
}

int main(int argc, char **argv)
{
    /* It ends by killing every process that it may signal. */
    if (getpid() != 1) {
        (void)fputs("bawn-guest: only `bawn run --boundary` starts this program\n", stderr);
        return EXIT_BAWN;
    }
    int input = argc > 1 ? connect_to(argv[1]) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    int output = argc > 1 ? input : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (input < 0 || output < 0) {
        (void)fprintf(stderr, "bawn-guest: cannot reach the supervisor: %s\n", strerror(errno));
        return EXIT_BAWN;
    }
    run(input, output);
}
