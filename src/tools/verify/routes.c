#include "tools/verify/routes.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

enum {
    MOST_BATCHES = 4096,
};

static void take_route(struct nlmsghdr *message, struct strv *routes)
{
    struct rtmsg *route = NLMSG_DATA(message);
    if (route->rtm_type != RTN_UNICAST ||
        (route->rtm_family != AF_INET && route->rtm_family != AF_INET6))
        return;
    char destination[INET6_ADDRSTRLEN] = "";
    char device[IF_NAMESIZE] = "some devices";
    int left = (int)RTM_PAYLOAD(message);
    for (struct rtattr *at = RTM_RTA(route); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == RTA_DST)
            (void)inet_ntop(route->rtm_family, RTA_DATA(at), destination, sizeof destination);
        else if (at->rta_type == RTA_OIF)
            (void)if_indextoname(*(unsigned *)RTA_DATA(at), device);
    }
    if (streq(device, "lo"))
        return;
    if (route->rtm_dst_len == 0)
        strv_printf(routes, "every IPv%d address on %s", route->rtm_family == AF_INET ? 4 : 6,
                    device);
    else
        strv_printf(routes, "%s/%u on %s", destination, route->rtm_dst_len, device);
}

int routes_out(struct strv *routes, struct error *err)
{
    const struct {
        struct nlmsghdr head;
        struct rtmsg body;
    } request = {.head = {sizeof request, RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    autoclose int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || write(fd, &request, sizeof request) < 0)
        return fail_errno(err, "cannot ask for the routing table");
    struct nlmsghdr batch[2048];
    for (size_t i = 0; i < MOST_BATCHES; i++) {
        ssize_t left = recv(fd, batch, sizeof batch, 0);
        if (left <= 0)
            return fail_errno(err, "cannot read the routing table");
        for (struct nlmsghdr *at = batch; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
            if (at->nlmsg_type == NLMSG_DONE)
                return 0;
            if (at->nlmsg_type != RTM_NEWROUTE)
                return fail(err, "the kernel refuses to list the routing table");
            take_route(at, routes);
        }
    }
    return fail(err, "the routing table is too long to read");
}
