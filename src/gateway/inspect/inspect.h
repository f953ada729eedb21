/* The half of the gateway that reads requests. It takes over an admitted connection that is plain
 * HTTP, or TLS that must be terminated, and serves it to its end. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/hello.h"
#include "gateway/core/refusal.h"

/* What to do with a connection that is not plain HTTP. */
enum inspect_need {
    INSPECT_NONE,     /* pass it on unread */
    INSPECT_DEFAULT,  /* if it is TLS, the server decides: see inspect_try_server() */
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

/* Where no rule asks for it, TLS is terminated only after a handshake with the server has shown
 * that this can work. The command has no say in that: what it sent is used only to offer the server
 * the same version of HTTP. A server that fails the trial is no front for many sites.
 * This goes on with the trial of a session, which may have ended on return. */
struct session;
void inspect_try_server(struct session *session);

void inspect_open(struct gateway *gateway);
/* Ends every inspected connection. */
void inspect_end_all(struct gateway *gateway);
