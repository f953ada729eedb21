/* Steers outward TCP connections with nftables, where no guard traps connect(). */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Redirects every TCP connection that is not to loopback or the sandbox's own address to `port` of
 * loopback, in the caller's network namespace. */
MUST_USE int redirect_install(uint16_t port, bool ipv6, struct error *err);

/* Where an accepted connection was going before it was redirected. */
MUST_USE bool redirect_destination(int socket, struct sockaddr_storage *address);
