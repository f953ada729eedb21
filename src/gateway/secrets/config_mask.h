/* Replaces the secrets in an agent's settings, such as its MCP servers' keys, by stand-ins.
 *
 * A stand-in is injected for the hosts of the masked variable that has its name, or else for the
 * host of the URL beside it. Any other is injected nowhere, and the user is told. */
#pragma once

#include "gateway/secrets/vault.h"

/* `file` names the document in warnings. `places` is an array of the members to search. */
void config_mask(struct secrets *secrets, const char *file, json_t *root, const json_t *places);
