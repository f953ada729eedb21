/* bawn-gateway: the only way out of a sandbox. The launcher starts it; see lib/protocol/stream.h.
 */
#include "gateway/core/confine.h"
#include "gateway/core/control.h"
#include "gateway/core/limit.h"
#include "gateway/core/outbox.h"
#include "gateway/core/resolver.h"
#include "gateway/core/streams.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/inspect.h"
#include "gateway/secrets/ca.h"
#include "gateway/secrets/secrets.h"
#include "lib/protocol/stream.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    /* For pipes, lookups, racing addresses and clients that are being refused. */
    SPARE_DESCRIPTORS = 256,
};

/* Raises the limit on descriptors, and returns how many connections it has room for. */
static size_t make_room(void)
{
    struct rlimit files = {0};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    rlim_t spare = files.rlim_cur / 2 < SPARE_DESCRIPTORS ? files.rlim_cur / 2 : SPARE_DESCRIPTORS;
    rlim_t room = (files.rlim_cur - spare) / 2;
    return room < MOST_CONNECTIONS ? room : MOST_CONNECTIONS;
}

static int open_loop(struct gateway *gateway, struct error *err)
{
    struct event_config *config = event_config_new();
    if (config && event_config_require_features(config, EV_FEATURE_ET) == 0 &&
        event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NOLOCK) == 0)
        gateway->base = event_base_new_with_config(config);
    if (config)
        event_config_free(config);
    return gateway->base ? 0 : fail(err, "cannot make the gateway's event loop");
}

static int start(struct gateway *gateway, struct error *err)
{
    /* The fetcher's commands must not inherit these. */
    if (fcntl(GATEWAY_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(GATEWAY_STREAMS_FD, F_SETFD, FD_CLOEXEC) < 0)
        return fail(err, "this program is a part of bawn, which starts it");
    /* It may wait a minute for a secret's source before it looks at the control socket again. */
    struct pollfd control = {.fd = GATEWAY_CONTROL_FD, .events = POLLRDHUP};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&control, 1, 0) != 0)
        return fail(err, "the launcher is gone");
    if (control_begin(gateway, err) < 0)
        return -1;
    gateway->most_connections = make_room();
    if (open_loop(gateway, err) < 0 || resolver_open(gateway, err) < 0)
        return -1;
    autostrv struct strv readable = {0};
    tls_root_paths(gateway->tls, &readable);
    return confine(&readable, err);
}

int main(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
#ifdef M_ARENA_MAX
    /* Each of the resolver's threads would otherwise leave a heap of its own behind. */
    (void)mallopt(M_ARENA_MAX, 1);
    /* A download frees and takes its buffers all the time, and would fault them in each time. */
    (void)mallopt(M_TRIM_THRESHOLD, 1 << 20);
    (void)mallopt(M_MMAP_THRESHOLD, 1 << 19);
#endif
    struct gateway gateway = {0};
    struct error err = {0};
    int status = EXIT_BAWN;
    if (start(&gateway, &err) == 0) {
        control_serve(&gateway);
        streams_serve(&gateway);
        status = event_base_dispatch(gateway.base) < 0 ? EXIT_BAWN : EXIT_SUCCESS;
        inspect_end_all(&gateway);
        tls_wipe_keys(gateway.tls);
        outbox_close(&gateway);
    } else if (msg_send(GATEWAY_CONTROL_FD, MSG_FAIL, &err, sizeof err) < 0 && errno != EPIPE) {
        (void)fprintf(stderr, "bawn-gateway: %s\n", err.text);
    }
    ca_free(gateway.ca);
    secrets_free(gateway.secrets);
    /* Not exit(): a resolver thread may still be inside the C library. */
    _exit(status);
}
