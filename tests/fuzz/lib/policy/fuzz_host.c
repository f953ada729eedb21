/* Whatever parses must mean the same once it is written back, or two readers could disagree. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct host host;
    uint16_t port = 0;
    struct host_pattern pattern;
    if (host_parse_with_port((const char *)data, size, &host, &port, &err) == 0) {
        autofree char *text = host_format(&host, port);
        if (host_pattern_parse(text, &pattern, &err) < 0 || !host_equal(&pattern.host, &host) ||
            pattern.port != port || !host_pattern_matches(&pattern, &host, port))
            abort();
    }
    autofree char *input = xstrndup(size ? (const char *)data : "", size);
    if (host_pattern_parse(input, &pattern, &err) == 0) {
        autofree char *first = host_pattern_format(&pattern);
        if (host_pattern_parse(first, &pattern, &err) < 0)
            abort();
        autofree char *second = host_pattern_format(&pattern);
        if (!streq(first, second))
            abort();
    }
    return 0;
}
