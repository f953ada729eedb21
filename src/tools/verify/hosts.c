/* The only part of verify that leaves the machine: the hosts that the user names. */
#include "lib/base/mem.h"
#include "tools/verify/verify.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

enum {
    HTTPS_PORT = 443,
    CONNECT_MS = 5000,
    LINGER_MS = 300,
    LINGER_INSIDE_MS = 2000, /* bawn first waits for a request to answer */
    MOST_ADDRESSES = 4,
};

/* Returns 0, or why the address is out of reach. */
static int try_address(const struct addrinfo *address)
{
    autoclose int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return errno;
    if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, CONNECT_MS) <= 0)
        return ETIMEDOUT;
    /* A transparent proxy accepts every connection, and then closes those that it refuses. */
    (void)poll(&(struct pollfd){fd, POLLIN, 0}, 1,
               getenv("BAWN_SANDBOX") ? LINGER_INSIDE_MS : LINGER_MS);
    char byte = 0;
    ssize_t got = recv(fd, &byte, 1, 0);
    if (got == 0)
        return ECONNRESET;
    return got > 0 || errno == EAGAIN ? 0 : errno;
}

/* NULL if the host was reached. */
static const char *why_blocked(const struct host *host, uint16_t port)
{
    autofree char *service = xasprintf("%u", port);
    struct addrinfo *addresses = NULL;
    if (getaddrinfo(host->text, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &addresses) != 0)
        return "the name does not resolve";
    int code = EHOSTUNREACH;
    size_t tried = 0;
    for (const struct addrinfo *at = addresses; at && code != 0 && tried++ < MOST_ADDRESSES;
         at = at->ai_next)
        code = try_address(at);
    freeaddrinfo(addresses);
    return code != 0 ? strerror(code) : NULL;
}

static int parse(const char *name, struct host *host, uint16_t *port, struct error *err)
{
    if (host_parse_with_port(name, strlen(name), host, port, err) < 0)
        return -1;
    *port = *port ? *port : HTTPS_PORT;
    return 0;
}

static int check_names(const struct strv *names, struct error *err)
{
    for_each_string (name, names) {
        if (parse(*name, &(struct host){0}, &(uint16_t){0}, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns how many were blocked. `fix` is for a problem. */
static size_t try_hosts(const struct strv *names, enum status if_allowed, enum status if_blocked,
                        const char *fix, struct findings *found)
{
    size_t blocked = 0;
    for_each_string (name, names) {
        struct host host;
        uint16_t port = 0;
        (void)parse(*name, &host, &port, &(struct error){0});
        autofree char *shown = host_format(&host, port);
        const char *why = why_blocked(&host, port);
        enum status status = why ? if_blocked : if_allowed;
        findings_add(found, why ? "host.blocked" : "host.allowed", status,
                     status == STATUS_PROBLEM ? fix : NULL, "%s is %s%s", shown,
                     why ? "blocked: " : "allowed", why ? why : "");
        blocked += why != NULL;
    }
    return blocked;
}

int verify_hosts(const struct named_hosts *hosts, bool *filtered, struct findings *found,
                 struct error *err)
{
    if (check_names(hosts->reported, err) < 0 || check_names(hosts->allowed, err) < 0 ||
        check_names(hosts->blocked, err) < 0)
        return -1;
    try_hosts(hosts->reported, STATUS_NOTE, STATUS_NOTE, NULL, found);
    try_hosts(hosts->allowed, STATUS_OK, STATUS_PROBLEM, "allow it in the firewall or the proxy",
              found);
    size_t blocked = try_hosts(hosts->blocked, STATUS_PROBLEM, STATUS_OK,
                               "close the network, as `bawn firewall` does", found);
    *filtered = blocked > 0 && blocked == hosts->blocked->count;
    return 0;
}

int verify_profile_hosts(const struct policy *policy, struct strv *hosts, struct error *err)
{
    bool any = false;
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        if (rule->origin.layer != LAYER_PROFILE || !host_pattern_is_single(rule->host))
            continue;
        any = true;
        if (!strv_contains(hosts, rule->text))
            strv_add(hosts, rule->text);
    }
    if (any)
        return 0;
    error_set(err, 0, "--online contacts a profile's hosts, and no profile names one");
    return fail_with_fix(err, "add one, as in --profile claude, or name the hosts");
}
