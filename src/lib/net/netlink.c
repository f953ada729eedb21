#include "lib/net/netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

static void add_padded(struct buf *out, const void *bytes, size_t len)
{
    buf_add(out, bytes, len);
    buf_add(out, "\0\0\0", NLMSG_ALIGN(len) - len);
}

size_t netlink_begin(struct buf *out, uint16_t type, uint16_t flags, const void *head, size_t len)
{
    size_t start = out->len;
    struct nlmsghdr header = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    buf_add(out, &header, sizeof header);
    add_padded(out, head, len);
    return start;
}

void netlink_end(struct buf *out, size_t start)
{
    uint32_t len = (uint32_t)(out->len - start);
    memcpy(out->data + start, &len, sizeof len);
}

size_t netlink_nest_begin(struct buf *out, uint16_t type)
{
    size_t start = out->len;
    netlink_put(out, NLA_F_NESTED | type, NULL, 0);
    return start;
}

void netlink_nest_end(struct buf *out, size_t start)
{
    uint16_t len = (uint16_t)(out->len - start);
    memcpy(out->data + start, &len, sizeof len);
}

void netlink_put(struct buf *out, uint16_t type, const void *value, size_t len)
{
    struct nlattr header = {.nla_len = (uint16_t)(sizeof header + len), .nla_type = type};
    buf_add(out, &header, sizeof header);
    add_padded(out, value, len);
}

void netlink_put_text(struct buf *out, uint16_t type, const char *text)
{
    netlink_put(out, type, text, strlen(text) + 1);
}

void netlink_put_be32(struct buf *out, uint16_t type, uint32_t value)
{
    value = htonl(value);
    netlink_put(out, type, &value, sizeof value);
}

int netlink_run(int socket, const struct buf *requests)
{
    if (send(socket, requests->data, requests->len, 0) < 0)
        return -1;
    /* The kernel has acted by now, and without NLM_F_ACK it replies only to what failed. */
    int first = 0;
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;
    while (recv(socket, &reply, sizeof reply, MSG_DONTWAIT) == (ssize_t)sizeof reply) {
        if (first == 0 && reply.header.nlmsg_type == NLMSG_ERROR)
            first = -reply.result.error;
    }
    errno = first;
    return first == 0 ? 0 : -1;
}
