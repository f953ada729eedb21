/* What init tells the gateway about a connection that it hands over (MSG_STREAM). The gateway
 * trusts none of it and asks the policy again. */
#pragma once

#include "policy/host.h"

enum stream_kind {
    STREAM_HOST,      /* to `host`, a name or an address, on `port` */
    STREAM_HOST_PORT, /* to `port` of the host's loopback */
    STREAM_ABSTRACT,  /* to the host's abstract Unix socket; host.text is @NAME */
};

struct stream_request {
    enum stream_kind kind;
    uint16_t port;
    struct host host;
};

/* bawn-gateway starts with the launcher's environment and these descriptors. Its first message is
 * MSG_POLICY; it answers with any MSG_PROVIDE_*, then MSG_READY, or with MSG_FAIL. It exits when
 * the control socket closes. */
enum {
    GATEWAY_CONTROL_FD = 3,
    GATEWAY_STREAMS_FD = 4,
};
