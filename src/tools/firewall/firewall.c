#include "tools/firewall/firewall.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/net/listen.h"
#include "tools/firewall/caution.h"
#include "tools/firewall/daemon.h"
#include "tools/firewall/drops.h"
#include "tools/firewall/identity.h"
#include "tools/firewall/place.h"
#include "tools/firewall/probe.h"
#include "tools/firewall/rules.h"
#include "tools/firewall/state.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

enum {
    MOST_FILE_BYTES = 64 << 20,
};

static int prepare_process(struct error *err)
{
    if (geteuid() != 0) {
        error_set(err, 0, "only root can change the firewall");
        return fail_with_fix(err, "run it from the container's entrypoint, or with sudo");
    }
    /* Every user reads the log and the certificates, and nft's status must not be lost. */
    (void)umask(S_IWGRP | S_IWOTH);
    (void)signal(SIGCHLD, SIG_DFL);
    return 0;
}

int firewall_close(struct firewall *firewall, bool force, struct error *err)
{
    if (prepare_process(err) < 0 || (!force && place_check_container(err) < 0))
        return -1;
    /* The lock keeps this from undoing another start, but its failure is no reason to stay open. */
    struct error unlocked;
    firewall->lock = state_enter(&unlocked);
    if (rules_load(NULL, err) < 0)
        return -1;
    firewall->closed = true;
    if (firewall->lock < 0) {
        *err = unlocked;
        return -1;
    }
    firewall->ending = state_stop_daemon(err);
    return firewall->ending < 0 ? -1 : 0;
}

static void free_plan(struct firewall_plan *plan)
{
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        close_fd(&plan->resolvers[i]);
        close_fd(&plan->listeners[i]);
    }
    close_fd(&plan->drops);
    targets_free(&plan->targets);
}

static int read_system_file(const char *path, struct buf *text, struct error *err)
{
    return read_file(AT_FDCWD, path, MOST_FILE_BYTES, text, err) < 0 && err->code != ENOENT ? -1
                                                                                            : 0;
}

static int find_targets(struct firewall_plan *plan, struct strv *warnings, struct error *err)
{
    autobuf struct buf hosts = {0};
    autobuf struct buf resolver = {0};
    if (read_system_file("/etc/hosts", &hosts, err) < 0 ||
        read_system_file("/etc/resolv.conf", &resolver, err) < 0)
        return -1;
    targets_add_rules(&plan->targets, plan->policy);
    targets_add_hosts(&plan->targets, plan->policy, cursor_over(hosts.data, hosts.len));
    autostrv struct strv servers = {0};
    targets_name_servers(cursor_over(resolver.data, resolver.len), &servers);
    plan->behind_docker = strv_contains(&servers, DOCKER_RESOLVER);
    caution_name_servers(&servers, warnings);
    return 0;
}

/* On ports that the kernel chooses, so that nobody can have taken them first. */
static int open_sockets(struct firewall_plan *plan, struct error *err)
{
    static const char *const loopbacks[] = {"127.0.0.1", "::1"};
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        plan->resolvers[i] = listen_inet(SOCK_DGRAM, loopbacks[i], 0);
        if (plan->resolvers[i] < 0 && i == FAMILY_IPV6 &&
            (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
            break;
        if (plan->resolvers[i] >= 0)
            plan->listeners[i] = listen_inet(SOCK_STREAM, loopbacks[i], 0);
        if (plan->listeners[i] < 0)
            return fail_errno(err, "cannot listen on %s", loopbacks[i]);
    }
    plan->drops = drops_open();
    return 0;
}

static int start(const struct firewall_plan *plan, struct error *err)
{
    if (rules_load(plan, err) < 0)
        return -1;
    autoclose int starter = daemon_start(plan, err);
    if (starter < 0)
        return -1;
    if (probe_confined(err) < 0 || probe_gateway(plan->id, err) < 0)
        return fail_within(err, "the self-check failed");
    return state_publish(err) < 0 ? -1 : daemon_release(starter, err);
}

int firewall_open(struct firewall *firewall, const struct policy *policy, const char *id,
                  struct strv *warnings, struct error *err)
{
    __attribute__((cleanup(free_plan))) struct firewall_plan plan = {
        policy, .resolvers = {-1, -1}, .listeners = {-1, -1}, .drops = -1};
    caution_policy(policy, warnings);
    if (identity_choose(id, firewall->ending, &plan.id, err) < 0 ||
        find_targets(&plan, warnings, err) < 0 || place_add_route(err) < 0 ||
        open_sockets(&plan, err) < 0)
        return -1;
    if (start(&plan, err) == 0)
        return 0;
    struct error ignored;
    firewall->closed = rules_load(NULL, &ignored) == 0 && probe_closed(&ignored) == 0;
    return -1;
}

void firewall_free(struct firewall *firewall)
{
    close_fd(&firewall->lock);
}

int firewall_remove(struct error *err)
{
    if (prepare_process(err) < 0)
        return -1;
    /* A start that failed for want of the directory has left rules, too. */
    struct error ignored;
    autoclose int lock = state_enter(&ignored);
    if ((lock >= 0 && state_stop_daemon(err) < 0) || rules_remove(err) < 0)
        return -1;
    place_remove_route();
    return 0;
}
