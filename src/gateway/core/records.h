/* Asks the host's name server for an allowed name's records, other than its addresses. */
#pragma once

#include "gateway/core/conn.h"

/* Answers on conn->client, as STREAM_RECORDS says, and takes the connection. */
void records_serve(struct conn *conn, const char *name, uint16_t type);
