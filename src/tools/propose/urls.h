/* The hosts in a package manager's configuration. No I/O. */
#pragma once

#include "lib/base/strv.h"

/* Adds HOST[:PORT] for each http or https URL in a value. Nothing else of a URL is kept, so neither
 * a password nor a token in its path can get out. */
void urls_take_hosts(const char *value, struct strv *hosts);

/* The same for the values of `keys`, separated by spaces, in INI, TOML or YAML text. A key matches
 * after a colon too, as in @scope:registry, and a value goes on over indented lines of URLs. */
void urls_take_configured(const char *text, const char *keys, struct strv *hosts);
