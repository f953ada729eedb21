#include "lib/net/dns.h"

#include "lib/policy/verdict.h"

enum {
    HEADER_BYTES = 12,
    LONGEST_SERVICE = 15,
    FLAG_TRUNCATED = 0x0200,
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    CLASS_INTERNET = 1,
    LONGEST_LABEL = 63,
    LONGEST_NAME = 253,
    POINTER_TO_QUESTION = 0xc00c,
    TIME_TO_LIVE = 60,
};

/* A query has one name, so there is nothing that a compression pointer could refer to. A label
 * that holds a dot or a NUL would be read as another name than the one that was sent. */
static bool parse_name(struct cursor *packet, char *name)
{
    size_t len = 0;
    struct cursor label;
    while (cursor_counted(packet, 1, &label)) {
        if (label.left == 0)
            return true;
        if (label.left > LONGEST_LABEL || len + (len > 0) + label.left > LONGEST_NAME ||
            memchr(label.at, '.', label.left) || memchr(label.at, '\0', label.left))
            return false;
        if (len > 0)
            name[len++] = '.';
        memcpy(name + len, label.at, label.left);
        len += label.left;
    }
    return false;
}

bool dns_parse_query(struct cursor packet, struct dns_query *query)
{
    *query = (struct dns_query){.fault = DNS_FORMAT_ERROR};
    uint32_t questions = 0;
    if (!cursor_number(&packet, 2, &query->id) || !cursor_number(&packet, 2, &query->flags) ||
        !cursor_number(&packet, 2, &questions) || !cursor_take(&packet, 6, NULL) ||
        (query->flags & FLAG_REPLY))
        return false;
    struct cursor start = packet;
    uint32_t class = 0;
    if (questions != 1 || !parse_name(&packet, query->name) ||
        !cursor_number(&packet, 2, &query->type) || !cursor_number(&packet, 2, &class))
        return true;
    query->question = cursor_over(start.at, start.left - packet.left);
    bool ordinary = (query->flags & FLAG_OPCODE) == 0 && class == CLASS_INTERNET;
    query->fault = ordinary ? DNS_OK : DNS_NOT_IMPLEMENTED;
    return true;
}

static void add_words(struct buf *out, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buf_add(out, (uint8_t[]){(uint8_t)(words[i] >> 8), (uint8_t)words[i]}, 2);
}

void dns_write_reply(const struct dns_query *query, enum dns_code code, const uint8_t *address,
                     size_t address_len, struct buf *out)
{
    uint32_t flags = FLAG_REPLY | FLAG_RECURSION_AVAILABLE | code |
                     (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED));
    uint32_t header[] = {query->id, flags, query->question.left > 0, address_len > 0, 0, 0};
    add_words(out, header, ARRAY_LEN(header));
    buf_add(out, query->question.at, query->question.left);
    if (address_len > 0) {
        uint32_t record[] = {POINTER_TO_QUESTION, query->type,          CLASS_INTERNET, 0,
                             TIME_TO_LIVE,        (uint32_t)address_len};
        add_words(out, record, ARRAY_LEN(record));
        buf_add(out, address, address_len);
    }
}

void dns_adopt_reply(const struct dns_query *query, size_t room, struct buf *reply)
{
    size_t len = reply->len;
    if (len >= HEADER_BYTES + query->question.left && len <= room) {
        memcpy(reply->data, (uint8_t[]){(uint8_t)(query->id >> 8), (uint8_t)query->id}, 2);
        memcpy(reply->data + HEADER_BYTES, query->question.at, query->question.left);
        return;
    }
    enum dns_code code = len > room ? DNS_OK : DNS_SERVER_FAILURE;
    if (len == 1 && (reply->data[0] == DNS_OK || reply->data[0] == DNS_NO_SUCH_NAME))
        code = (enum dns_code)reply->data[0];
    buf_truncate(reply, 0);
    dns_write_reply(query, code, NULL, 0, reply);
    if (len > room)
        reply->data[2] = (char)(reply->data[2] | FLAG_TRUNCATED >> 8);
}

/* A service's name has at most 15 characters (RFC 6335), so it can carry little out. */
static const char *without_service(const char *name)
{
    size_t len = strcspn(name, ".");
    bool is_service =
        name[0] == '_' && len <= LONGEST_SERVICE + 1 &&
        (strncasecmp(name + len, "._tcp.", 6) == 0 || strncasecmp(name + len, "._udp.", 6) == 0);
    return is_service ? name + len + 6 : name;
}

bool dns_may_forward(const struct policy *policy, const char *name, uint32_t type)
{
    struct host host;
    struct error ignored;
    name = without_service(name);
    return (type == DNS_SRV || type == DNS_TXT || type == DNS_MX) &&
           host_parse(name, strlen(name), &host, &ignored) == 0 && host.kind == HOST_NAME &&
           verdict_connect(policy, &host, 0).outcome == OUTCOME_ALLOW;
}
