#include "lib/policy/host.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>

enum {
    LONGEST_NAME = 253,
    LONGEST_LABEL = 63,
    IPV4_BYTES = 4,
    IPV6_BYTES = 16,
    MAPPED_BITS = 96,
};

void host_from_bytes(const uint8_t *bytes, size_t len, struct host *host)
{
    static const uint8_t mapped[MAPPED_BITS / 8] = {[10] = 0xff, [11] = 0xff};
    if (len == IPV6_BYTES && memcmp(bytes, mapped, sizeof mapped) == 0) {
        bytes += sizeof mapped;
        len = IPV4_BYTES;
    }
    struct host made = {.kind = len == IPV4_BYTES ? HOST_IPV4 : HOST_IPV6};
    memcpy(made.address, bytes, len);
    (void)inet_ntop(len == IPV4_BYTES ? AF_INET : AF_INET6, bytes, made.text, sizeof made.text);
    *host = made;
}

static int parse_ipv6(const char *text, size_t len, struct host *host, struct error *err)
{
    char copy[INET6_ADDRSTRLEN] = "";
    uint8_t bytes[IPV6_BYTES];
    if (len < sizeof copy && !memchr(text, '\0', len))
        memcpy(copy, text, len);
    if (inet_pton(AF_INET6, copy, bytes) != 1)
        return fail(err, "not a valid IPv6 address");
    host_from_bytes(bytes, sizeof bytes, host);
    return 0;
}

/* As in URLs, a name whose last label is a number is an IPv4 address or nothing. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    if (starts_with(label, "0x"))
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

static int check_labels(const char *name, struct error *err)
{
    for (const char *label = name;; label++) {
        size_t len = strcspn(label, ".");
        if (len == 0 || len > LONGEST_LABEL)
            return fail(err, "each label of a host name has 1 to %d characters", LONGEST_LABEL);
        label += len;
        if (*label == '\0')
            return 0;
    }
}

static int copy_name(const char *text, size_t len, struct host *host, struct error *err)
{
    if (len > 0 && text[len - 1] == '.')
        len--;
    if (len == 0 || len > LONGEST_NAME)
        return fail(err, "a host name has 1 to %d characters", LONGEST_NAME);
    for (size_t i = 0; i < len; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= 0x80) {
            error_set(err, 0, "a host name must be ASCII");
            return fail_with_fix(err, "write an international name in its xn-- form");
        }
        if (!isalnum(byte) && byte != '-' && byte != '_' && byte != '.')
            return fail(err, "a host name holds only letters, digits, '-', '_' and '.'");
        host->text[i] = (char)tolower(byte);
    }
    return check_labels(host->text, err);
}

int host_parse(const char *text, size_t len, struct host *host, struct error *err)
{
    *host = (struct host){.kind = HOST_NAME};
    if (len >= 2 && text[0] == '[' && text[len - 1] == ']')
        return parse_ipv6(text + 1, len - 2, host, err);
    if (len > 0 && memchr(text, ':', len))
        return parse_ipv6(text, len, host, err);
    if (copy_name(text, len, host, err) < 0)
        return -1;
    if (!ends_in_number(host->text))
        return 0;
    struct in_addr address;
    if (inet_aton(host->text, &address) == 0)
        return fail(err, "not a valid IPv4 address");
    host_from_bytes((const uint8_t *)&address, sizeof address, host);
    return 0;
}

/* Takes a final :PORT off *len. The colons of an IPv6 address without brackets are not ports. */
static int split_port(const char *text, size_t *len, uint16_t *port, struct error *err)
{
    *port = 0;
    const char *colon = *len ? memrchr(text, ':', *len) : NULL;
    if (!colon)
        return 0;
    size_t before = (size_t)(colon - text);
    if (!memchr(text, ']', before) && memchr(text, ':', before))
        return 0;
    if (text[0] == '[' && !memchr(text, ']', before))
        return 0;
    char digits[sizeof "65535"] = "";
    size_t count = *len - before - 1;
    if (count < sizeof digits && !memchr(colon + 1, '\0', count))
        memcpy(digits, colon + 1, count);
    uint64_t number = 0;
    if (!parse_uint(digits, UINT16_MAX, &number) || number == 0)
        return fail(err, "a port is a number from 1 to 65535");
    *port = (uint16_t)number;
    *len = before;
    return 0;
}

int host_parse_with_port(const char *text, size_t len, struct host *host, uint16_t *port,
                         struct error *err)
{
    return split_port(text, &len, port, err) < 0 ? -1 : host_parse(text, len, host, err);
}

void host_from_sockaddr(const struct sockaddr *address, struct host *host, uint16_t *port)
{
    if (address->sa_family == AF_INET) {
        struct sockaddr_in four;
        memcpy(&four, address, sizeof four);
        host_from_bytes((const uint8_t *)&four.sin_addr, IPV4_BYTES, host);
        *port = ntohs(four.sin_port);
    } else {
        struct sockaddr_in6 six;
        memcpy(&six, address, offsetof(struct sockaddr_in6, sin6_scope_id));
        host_from_bytes(six.sin6_addr.s6_addr, IPV6_BYTES, host);
        *port = ntohs(six.sin6_port);
    }
}

