/* Byte ranges (RFC 9110 section 14) for a body that must be searched. A string that lies across the
 * edge of a range would be missed, so a wider range is asked for, searched, and cut down again. */
#pragma once

#include "gateway/http/message.h"
#include "lib/base/cursor.h"

/* Zero-initialise it. */
struct http_range {
    bool widened;
    bool is_suffix; /* the client asked for the final `last` bytes */
    uint64_t first;
    uint64_t last;
    uint64_t margin;
    bool cuts; /* the response is being cut, by these two */
    uint64_t skip;
    uint64_t keep;
};

/* Widens the request's byte range by `margin` on each side. Anything but one range of a GET is
 * removed, which a server is also free to do. */
void http_range_widen(struct http_range *range, struct http_request *request, uint64_t margin);

/* Makes the head of a 206 describe the client's own range, or makes it a 416 with no body if that
 * range starts past the end. Other responses are left as they are. False if the server sent another
 * part than was asked for. */
MUST_USE bool http_range_narrow(struct http_range *range, struct http_response *response);
/* The part of the body's next bytes that the client asked for. */
struct cursor http_range_cut(struct http_range *range, struct cursor bytes);
