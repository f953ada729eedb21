/* Replaces the secrets in an agent's settings, such as its MCP servers' keys, by stand-ins.
 *
 * A stand-in is injected for the hosts of the masked variable that has its name, or else for the
 * host of the URL beside it. Any other is injected nowhere, and the user is told. */
#pragma once

#include "gateway/secrets/vault.h"

/* `file` names the document in warnings. `places` is an array of the members to search. */
void config_mask(struct secrets *secrets, const char *file, json_t *root, const json_t *places);
/* For a file with one member for each provider. `providers` is NULL, or has the hosts of each, with
 * spaces between them; "*" stands for every other member, whose stand-ins go nowhere. Any long
 * string there is taken for a secret, except in a member that holds one of the places in `masked`.
 */
void config_mask_providers(struct secrets *secrets, const char *file, json_t *root,
                           const json_t *providers, const struct strv *masked);
