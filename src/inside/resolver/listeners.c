#include "inside/resolver/listeners.h"

#include "lib/base/thread.h"
#include "lib/confine/privilege.h"

#include <unistd.h>

struct network *listeners_open(const struct start *start, bool ipv6, struct error *err)
{
    const struct start_head *head = &start->head;
    struct network *network =
        network_new(&start->policy, head->descriptors.events, head->descriptors.streams, ipv6);
    const struct stream_request proxy = {.kind = STREAM_PROXY};
    uint16_t port = head->redirected ? REDIRECT_PORT : 0;
    if (start->plan.scratch)
        network_share(network);
    if (!start->policy.as_srt && (policy_is_guarded(&start->policy) || head->redirected))
        capture_explain_refusals(network_capture(network));
    if (network_add_listed(network, &start->policy, err) < 0 ||
        (!start->plan.scratch &&
         network_add_resolver(network, RESOLVER_ADDRESS, DNS_PORT, err) < 0) ||
        network_add_steered(network, &port, err) < 0 ||
        (head->proxy_ports && (network_add_relay(network, PROXY_HTTP_PORT, &proxy, err) < 0 ||
                               network_add_relay(network, PROXY_SOCKS_PORT, &proxy, err) < 0)))
        return NULL;
    for (size_t i = 0; i < start->published_count; i++) {
        const struct published *published = &start->published[i];
        if (network_add_published(network, published->listener, published->port, err) < 0)
            return NULL;
    }
    return network;
}

static void *serve(void *network)
{
    if (privilege_drop_held(&(struct error){0}) < 0)
        _exit(EXIT_BAWN);
    network_serve(network);
    return NULL;
}

int listeners_serve(struct network *network, struct error *err)
{
    pthread_t thread;
    if (thread_start_small(&thread, serve, network) < 0)
        return fail_errno(err, "cannot start the sandbox's network thread");
    return 0;
}
