#include "tools/firewall/place.h"

#include "lib/base/mem.h"
#include "lib/net/netlink.h"
#include "lib/net/standin.h"

#include <linux/rtnetlink.h>
#include <sys/stat.h>

enum {
    LOOPBACK_INDEX = 1,
};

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

int place_check_container(struct error *err)
{
    const char *sign = sign_of_machine();
    if (!sign)
        return 0;
    error_set(err, 0, "%s, so nothing was changed", sign);
    return fail_with_fix(err, "run it in a container with a network of its own, or use `bawn run`; "
                              "--force cuts off every program here, and ssh sessions too");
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

int place_add_route(struct error *err)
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

void place_remove_route(void)
{
    (void)change_address(RTM_DELADDR, 0);
}
