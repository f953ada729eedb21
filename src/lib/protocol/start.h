/* Everything that the first process of a sandbox needs to run the command. The guard reads it from
 * a file, and a guest gets it as FRAME_START. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/policy/policy.h"
#include "lib/protocol/job.h"
#include "lib/protocol/plan.h"

/* What this adds to the path of the guest's program names a library that it may preload. */
#define GUEST_STAT_LIBRARY "-stat.so"

enum guest_network {
    /* Loopback is up, there is no way out, and anyone may bind port 53. Needs the guard. */
    GUEST_NETWORK_GIVEN,
    /* gVisor's. The guest starts as root there, and redirects with iptables. */
    GUEST_NETWORK_NETSTACK,
};

/* What a boundary says about its guest. */
struct guest_kind {
    enum guest_network network;
    bool guarded;           /* it runs the guard */
    bool in_image;          /* its own variables are an image's, and lie beneath the command's */
    bool checks_limits;     /* it refuses to start unless its cgroup has the policy's limits */
    bool caches_writes;     /* its kernel does, so it syncs before it ends */
    bool lacks_key_signals; /* its terminals do */
    /* The command's user. A guest that is root and `shifts` takes these in a user namespace, as
     * its files come from a server to which that user is root. */
    bool shifts;
    uid_t uid;
    gid_t gid;
};

/* The numbers of the descriptors that the guard inherits. In a guest, 0 stands for none. */
struct start_descriptors {
    int orders;  /* from init, or the guest's relay */
    int events;  /* MSG_EVENT and MSG_FAIL to the launcher */
    int channel; /* between the job's monitor and the launcher */
    int streams; /* to the gateway */
    int interlock;
    /* The host's /proc/net/unix, tcp and tcp6. They only serve to explain why a socket of the host
     * is out of reach. */
    int host_sockets;
    int host_ports[2];
};

/* Plain data: both ends are of one build. */
struct start_head {
    struct guest_kind kind;
    struct job_setting setting;
    struct start_descriptors descriptors;
    int landlock_abi; /* the most that may be used, or 0 */
    bool watch_reads;
    bool proxy_ports;
    bool shares_processes;   /* as in the plan */
    bool redirected;         /* connections arrive at REDIRECT_PORT, with no guard to steer them */
    bool errors_with_output; /* they share lane 1, which keeps their order */
};

/* A listener on the host's loopback, for the same port inside. */
struct published {
    int listener;
    uint16_t port;
};

struct start {
    struct start_head head;
    struct published *published;
    size_t published_count;
    struct strv argv;
    struct strv environment; /* only for a guest; the guard gets it with MSG_START */
    struct plan plan;        /* empty, unless the guard keeps its mounts as a table */
    struct policy policy;
};

enum {
    /* Below the ephemeral range, and not a port that servers are known to want. */
    REDIRECT_PORT = 15001,
    /* Where sandbox-runtime's variables point. */
    PROXY_HTTP_PORT = 3128,
    PROXY_SOCKS_PORT = 1080,
};

#define RESOLVER_ADDRESS "127.0.0.1"

/* It takes `policy` in place of the start's own. */
void start_write(struct buf *out, const struct start *start, const struct policy *policy);
/* Fills a zeroed struct. */
MUST_USE int start_read(struct cursor payload, struct start *start, struct error *err);
