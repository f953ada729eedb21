/* The variables that name the roots which TLS clients trust. The gateway trusts them too. */
#pragma once

#include <stdbool.h>

/* Node adds this file to roots of its own, and parses all of it at every start. */
#define NODE_ROOTS_VARIABLE "NODE_EXTRA_CA_CERTS"
/* Hashed directories, with colons between them. */
#define ROOT_DIRECTORIES_VARIABLE "SSL_CERT_DIR"

/* Each of these replaces a program's roots with a file. The list ends in NULL. */
extern const char *const bundle_variables[];

/* Whether the variable is Node's or one of those. */
bool names_file_of_roots(const char *variable);
