#include "inside/guest/netstack.h"

#include "lib/base/mem.h"
#include "lib/net/netlink.h"
#include "lib/net/standin.h"
#include "lib/protocol/start.h"

#include <net/if.h>
#include <netinet/in.h>
#include <string.h>

#include <linux/netfilter/nf_nat.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/rtnetlink.h>

/* Loopback answers for the whole subnet of each of its addresses. */
static int make_everything_local(void)
{
    struct host own;
    standin_own(HOST_IPV4, &own);
    struct ifaddrmsg address = {.ifa_family = AF_INET, .ifa_index = if_nametoindex("lo")};
    autobuf struct buf request = {0};
    size_t start = netlink_begin(&request, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof address);
    netlink_put(&request, IFA_LOCAL, own.address, 4);
    netlink_end(&request, start);
    autoclose int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    return kernel < 0 ? -1 : netlink_run(kernel, &request);
}

/* Returns the rule's offset. */
static unsigned add_rule(struct buf *rules, const struct ipt_ip *match, const char *target,
                         const void *data, size_t len)
{
    static const char padding[sizeof(uint64_t)];
    size_t offset = rules->len;
    struct xt_entry_target head;
    memset(&head, 0, sizeof head);
    head.u.user.target_size = (uint16_t)XT_ALIGN(sizeof head + len);
    memcpy(head.u.user.name, target, strlen(target));
    struct ipt_entry entry = {.ip = *match,
                              .target_offset = sizeof entry,
                              .next_offset = (uint16_t)(sizeof entry + head.u.user.target_size)};
    buf_add(rules, &entry, sizeof entry);
    buf_add(rules, &head, sizeof head);
    buf_add(rules, data, len);
    buf_add(rules, padding, offset + entry.next_offset - rules->len);
    return (unsigned)offset;
}

static unsigned add_accept(struct buf *rules, const struct ipt_ip *match)
{
    return add_rule(rules, match, XT_STANDARD_TARGET, &(int){-NF_ACCEPT - 1}, sizeof(int));
}

static void add_redirect(struct buf *rules)
{
    struct ipt_ip outward = {.dst = {htonl(INADDR_LOOPBACK & IN_CLASSA_NET)},
                             .dmsk = {htonl(IN_CLASSA_NET)},
                             .proto = IPPROTO_TCP,
                             .invflags = IPT_INV_DSTIP};
    struct nf_nat_ipv4_multi_range_compat to = {.rangesize = 1,
                                                .range = {{.flags = NF_NAT_RANGE_PROTO_SPECIFIED,
                                                           .min.all = htons(REDIRECT_PORT),
                                                           .max.all = htons(REDIRECT_PORT)}}};
    (void)add_rule(rules, &outward, "REDIRECT", &to, sizeof to);
}

static int replace_nat_table(void)
{
    static const int hooks[] = {NF_INET_PRE_ROUTING, NF_INET_LOCAL_IN, NF_INET_LOCAL_OUT,
                                NF_INET_POST_ROUTING};
    static const struct ipt_ip any;
    static const char last[XT_FUNCTION_MAXNAMELEN] = XT_ERROR_TARGET;
    struct ipt_replace head = {.name = "nat", .num_entries = ARRAY_LEN(hooks) + 2};
    autobuf struct buf rules = {0};
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
        head.valid_hooks |= 1U << hooks[i];
        head.hook_entry[hooks[i]] = (unsigned)rules.len;
        if (hooks[i] == NF_INET_LOCAL_OUT)
            add_redirect(&rules);
        head.underflow[hooks[i]] = add_accept(&rules, &any);
    }
    (void)add_rule(&rules, &any, XT_ERROR_TARGET, last, sizeof last);
    head.size = (unsigned)rules.len;
    autobuf struct buf table = {0};
    buf_add(&table, &head, sizeof head);
    buf_add(&table, rules.data, rules.len);
    autoclose int raw = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);
    return raw < 0 ? -1
                   : setsockopt(raw, SOL_IP, IPT_SO_SET_REPLACE, table.data, (socklen_t)table.len);
}

int netstack_redirect(struct error *err)
{
    if (make_everything_local() < 0)
        return fail_errno(err, "cannot give gVisor's loopback device an address");
    if (replace_nat_table() == 0)
        return 0;
    error_set(err, errno, "cannot redirect connections in gVisor");
    return fail_with_fix(err, "in docker's daemon.json, give the runtime runsc the runtimeArgs "
                              "[\"--net-raw\"]");
}
