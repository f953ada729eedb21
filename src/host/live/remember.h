/* The answer "always": one more host in the user's settings file. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/* Inserts `host` into network.allowedDomains of settings as text, and changes no other byte. */
MUST_USE int remember_in_text(struct buf *text, const char *name, const char *host,
                              struct error *err);
/* The same in the user's file, which is made if there is none. A failure leaves it as it was. */
MUST_USE int remember_host(const char *host, struct error *err);
