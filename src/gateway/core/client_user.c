#include "gateway/core/client_user.h"

#include "lib/policy/host.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

int client_user_open(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

/* Names the client's own socket, whose source is the accepted socket's peer. */
static int describe(int client, struct inet_diag_req_v2 *wanted)
{
    struct sockaddr_storage near = {0};
    struct sockaddr_storage far = {0};
    if (getsockname(client, (struct sockaddr *)&near, &(socklen_t){sizeof near}) < 0 ||
        getpeername(client, (struct sockaddr *)&far, &(socklen_t){sizeof far}) < 0)
        return -1;
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr((struct sockaddr *)&far, &host, &port);
    memcpy(wanted->id.idiag_src, host.address, sizeof host.address);
    wanted->id.idiag_sport = htons(port);
    host_from_sockaddr((struct sockaddr *)&near, &host, &port);
    memcpy(wanted->id.idiag_dst, host.address, sizeof host.address);
    wanted->id.idiag_dport = htons(port);
    wanted->sdiag_family = host.kind == HOST_IPV4 ? AF_INET : AF_INET6;
    wanted->sdiag_protocol = IPPROTO_TCP;
    wanted->id.idiag_cookie[0] = wanted->id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
    return 0;
}

int client_user_find(int kernel, int client, uid_t *user)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 wanted;
    } request = {.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}};
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg found;
            struct nlmsgerr failure;
        };
    } reply = {0};
    /* The kernel answers within send(), so the reply that is read belongs to this request. */
    if (describe(client, &request.wanted) < 0 || send(kernel, &request, sizeof request, 0) < 0 ||
        recv(kernel, &reply, sizeof reply, 0) < 0)
        return -1;
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        errno = -reply.failure.error;
        return -1;
    }
    /* A socket that was closed has no inode and shows as root's. One that is gone altogether makes
     * the kernel answer with a listener on its port. */
    if (reply.found.idiag_inode == 0 || reply.found.idiag_state == TCP_LISTEN) {
        errno = ENOENT;
        return -1;
    }
    *user = reply.found.idiag_uid;
    return 0;
}
