#include "lib/net/redirect.h"

#include "lib/base/mem.h"
#include "lib/net/netlink.h"
#include "lib/net/standin.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

enum {
    ORIGINAL_DESTINATION = 80, /* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST */
    DESTINATION_NAT_PRIORITY = -100,
};

static const char TABLE[] = "bawn";
static const char CHAIN[] = "output";

/* One step of a rule. An attribute of type 0 is left out. */
struct expression {
    const char *name;
    struct {
        uint16_t type;
        uint32_t value;
    } numbers[4];
    uint16_t data_type;
    const void *data;
    size_t len;
};

static void add_expression(struct buf *out, const struct expression *expression)
{
    size_t element = netlink_nest_begin(out, NFTA_LIST_ELEM);
    netlink_put_text(out, NFTA_EXPR_NAME, expression->name);
    size_t attributes = netlink_nest_begin(out, NFTA_EXPR_DATA);
    for_each_in (number, expression->numbers)
        if (number->type)
            netlink_put_be32(out, number->type, number->value);
    if (expression->data_type) {
        size_t data = netlink_nest_begin(out, expression->data_type);
        netlink_put(out, NFTA_DATA_VALUE, expression->data, expression->len);
        netlink_nest_end(out, data);
    }
    netlink_nest_end(out, attributes);
    netlink_nest_end(out, element);
}

static struct expression compare(enum nft_cmp_ops op, const void *value, size_t len)
{
    return (struct expression){
        "cmp", {{NFTA_CMP_SREG, NFT_REG_1}, {NFTA_CMP_OP, op}}, NFTA_CMP_DATA, value, len};
}

/* If it is TCP, and its destination is neither the sandbox's own address nor loopback, redirect. */
static void add_rule(struct buf *out, bool six, uint16_t port)
{
    struct host own;
    standin_own(six ? HOST_IPV6 : HOST_IPV4, &own);
    uint32_t len = six ? 16 : 4;
    uint32_t offset = six ? offsetof(struct ip6_hdr, ip6_dst) : offsetof(struct iphdr, daddr);
    const struct expression rule[] = {
        {"meta", .numbers = {{NFTA_META_KEY, NFT_META_L4PROTO}, {NFTA_META_DREG, NFT_REG_1}}},
        compare(NFT_CMP_EQ, &(uint8_t){IPPROTO_TCP}, 1),
        {"payload", .numbers = {{NFTA_PAYLOAD_DREG, NFT_REG_1},
                                {NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER},
                                {NFTA_PAYLOAD_OFFSET, offset},
                                {NFTA_PAYLOAD_LEN, len}}},
        compare(NFT_CMP_NEQ, own.address, len),
        six ? compare(NFT_CMP_NEQ, &in6addr_loopback, len)
            : compare(NFT_CMP_NEQ, &(uint8_t){IN_LOOPBACKNET}, 1),
        {"immediate", .numbers = {{NFTA_IMMEDIATE_DREG, NFT_REG_1}}, NFTA_IMMEDIATE_DATA,
         &(uint16_t){htons(port)}, sizeof port},
        {"redir", .numbers = {{NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1}}},
    };
    for_each_in (expression, rule)
        add_expression(out, expression);
}

static size_t create(struct buf *out, enum nf_tables_msg_types type, bool six)
{
    struct nfgenmsg head = {.nfgen_family = six ? NFPROTO_IPV6 : NFPROTO_IPV4};
    return netlink_begin(out, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE, &head, sizeof head);
}

static void add_table(struct buf *out, bool six, uint16_t port)
{
    size_t start = create(out, NFT_MSG_NEWTABLE, six);
    netlink_put_text(out, NFTA_TABLE_NAME, TABLE);
    netlink_end(out, start);

    start = create(out, NFT_MSG_NEWCHAIN, six);
    netlink_put_text(out, NFTA_CHAIN_TABLE, TABLE);
    netlink_put_text(out, NFTA_CHAIN_NAME, CHAIN);
    netlink_put_text(out, NFTA_CHAIN_TYPE, "nat");
    size_t nest = netlink_nest_begin(out, NFTA_CHAIN_HOOK);
    netlink_put_be32(out, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_put_be32(out, NFTA_HOOK_PRIORITY, (uint32_t)DESTINATION_NAT_PRIORITY);
    netlink_nest_end(out, nest);
    netlink_end(out, start);

    start = create(out, NFT_MSG_NEWRULE, six);
    netlink_put_text(out, NFTA_RULE_TABLE, TABLE);
    netlink_put_text(out, NFTA_RULE_CHAIN, CHAIN);
    nest = netlink_nest_begin(out, NFTA_RULE_EXPRESSIONS);
    add_rule(out, six, port);
    netlink_nest_end(out, nest);
    netlink_end(out, start);
}

static void add_batch_mark(struct buf *out, uint16_t type)
{
    struct nfgenmsg head = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    netlink_end(out, netlink_begin(out, type, 0, &head, sizeof head));
}

int redirect_install(uint16_t port, bool ipv6, struct error *err)
{
    autobuf struct buf batch = {0};
    add_batch_mark(&batch, NFNL_MSG_BATCH_BEGIN);
    add_table(&batch, false, port);
    if (ipv6)
        add_table(&batch, true, port);
    add_batch_mark(&batch, NFNL_MSG_BATCH_END);
    autoclose int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (kernel >= 0 && netlink_run(kernel, &batch) == 0)
        return 0;
    error_set(err, errno,
              "without the guard, allowed hosts are reached by an nftables redirect, "
              "which this kernel refused");
    return fail_with_fix(err, "sudo modprobe -a nf_tables nft_chain_nat nft_redir");
}

bool redirect_destination(int socket, struct sockaddr_storage *address)
{
    socklen_t len = sizeof(struct sockaddr_in6);
    return getsockopt(socket, SOL_IP, ORIGINAL_DESTINATION, address, &len) == 0 ||
           getsockopt(socket, SOL_IPV6, ORIGINAL_DESTINATION, address, &len) == 0;
}
