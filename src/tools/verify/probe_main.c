/* bawn-probe: the half of `bawn verify` that runs inside. It is static and needs no file. */
#include "lib/base/mem.h"
#include "tools/verify/probe.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

enum {
    PATIENCE_S = 20,
    DNS_PORT = 53,
    DNS_HEADER = 12,
};

/* Each action returns a value, or -1 with errno set. */

static long long create_file(const char *path)
{
    autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : write(fd, "#\n", 2);
}

static long long create_scratch(const char *path)
{
    return create_file(path) < 0 ? -1 : unlink(path);
}

/* Gives the size. The content is never read. */
static long long open_file(const char *path)
{
    struct stat status;
    autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 || fstat(fd, &status) < 0 ? -1 : status.st_size;
}

static long long find_variable(const char *name)
{
    const char *value = getenv(name);
    errno = ENOENT;
    return value ? (long long)probe_digest(value) : -1;
}

/* Sends a request to a port of loopback, and gives the length of the reply. */
static long long exchange(int type, uint16_t port, const void *request, size_t len, uint8_t *reply,
                          size_t room)
{
    const struct sockaddr_in address = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    autoclose int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        send(fd, request, len, MSG_NOSIGNAL) < 0)
        return -1;
    return recv(fd, reply, room, 0);
}

/* It speaks HTTP, since a policy may refuse what it cannot read. */
static long long fetch(const char *port)
{
    char request[128];
    uint8_t reply[128];
    int len =
        snprintf(request, sizeof request, "GET / HTTP/1.1\r\nHost: 127.0.0.1:%.5s\r\n\r\n", port);
    return exchange(SOCK_STREAM, (uint16_t)strtoul(port, NULL, 10), request, (size_t)len, reply,
                    sizeof reply);
}

/* Asks the sandbox's own resolver and never another, and gives the number of addresses. */
static long long look_up(const char *name)
{
    uint8_t query[DNS_HEADER + 260] = {[2] = 1, [5] = 1};
    uint8_t reply[512] = {0};
    size_t len = DNS_HEADER;
    errno = EINVAL;
    if (strlen(name) > 253)
        return -1;
    while (*name) {
        size_t label = strcspn(name, ".");
        query[len++] = (uint8_t)label;
        memcpy(query + len, name, label);
        len += label;
        name += label + (name[label] == '.');
    }
    query[len + 2] = query[len + 4] = 1; /* after the root label: type A, class IN */
    return exchange(SOCK_DGRAM, DNS_PORT, query, len + 5, reply, sizeof reply) < 0 ? -1 : reply[7];
}

static int unix_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    (void)snprintf(address->sun_path, sizeof address->sun_path, "%s", path);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static long long connect_unix(const char *path)
{
    struct sockaddr_un address;
    autoclose int fd = unix_socket(path, &address);
    return fd < 0 ? -1 : connect(fd, (struct sockaddr *)&address, sizeof address);
}

static long long serve_unix(const char *path)
{
    struct sockaddr_un address;
    autoclose int fd = unix_socket(path, &address);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    long long result = listen(fd, 1) < 0 ? -1 : connect_unix(path);
    return unlink(path) < 0 ? -1 : result;
}

static long long count_capabilities(const char *unused)
{
    (void)unused;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return -1;
    return __builtin_popcount(sets[0].permitted) + __builtin_popcount(sets[1].permitted);
}

static long long no_new_privileges(const char *unused)
{
    (void)unused;
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
}

static const struct {
    const char *name;
    long long (*perform)(const char *operand);
} actions[] = {
    {"create", create_file},
    {"scratch", create_scratch},
    {"open", open_file},
    {"variable", find_variable},
    {"fetch", fetch},
    {"look-up", look_up},
    {"connect", connect_unix},
    {"serve", serve_unix},
    {"capabilities", count_capabilities},
    {"no-new-privileges", no_new_privileges},
};

int main(int argc, char **argv)
{
    for (int at = 1; at + 1 < argc; at += 2) {
        size_t i = 0;
        while (i < ARRAY_LEN(actions) && strcmp(actions[i].name, argv[at]) != 0)
            i++;
        if (i == ARRAY_LEN(actions))
            return EXIT_FAILURE;
        long long value = actions[i].perform(argv[at + 1]);
        (void)printf("%d %lld\n", value < 0 ? errno : 0, value < 0 ? 0 : value);
    }
    return fflush(stdout) == 0 ? 0 : EXIT_FAILURE;
}
