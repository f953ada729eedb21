/* Chromium takes added roots only from an NSS database. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

/* Adds the content of a cert9.db that trusts the certificates in `pem` for servers. False if the
 * host has no NSS, and then it has no Chromium either. */
MUST_USE bool nss_make_database(struct cursor pem, struct buf *out);
