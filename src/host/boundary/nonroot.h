/* Behind these boundaries, root's command runs as an account that stands in for root: root's files
 * appear to be that account's, and what it makes is root's. */
#pragma once

#include "host/boundary/shares.h"

/* By convention the id of containers that are not root, and no user of a machine. */
#define NONROOT_ID 65532
#define NONROOT_NAME "nonroot"

/* Whether the caller is root and has not asked to stay so. Ask in the host's namespaces. */
bool nonroot_is_wanted(const struct policy *policy);

/* Gives NONROOT_ID the files that bawn made for a container. */
MUST_USE int nonroot_give_scratch(const char *scratch, struct error *err);

/* For a container that runs as NONROOT_ID, before its command starts: replaces its shares with
 * id-mapped mounts. Nothing is mounted outside the container, so nothing can be left there.
 * `channel` is the socket that its guest has connected. */
MUST_USE int nonroot_map_shares(const struct launch *launch, const struct shares *shares,
                                int channel, struct error *err);