socklen_t host_to_sockaddr(const struct host *host, uint16_t port, struct sockaddr_storage *out)
{
    memset(out, 0, sizeof *out);
    if (host->kind == HOST_IPV4) {
        struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&four.sin_addr, host->address, IPV4_BYTES);
        memcpy(out, &four, sizeof four);
        return sizeof four;
    }
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&six.sin6_addr, host->address, IPV6_BYTES);
    memcpy(out, &six, sizeof six);
    return sizeof six;
}

bool host_equal(const struct host *left, const struct host *right)
{
    return left->kind == right->kind && streq(left->text, right->text);
}

char *host_format(const struct host *host, uint16_t port)
{
    if (port == 0)
        return xstrdup(host->text);
    return xasprintf(host->kind == HOST_IPV6 ? "[%s]:%u" : "%s:%u", host->text, port);
}

static uint8_t address_bits(const struct host *host)
{
    return host->kind == HOST_IPV4 ? IPV4_BYTES * 8 : IPV6_BYTES * 8;
}

/* ADDRESS/BITS[:PORT], or [ADDRESS/BITS]:PORT. */
static int parse_range(const char *text, struct host_pattern *pattern, struct error *err)
{
    autofree char *address = xstrdup(text);
    char *bits = strchr(address, '/');
    *bits++ = '\0';
    size_t len = strlen(bits);
    if (split_port(bits, &len, &pattern->port, err) < 0)
        return -1;
    bool enclosed = address[0] == '[' && len > 0 && bits[len - 1] == ']';
    bits[len - enclosed] = '\0';
    const char *bare = address + enclosed;
    if (host_parse(bare, strlen(bare), &pattern->host, err) < 0)
        return -1;
    if (pattern->host.kind == HOST_NAME)
        return fail(err, "a host has no path, and a range starts with an address");
    unsigned skipped = pattern->host.kind == HOST_IPV4 && strchr(bare, ':') ? MAPPED_BITS : 0;
    unsigned most = skipped + address_bits(&pattern->host);
    uint64_t count = 0;
    if (!parse_uint(bits, most, &count) || count < skipped)
        return fail(err, "the length of this range is a number from %u to %u", skipped, most);
    pattern->kind = PATTERN_RANGE;
    pattern->prefix_bits = (uint8_t)(count - skipped);
    return 0;
}

int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *err)
{
    *pattern = (struct host_pattern){.kind = PATTERN_EXACT};
    if (strchr(text, '/'))
        return parse_range(text, pattern, err);
    size_t len = strlen(text);
    if (split_port(text, &len, &pattern->port, err) < 0)
        return -1;
    if (len == 1 && text[0] == '*') {
        pattern->kind = PATTERN_ANY;
        return 0;
    }
    size_t skipped = starts_with(text, "*.") ? 2 : 0;
    if (strchr(text + skipped, '*')) {
        error_set(err, 0, "a wildcard stands only for whole leading labels");
        return fail_with_fix(err, "write it as in *.example.com");
    }
    if (host_parse(text + skipped, len - skipped, &pattern->host, err) < 0)
        return -1;
    if (pattern->host.kind == HOST_NAME) {
        pattern->kind = skipped ? PATTERN_SUBDOMAINS : PATTERN_EXACT;
        return 0;
    }
    pattern->kind = PATTERN_RANGE;
    pattern->prefix_bits = address_bits(&pattern->host);
    return skipped ? fail(err, "an address has no subdomains") : 0;
}

bool host_has_prefix(const struct host *host, const uint8_t *prefix, unsigned bits)
{
    size_t whole = bits / 8;
    if (memcmp(host->address, prefix, whole) != 0)
        return false;
    return bits % 8 == 0 || (host->address[whole] ^ prefix[whole]) >> (8 - bits % 8) == 0;
}

bool host_pattern_matches(const struct host_pattern *pattern, const struct host *host,
                          uint16_t port)
{
    if (port != 0 && pattern->port != 0 && port != pattern->port)
        return false;
    if (pattern->kind == PATTERN_ANY)
        return true;
    if (host->kind != pattern->host.kind)
        return false;
    if (pattern->kind == PATTERN_RANGE)
        return host_has_prefix(host, pattern->host.address, pattern->prefix_bits);
    if (pattern->kind == PATTERN_EXACT)
        return streq(host->text, pattern->host.text);
    size_t len = strlen(host->text);
    size_t suffix = strlen(pattern->host.text);
    return len > suffix && host->text[len - suffix - 1] == '.' &&
           ends_with(host->text, pattern->host.text);
}

bool host_pattern_is_single(const struct host_pattern *pattern)
{
    return pattern->kind == PATTERN_EXACT ||
           (pattern->kind == PATTERN_RANGE && pattern->prefix_bits == address_bits(&pattern->host));
}

char *host_pattern_format(const struct host_pattern *pattern)
{
    if (host_pattern_is_single(pattern))
        return host_format(&pattern->host, pattern->port);
    struct buf text = {0};
    if (pattern->kind == PATTERN_RANGE)
        buf_printf(&text, "%s/%u", pattern->host.text, pattern->prefix_bits);
    else
        buf_printf(&text, "*%s%s", pattern->kind == PATTERN_ANY ? "" : ".", pattern->host.text);
    if (pattern->port != 0)
        buf_printf(&text, ":%u", pattern->port);
    return buf_take(&text);
}
