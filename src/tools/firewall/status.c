#include "tools/firewall/status.h"

#include "lib/base/mem.h"
#include "lib/net/listen.h"
#include "lib/net/standin.h"
#include "tools/firewall/plan.h"
#include "tools/firewall/state.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/fsuid.h>

/* An address of loopback on which no resolver is expected. */
#define NOWHERE "127.98.97.119"

enum {
    DNS_PORT = 53,
    DISCARD_PORT = 9,
    PATIENCE_MS = 10000,
    MOST_REPLY = 512,
};

static socklen_t make_address(const char *text, uint16_t port, struct sockaddr_storage *address)
{
    struct host host;
    struct error ignored;
    return host_parse(text, strlen(text), &host, &ignored) < 0
               ? 0
               : host_to_sockaddr(&host, port, address);
}

static bool becomes(int socket, short events)
{
    struct pollfd watched = {.fd = socket, .events = events};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, PATIENCE_MS)) > 0;
}

static bool resolver_answers(void)
{
    /* For the address of localhost, which needs no rule. The literal's NUL is not sent. */
    static const char query[] = "bw\1\0\0\1\0\0\0\0\0\0\11localhost\0\0\1\0\1";
    struct sockaddr_storage address;
    socklen_t len = make_address(NOWHERE, DNS_PORT, &address);
    autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    char reply[MOST_REPLY];
    return connect(fd, (struct sockaddr *)&address, len) == 0 &&
           send(fd, query, sizeof query - 1, 0) > 0 && becomes(fd, POLLIN) &&
           recv(fd, reply, sizeof reply, MSG_DONTWAIT) >= (ssize_t)sizeof query;
}

/* The daemon accepts a connection to the stand-in that is no name's, and resets it. */
static bool listener_answers(void)
{
    struct host own;
    struct sockaddr_storage address;
    standin_own(HOST_IPV4, &own);
    socklen_t len = make_address("127.0.0.1", 0, &address);
    autoclose int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0 ||
        bind(fd, (struct sockaddr *)&address, len) < 0)
        return false;
    len = host_to_sockaddr(&own, DISCARD_PORT, &address);
    int outcome = connect(fd, (struct sockaddr *)&address, len) < 0 ? errno : EINPROGRESS;
    socklen_t outcome_len = sizeof outcome;
    if (outcome == EINPROGRESS && becomes(fd, POLLIN))
        (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &outcome, &outcome_len);
    return outcome == ECONNRESET;
}

/* Sends a datagram to the socket's own port at that address. Returns 0 if it was sent, EPERM if a
 * rule dropped it, or another errno value if it never got as far as the rules. */
static int send_to(int socket, const char *text)
{
    struct sockaddr_storage address;
    socklen_t len = make_address(text, listen_port(socket), &address);
    return sendto(socket, "", 0, 0, (struct sockaddr *)&address, len) < 0 ? errno : 0;
}

/* IPv4's all-hosts group with no hops to live, or IPv6's interface-local one. */
static int send_through(const struct ifaddrs *interface)
{
    bool six = interface->ifa_addr->sa_family == AF_INET6;
    int index = (int)if_nametoindex(interface->ifa_name);
    struct ip_mreqn device = {.imr_ifindex = index};
    autoclose int fd = listen_inet(SOCK_DGRAM, six ? "::" : "0.0.0.0", 0);
    if (fd < 0 || index == 0)
        return ENODEV;
    if (six ? setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &index, sizeof index) < 0
            : setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &device, sizeof device) < 0 ||
                  setsockopt(fd, IPPROTO_IP, IP_MULTICAST_TTL, &(int){0}, sizeof(int)) < 0)
        return errno;
    return send_to(fd, six ? "ff01::1" : "224.0.0.1");
}

static bool leads_out(const struct ifaddrs *interface)
{
    const struct sockaddr *address = interface->ifa_addr;
    return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
           (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
}

static int check_interfaces(int wrong, const char *fault, struct error *err)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return fail_errno(err, "cannot list the network interfaces");
    int result = 0;
    for (const struct ifaddrs *each = interfaces; each && result == 0; each = each->ifa_next) {
        if (leads_out(each) && send_through(each) == wrong)
            result = fail(err, "%s through %s over IPv%d", fault, each->ifa_name,
                          each->ifa_addr->sa_family == AF_INET ? 4 : 6);
    }
    freeifaddrs(interfaces);
    return result;
}

int status_check_closed(struct error *err)
{
    autoclose int decoy = listen_inet(SOCK_DGRAM, DOCKER_RESOLVER, 0);
    if (send_to(decoy, DOCKER_RESOLVER) != EPERM)
        return fail(err, "the rules are not in force");
    return check_interfaces(0, "a packet gets out", err);
}

int status_check_confined(struct error *err)
{
    if (status_check_closed(err) < 0)
        return -1;
    if (!resolver_answers())
        return fail(err, "lookups do not reach the resolver");
    return listener_answers() ? 0 : fail(err, "connections do not reach the gateway");
}

/* A socket belongs to the filesystem IDs of its maker. */
int status_check_gateway(uid_t id, struct error *err)
{
    int group = setfsgid(id);
    int user = setfsuid(id);
    int result = check_interfaces(EPERM, "another rule keeps the gateway from sending", err);
    (void)setfsuid((uid_t)user);
    (void)setfsgid((gid_t)group);
    return result;
}

bool firewall_is_on(void)
{
    struct error ignored;
    return state_daemon() != 0 && status_check_confined(&ignored) == 0;
}
