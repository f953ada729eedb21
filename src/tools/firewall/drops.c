#include "tools/firewall/drops.h"

#include "lib/base/mem.h"
#include "lib/net/netlink.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

int drops_open(void)
{
    struct nfgenmsg head = {.res_id = htons(DROPS_GROUP)};
    struct nfulnl_msg_config_cmd command = {NFULNL_CFG_CMD_BIND};
    autobuf struct buf request = {0};
    size_t start =
        netlink_begin(&request, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, &head, sizeof head);
    netlink_put(&request, NFULA_CFG_CMD, &command, sizeof command);
    netlink_end(&request, start);
    autoclose int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    return kernel >= 0 && netlink_run(kernel, &request) == 0 ? steal_fd(&kernel) : -1;
}

static bool take_struct(struct cursor *cursor, void *value, size_t size)
{
    struct cursor bytes;
    if (!cursor_take(cursor, size, &bytes))
        return false;
    memcpy(value, bytes.at, size);
    return true;
}

/* The body after a header whose length field counts both. The last one may lack its padding. */
static bool take_body(struct cursor *cursor, size_t whole, size_t header, struct cursor *body)
{
    if (whole < header || !cursor_take(cursor, whole - header, body))
        return false;
    size_t padding = (NLMSG_ALIGNTO - whole % NLMSG_ALIGNTO) % NLMSG_ALIGNTO;
    return cursor_take(cursor, padding < cursor->left ? padding : cursor->left, NULL);
}

static bool parse_packet(struct cursor packet, struct drop *drop)
{
    struct iphdr four;
    struct ip6_hdr six;
    struct cursor rest = packet;
    if (!take_struct(&rest, &four, sizeof four))
        return false;
    if (four.version == IPVERSION && cursor_take(&packet, (size_t)four.ihl * 4, NULL)) {
        host_from_bytes((const uint8_t *)&four.daddr, sizeof four.daddr, &drop->address);
        drop->protocol = four.protocol;
    } else if (take_struct(&packet, &six, sizeof six)) {
        host_from_bytes(six.ip6_dst.s6_addr, sizeof six.ip6_dst, &drop->address);
        drop->protocol = six.ip6_nxt;
    } else {
        return false;
    }
    uint32_t ports = 0;
    bool has_ports = drop->protocol == IPPROTO_TCP || drop->protocol == IPPROTO_UDP;
    drop->port = has_ports && cursor_number(&packet, 4, &ports) ? (uint16_t)ports : 0;
    return true;
}

bool drops_next(struct cursor *datagram, struct drop *drop)
{
    struct nlmsghdr header;
    struct cursor message;
    while (take_struct(datagram, &header, sizeof header) &&
           take_body(datagram, header.nlmsg_len, sizeof header, &message)) {
        if (header.nlmsg_type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET) ||
            !cursor_take(&message, sizeof(struct nfgenmsg), NULL))
            continue;
        struct nlattr attribute;
        struct cursor value;
        while (take_struct(&message, &attribute, sizeof attribute) &&
               take_body(&message, attribute.nla_len, sizeof attribute, &value)) {
            if (attribute.nla_type == NFULA_PAYLOAD && parse_packet(value, drop))
                return true;
        }
    }
    return false;
}
