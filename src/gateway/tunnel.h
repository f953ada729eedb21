/* Joins two sockets without a look at the bytes. Half-closes, resets and back-pressure pass
 * through, and an idle tunnel holds neither a pipe nor a buffer. */
#pragma once

#include "gateway/conn.h"

/* Takes the connection and `server`. conn->early is sent to the server first. */
void tunnel_start(struct conn *conn, int server);
