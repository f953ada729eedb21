/* URLs as people write them in settings. A request's URL is read by lib/policy/request.c. */
#pragma once

#include <stddef.h>

struct url_parts {
    const char *login; /* after "://", or at the start if there is none; it ends at `host` */
    const char *host;  /* after any login and its @ */
    size_t host_len;   /* with any port */
};

/* Splits the first URL in the text. */
struct url_parts url_split(const char *text);
