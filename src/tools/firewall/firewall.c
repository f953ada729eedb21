#include "tools/firewall/firewall.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/net/listen.h"
#include "lib/net/netlink.h"
#include "lib/net/standin.h"
#include "lib/protocol/msg.h"
#include "tools/firewall/caution.h"
#include "tools/firewall/daemon.h"
#include "tools/firewall/drops.h"
#include "tools/firewall/identity.h"
#include "tools/firewall/rules.h"
#include "tools/firewall/state.h"
#include "tools/firewall/status.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <signal.h>
#include <sys/stat.h>

enum {
    MOST_FILE_BYTES = 64 << 20,
    LOOPBACK_INDEX = 1,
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

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool differs_from_init(void)
{
    struct stat own;
    struct stat init;
    return stat("/proc/self/ns/net", &own) == 0 && stat("/proc/1/ns/net", &init) == 0 &&
           own.st_ino != init.st_ino;
}

static const char *sign_of_machine(void)
{
    if (!exists("/proc/sys/net/core"))
        return "without /proc/sys/net, this network cannot be told from the machine's own";
    /* Only the kernel's first namespace has this setting. A container on the host's network sees it
     * too, which no file such as /.dockerenv would reveal. */
    if (exists("/proc/sys/net/core/netdev_max_backlog"))
        return "this is the machine's own network, not a container's";
    if (exists("/run/systemd/system") && !differs_from_init())
        return "this is the network of a whole system, which systemd runs";
    return NULL;
}

/* Fails if this namespace is, or may be, the one that a machine's own services use. */
static int check_container(struct error *err)
{
    const char *sign = sign_of_machine();
    if (!sign)
        return 0;
    error_set(err, 0, "%s, so nothing was changed", sign);
    return fail_with_fix(err, "run it in a container with a network of its own, or use `bawn run`; "
                              "--force cuts off every program here, and ssh sessions too");
}

int firewall_close(struct firewall *firewall, bool force, struct error *err)
{
    if (prepare_process(err) < 0 || (!force && check_container(err) < 0))
        return -1;
    /* The lock keeps this from undoing another start, but its failure is no reason to stay open. */
    struct error unlocked;
    bool locked = state_enter(&unlocked) == 0;
    if (rules_load(NULL, err) < 0)
        return -1;
    firewall->closed = true;
    if (!locked) {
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
    const char *first = servers.count > 0 ? servers.items[0] : "";
    if ((starts_with(first, "127.") && !streq(first, DOCKER_RESOLVER)) || streq(first, "::1"))
        strv_printf(warnings,
                    "the name server %s runs inside the firewall, where it cannot "
                    "forward queries; name an outside one in /etc/resolv.conf",
                    first);
    return 0;
}

/* The label keeps a removal from taking an address that someone else added. */
static int change_address(uint16_t type, uint16_t flags)
{
    struct host own;
    standin_own(HOST_IPV4, &own);
    struct ifaddrmsg address = {
        .ifa_family = AF_INET, .ifa_prefixlen = STANDIN_IPV4_BITS, .ifa_index = LOOPBACK_INDEX};
    autobuf struct buf request = {0};
    size_t start = netlink_begin(&request, type, flags, &address, sizeof address);
    netlink_put(&request, IFA_LOCAL, own.address, 4);
    netlink_put_text(&request, IFA_LABEL, "lo:bawn");
    netlink_end(&request, start);
    autoclose int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    return kernel < 0 ? -1 : netlink_run(kernel, &request);
}

/* connect() needs a route to a stand-in address before any rule sees the packet. Where there is
 * none, as without IPv4, this puts their range on the loopback device. */
static int add_route(struct error *err)
{
    struct host own;
    struct sockaddr_storage address;
    standin_own(HOST_IPV4, &own);
    socklen_t len = host_to_sockaddr(&own, 1, &address);
    /* Connecting a datagram socket looks for a route and sends nothing. */
    autoclose int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(probe, (struct sockaddr *)&address, len) == 0 ||
        change_address(RTM_NEWADDR, NLM_F_CREATE) == 0)
        return 0;
    return fail_errno(err, "cannot add a route to the stand-in addresses");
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
    if (status_check_confined(err) < 0 || status_check_gateway(plan->id, err) < 0)
        return fail_within(err, "the self-check failed");
    if (state_publish(err) < 0)
        return -1;
    return msg_send(starter, MSG_DETACH, NULL, 0) < 0 ? fail_errno(err, "the gateway ended") : 0;
}

int firewall_open(struct firewall *firewall, const struct policy *policy, const char *id,
                  struct strv *warnings, struct error *err)
{
    __attribute__((cleanup(free_plan))) struct firewall_plan plan = {
        policy, .resolvers = {-1, -1}, .listeners = {-1, -1}, .drops = -1};
    caution_policy(policy, warnings);
    if (identity_choose(id, firewall->ending, &plan.id, err) < 0 ||
        find_targets(&plan, warnings, err) < 0 || add_route(err) < 0 ||
        open_sockets(&plan, err) < 0)
        return -1;
    if (start(&plan, err) == 0)
        return 0;
    struct error ignored;
    firewall->closed = rules_load(NULL, &ignored) == 0 && status_check_closed(&ignored) == 0;
    return -1;
}

int firewall_remove(struct error *err)
{
    if (prepare_process(err) < 0)
        return -1;
    /* A start that failed for want of the directory has left rules, too. */
    struct error ignored;
    if ((state_enter(&ignored) == 0 && state_stop_daemon(err) < 0) || rules_remove(err) < 0)
        return -1;
    (void)change_address(RTM_DELADDR, 0);
    return 0;
}
