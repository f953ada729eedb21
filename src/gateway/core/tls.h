/* TLS on both sides of a terminated connection. OpenSSL starts at the first handshake, so that a
 * run with none never starts it. */
#pragma once

#include "gateway/core/conn.h"
#include "lib/base/strv.h"

#include <openssl/types.h>

/* Makes gateway->tls. It reads the files that the rules name and parses them later, so call it
 * before giving up the right to read. A root file that cannot be read is left out, which trusts
 * less. A client certificate that cannot be read is an error. */
MUST_USE int tls_open(struct gateway *gateway, struct error *err);
/* Adds the paths that are read during a handshake. */
void tls_root_paths(const struct tls *tls, struct strv *paths);
void tls_wipe_keys(struct tls *tls);

/* A client whose handshake fails unless the server's certificate is valid for `host`; or NULL. It
 * does not own its socket. */
MUST_USE SSL *tls_new_client(struct tls *tls, const struct host *host, int fd);

/* Towards the client, as the connection's host; it reads a copy of conn->early first. Neither of
 * these two owns its socket, and both return NULL on failure. */
MUST_USE SSL *tls_accept(const struct conn *conn, struct error *err);
/* Towards the server, as tls_new_client(), with HTTP's protocols and any client certificate. */
MUST_USE SSL *tls_connect(const struct conn *conn, int fd, bool offers_h2, struct error *err);

/* Why a server that tls_connect() has spoken to, with whatever result, needs the client's own
 * TLS: its root is none that the gateway trusts, it asked for a client certificate that the
 * settings do not give, or its version is too old. NULL if it does not. */
const char *tls_why_unreadable(const SSL *ssl);
/* The protocol that the handshake agreed on, which is one of HTTP's; empty if there is none. */
struct cursor tls_protocol(const SSL *ssl);

/* Returns 1 when it is done, 0 to wait for the socket, or -1. Then err->code is EPROTONOSUPPORT if
 * a server has none of the offered protocols, and err->text is empty if a client just left. */
MUST_USE int tls_handshake(SSL *ssl, struct error *err);
bool tls_chose_h2(const SSL *ssl);
/* The name in the client's hello, or NULL. */
const char *tls_server_name(const SSL *ssl);
/* Frees *ssl and sets it to NULL. */
void tls_abandon(SSL **ssl);
