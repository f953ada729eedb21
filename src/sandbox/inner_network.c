#include "sandbox/inner_network.h"

#include "base/mem.h"
#include "base/thread.h"
#include "net/loopback.h"
#include "net/redirect.h"
#include "sandbox/namespaces.h"
#include "sandbox/privilege.h"
#include "sandbox/system_files.h"

#include <linux/sockios.h>
#include <sched.h>

enum {
    DNS_PORT = 53,
};

static int make_namespace(struct inner_network *network, bool routed, bool *ipv6)
{
    struct error *err = &network->failure;
    if (unshare(CLONE_NEWNET) < 0) {
        error_set(err, errno, "cannot create the sandbox's network namespace");
        return namespaces_explain(err);
    }
    /* Through a socket, because the other thread is replacing /proc. */
    autoclose int member = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    network->namespace_fd = member < 0 ? -1 : ioctl(member, SIOCGSKNS);
    if (network->namespace_fd < 0)
        return fail_errno(err, "cannot open the sandbox's network namespace");
    return loopback_configure(routed, ipv6, err);
}

static int add_listeners(struct network *served, const struct launch *launch, bool redirect,
                         bool ipv6, struct error *err)
{
    uint16_t port = launch->redirected_to;
    if (network_add_listed(served, err) < 0 ||
        network_add_resolver(served, RESOLVER_ADDRESS, DNS_PORT, err) < 0 ||
        network_add_steered(served, &port, err) < 0 ||
        (redirect && redirect_install(port, ipv6, err) < 0))
        return -1;
    const struct stream_request proxy = {.kind = STREAM_PROXY};
    if (launch->proxy_ports && (network_add_relay(served, PROXY_HTTP_PORT, &proxy, err) < 0 ||
                                network_add_relay(served, PROXY_SOCKS_PORT, &proxy, err) < 0))
        return -1;
    const int *listener = launch->published;
    for_each_rule (rule, launch->policy, KEY_PUBLISH) {
        if (network_add_published(served, *listener++, (uint16_t)rule->number, err) < 0)
            return -1;
    }
    return 0;
}

static bool may_connect(const struct policy *policy)
{
    static const enum key keys[] = {KEY_ALLOW_HOST, KEY_REQUEST_ALLOW_READ, KEY_REQUEST_ALLOW_WRITE,
                                    KEY_ASK};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (policy->lists[keys[i]].count > 0)
            return true;
    }
    return false;
}

static void *serve(void *argument)
{
    struct inner_network *network = argument;
    const struct launch *launch = network->launch;
    bool redirect =
        !launch_is_guarded(launch) && !launch->redirected_to && may_connect(launch->policy);
    bool ipv6 = false;
    struct network *served = NULL;
    if (!network->new_namespace || make_namespace(network, redirect, &ipv6) == 0) {
        served = network_new(launch->policy, launch->control, launch->streams, ipv6);
        /* From here on this thread reads what the command sends. */
        if (add_listeners(served, launch, redirect, ipv6, &network->failure) == 0 &&
            privilege_drop_held(&network->failure) == 0)
            network->served = served;
    }
    (void)sem_post(&network->settled);
    if (network->served)
        network_serve(served);
    return NULL;
}

int inner_network_begin(struct inner_network *network, const struct launch *launch,
                        bool new_namespace, struct error *err)
{
    *network = (struct inner_network){
        .launch = launch, .new_namespace = new_namespace, .namespace_fd = -1};
    pthread_t thread;
    (void)sem_init(&network->settled, 0, 0);
    if (thread_start_small(&thread, serve, network) < 0)
        return fail_errno(err, "cannot start the sandbox's network thread");
    return 0;
}

int inner_network_join(struct inner_network *network, struct error *err)
{
    (void)TEMP_FAILURE_RETRY(sem_wait(&network->settled));
    if (!network->served) {
        *err = network->failure;
        return -1;
    }
    if (network->new_namespace && setns(network->namespace_fd, CLONE_NEWNET) < 0)
        return fail_errno(err, "cannot enter the sandbox's network namespace");
    close_fd(&network->namespace_fd);
    return 0;
}
