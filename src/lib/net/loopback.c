#include "lib/net/loopback.h"

#include "lib/base/mem.h"
#include "lib/net/netlink.h"
#include "lib/net/standin.h"

#include <linux/rtnetlink.h>
#include <net/if.h>

enum {
    LOOPBACK_INDEX = 1,
};

static void add_link_up(struct buf *out)
{
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    netlink_end(out, netlink_begin(out, RTM_NEWLINK, 0, &link, sizeof link));
}

static void add_family(struct buf *out, enum host_kind kind, bool routed)
{
    struct host own;
    standin_own(kind, &own);
    bool six = kind == HOST_IPV6;
    /* Only the IPv4 stand-ins get a route, so that getaddrinfo() sorts them first. */
    struct ifaddrmsg address = {.ifa_family = six ? AF_INET6 : AF_INET,
                                .ifa_prefixlen = six ? 128 : STANDIN_IPV4_BITS,
                                .ifa_flags = IFA_F_NODAD,
                                .ifa_index = LOOPBACK_INDEX};
    size_t start = netlink_begin(out, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof address);
    netlink_put(out, IFA_LOCAL, own.address, six ? 16 : 4);
    netlink_end(out, start);
    if (!routed)
        return;
    struct rtmsg route = {.rtm_family = address.ifa_family,
                          .rtm_table = RT_TABLE_MAIN,
                          .rtm_protocol = RTPROT_BOOT,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    start = netlink_begin(out, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof route);
    netlink_put(out, RTA_OIF, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
    netlink_end(out, start);
}

int loopback_configure(bool routed, bool *ipv6, struct error *err)
{
    autoclose int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    autobuf struct buf requests = {0};
    add_link_up(&requests);
    add_family(&requests, HOST_IPV4, routed);
    if (kernel < 0 || netlink_run(kernel, &requests) < 0)
        return fail_errno(err, "cannot set up the sandbox's loopback device");
    buf_truncate(&requests, 0);
    add_family(&requests, HOST_IPV6, routed);
    *ipv6 = netlink_run(kernel, &requests) == 0;
    return 0;
}
