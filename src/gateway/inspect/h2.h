/* HTTP/2 on either side of an exchange, over nghttp2. A stream's window opens only as its bytes
 * move on, so a slow reader holds back its own stream and no other. */
#pragma once

#include "gateway/inspect/inspect_link.h"

extern const struct downstream_ops h2_downstream_ops;
extern const struct back_ops h2_upstream_ops;

enum h2_preface {
    H2_PREFACE_NO,
    H2_PREFACE_MAYBE,
    H2_PREFACE_YES,
};

/* Whether a client's first bytes are those of HTTP/2. */
enum h2_preface h2_find_preface(struct cursor bytes);
/* Whether a server's first bytes start with the head of a SETTINGS frame. */
bool h2_is_server_preface(struct cursor bytes);
