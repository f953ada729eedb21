/* The half of the gateway that reads requests. It takes over an admitted connection that is plain
 * HTTP, or TLS that must be terminated, and serves it to its end. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/hello.h"
#include "gateway/core/refusal.h"

#include <openssl/types.h>

/* What to do with a connection that is not plain HTTP. */
enum inspect_need {
    INSPECT_NONE,     /* pass it on unread */
    INSPECT_DEFAULT,  /* if it is TLS, the server decides: see gateway/inspect/inspect_trial.h */
    INSPECT_WANTED,   /* hand it over if it is TLS; pass any other protocol on */
    INSPECT_REQUIRED, /* hand it over if it is TLS; refuse any other protocol */
};

/* Cheap, and does not touch OpenSSL. */
enum inspect_need inspect_need(const struct conn *conn);

/* Takes the connection. conn->early starts with a TLS hello whose server name was checked. */
void inspect_tls(struct conn *conn, const struct hello *hello);
/* Takes the connection. conn->early starts an HTTP/1.x request or the HTTP/2 preface. */
void inspect_plain(struct conn *conn);

/* Takes a connection that starts in either way, and answers each of its requests with the refusal.
 */
void inspect_refuse(struct conn *conn, bool tls, const struct refusal *refusal);
/* Reads the files that the newest rules name for TLS (extra roots, client certificates), so call
 * it before giving up the right to. Does not touch OpenSSL. */
MUST_USE int inspect_load(struct gateway *gateway, struct error *err);
/* Adds the paths that verifying a server reads later: the system's roots. */
void inspect_root_paths(struct strv *paths);
/* As tls_new_client(), which verifies against those roots and the user's. */
MUST_USE SSL *inspect_tls_client(struct gateway *gateway, const struct host *host, int fd);
/* Ends every inspected connection and frees gateway->inspector. */
void inspect_free(struct gateway *gateway);
