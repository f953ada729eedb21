/* Runs a source's command on the host, without anything that the sandbox could have written. */
#pragma once

#include "gateway/secrets/secret.h"
#include "lib/policy/policy.h"

enum {
    COMMAND_TIMEOUT_MS = 60000,
};

/* `command` is a string for /bin/sh or an array of words. Its output goes into an empty buffer,
 * which the caller wipes. The command is killed if `stop_socket` closes or the time runs out. */
MUST_USE int command_output(const struct policy *policy, const json_t *command, int stop_socket,
                            struct buf *out, struct error *err);
