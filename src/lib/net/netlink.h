/* Builds netlink requests in a buffer and runs them. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

/* Each begin returns the offset that the matching end needs. */
size_t netlink_begin(struct buf *out, uint16_t type, uint16_t flags, const void *head, size_t len);
void netlink_end(struct buf *out, size_t start);
size_t netlink_nest_begin(struct buf *out, uint16_t type);
void netlink_nest_end(struct buf *out, size_t start);
void netlink_put(struct buf *out, uint16_t type, const void *value, size_t len);
void netlink_put_text(struct buf *out, uint16_t type, const char *text);
void netlink_put_be32(struct buf *out, uint16_t type, uint32_t value);

/* Sends the requests. Returns -1 with errno set to the first error that the kernel reports. */
MUST_USE int netlink_run(int socket, const struct buf *requests);
