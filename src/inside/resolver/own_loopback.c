#include "inside/resolver/own_loopback.h"

#include "inside/resolver/capture.h"
#include "lib/base/mem.h"
#include "lib/net/listen.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/random.h>

enum {
    /* The last four bits of the run's addresses. */
    FOR_IPV4 = 1,
    FOR_IPV6, /* so that a server can bind one port in each family */
    FIRST_FOR_PROBES,
    /* Ports that take a capability are bound this much higher. */
    LOW_PORTS = 1024,
    LOW_PORT_SHIFT = 14000,
    MOST_SECOND_BYTE = 253, /* above it are the routes of capture.c */
};

struct own_loopback *own_loopback_new(void)
{
    struct own_loopback *loopback = xmalloc(sizeof *loopback);
    *loopback = (struct own_loopback){.connecting = PTHREAD_RWLOCK_INITIALIZER,
                                      .clients = xcalloc(UINT16_MAX + 1, sizeof(uint32_t))};
    if (getrandom(&loopback->id, sizeof loopback->id, 0) < 0)
        _exit(EXIT_BAWN);
    return loopback;
}

/* An IPv6 socket gets the mapped form. */
static socklen_t make_address(const struct own_loopback *loopback, unsigned which, uint16_t port,
                              int family, struct sockaddr_storage *out)
{
    uint64_t id = loopback->id;
    const uint8_t bytes[] = {IN_LOOPBACKNET, (uint8_t)(1 + id % MOST_SECOND_BYTE),
                             (uint8_t)(id >> 32), (uint8_t)((id >> 40 & 0xf0) | which)};
    struct host host = {.kind = family == AF_INET6 ? HOST_IPV6 : HOST_IPV4};
    host.address[10] = host.address[11] = 0xff;
    memcpy(host.address + (family == AF_INET6 ? 12 : 0), bytes, sizeof bytes);
    return host_to_sockaddr(&host, port && port < LOW_PORTS ? port + LOW_PORT_SHIFT : port, out);
}

int own_loopback_bind(const struct own_loopback *loopback, int socket,
                      const struct sockaddr *address)
{
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr(address, &host, &port);
    if (!capture_is_inside(address))
        return -EADDRNOTAVAIL;
    int only_six = 0;
    if (address->sa_family == AF_INET6) {
        (void)getsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &only_six, &(socklen_t){sizeof(int)});
        (void)setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    struct sockaddr_storage real;
    socklen_t len =
        make_address(loopback, only_six || streq(host.text, "::1") ? FOR_IPV6 : FOR_IPV4, port,
                     address->sa_family, &real);
    if (bind(socket, (struct sockaddr *)&real, len) == 0)
        return port ? port : listen_port(socket);
    int cause = errno;
    (void)setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &only_six, sizeof(int));
    return -cause;
}

/* Fails if something listens there, or on every address. */
static int occupy(const struct own_loopback *loopback, unsigned which, uint16_t port, bool listens)
{
    struct sockaddr_storage address;
    socklen_t len = make_address(loopback, which, port, AF_INET, &address);
    autoclose int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, len) < 0 || (listens && listen(fd, 0) < 0))
        return -1;
    return steal_fd(&fd);
}

int own_loopback_aim(const struct own_loopback *loopback, struct sockaddr_storage *address,
                     socklen_t *len)
{
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr((struct sockaddr *)address, &host, &port);
    /* Other threads may be connecting to the same port. */
    autoclose int hold = -1;
    for (unsigned which = FIRST_FOR_PROBES; port && hold < 0 && which <= 0xf; which++)
        hold = occupy(loopback, which, port, true);
    autoclose int no_six = host.kind == HOST_IPV6 ? occupy(loopback, FOR_IPV6, port, false) : -1;
    *len = make_address(loopback, host.kind == HOST_IPV6 && no_six < 0 ? FOR_IPV6 : FOR_IPV4, port,
                        address->ss_family, address);
    return steal_fd(&hold);
}

/* Of either end. Returns 0 for anything but IPv4. */
static uint32_t read_end(int socket, bool of_peer, uint16_t *port)
{
    struct sockaddr_storage address = {0};
    socklen_t len = sizeof address;
    struct host host = {0};
    uint32_t number = 0;
    if ((of_peer ? getpeername : getsockname)(socket, (struct sockaddr *)&address, &len) == 0)
        host_from_sockaddr((struct sockaddr *)&address, &host, port);
    if (host.kind == HOST_IPV4)
        memcpy(&number, host.address, sizeof number);
    return number;
}

void own_loopback_begin_connecting(struct own_loopback *loopback)
{
    (void)pthread_rwlock_rdlock(&loopback->connecting);
}

void own_loopback_end_connecting(struct own_loopback *loopback, int socket)
{
    uint16_t port = 0;
    uint32_t address = read_end(socket, false, &port);
    loopback->clients[port] = address;
    (void)pthread_rwlock_unlock(&loopback->connecting);
}

bool own_loopback_expects(struct own_loopback *loopback, int accepted)
{
    uint16_t port = 0;
    uint32_t address = read_end(accepted, true, &port);
    if (address && loopback->clients[port] != address) {
        (void)pthread_rwlock_wrlock(&loopback->connecting);
        (void)pthread_rwlock_unlock(&loopback->connecting);
    }
    return address && atomic_compare_exchange_strong(&loopback->clients[port], &address, 0);
}
