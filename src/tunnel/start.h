/* The payload of FRAME_START: everything that the guest needs to run the command. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "policy/policy.h"
#include "sandbox/job.h"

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

/* Plain data: both ends are of one build. */
struct start_head {
    struct guest_kind kind;
    struct job_setting setting;
    bool watch_reads;
    bool proxy_ports;
    bool errors_with_output; /* they share lane 1, which keeps their order */
};

struct start {
    struct start_head head;
    struct policy policy;
    struct strv argv;
    struct strv environment;
};

/* Adds the policy as a guest may know it, as JSON: without what only the host acts on. */
void start_write_policy(struct buf *out, const struct policy *policy);
void start_write(struct buf *out, const struct start_head *head, const struct policy *policy,
                 char *const *argv, char *const *environment);
/* Fills a zeroed struct. */
MUST_USE int start_read(struct cursor payload, struct start *start, struct error *err);
