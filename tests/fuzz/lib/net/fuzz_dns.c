#include "lib/net/dns.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query;
    if (!dns_parse_query(cursor_over(data, size), &query))
        return 0;
    static const uint8_t address[16] = {0};
    autobuf struct buf reply = {0};
    dns_write_reply(&query, query.fault, address, query.fault == DNS_OK ? 16 : 0, &reply);
    /* A reply must fit a plain UDP answer, and must never be taken for a query. */
    if (strlen(query.name) > 253 || reply.len > 512 ||
        dns_parse_query(cursor_over(reply.data, reply.len), &query))
        abort();
    return 0;
}
