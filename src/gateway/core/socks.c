#include "gateway/core/socks.h"

enum {
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4,
    IPV4_BYTES = 4,
    IPV6_BYTES = 16,
};

static bool starts_wrongly(const struct cursor *input, uint8_t version)
{
    return input->left > 0 && input->at[0] != version;
}

enum socks_status socks_parse_greeting(struct cursor *input, struct cursor *methods)
{
    struct cursor rest = *input;
    if (starts_wrongly(input, SOCKS_VERSION))
        return SOCKS_BAD;
    if (!cursor_take(&rest, 1, NULL) || !cursor_counted(&rest, 1, methods))
        return SOCKS_MORE;
    *input = rest;
    return SOCKS_DONE;
}

enum socks_status socks_parse_login(struct cursor *input, struct cursor *user,
                                    struct cursor *password)
{
    struct cursor rest = *input;
    if (starts_wrongly(input, SOCKS_PASSWORD_VERSION))
        return SOCKS_BAD;
    if (!cursor_take(&rest, 1, NULL) || !cursor_counted(&rest, 1, user) ||
        !cursor_counted(&rest, 1, password))
        return SOCKS_MORE;
    *input = rest;
    return SOCKS_DONE;
}

enum socks_status socks_parse_message(struct cursor *input, struct socks_message *message)
{
    struct cursor rest = *input;
    struct cursor head;
    struct cursor address;
    uint32_t port = 0;
    if (starts_wrongly(input, SOCKS_VERSION))
        return SOCKS_BAD;
    if (!cursor_take(&rest, 4, &head))
        return SOCKS_MORE;
    if (head.at[2] != 0)
        return SOCKS_BAD;
    uint8_t type = head.at[3];
    if (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6)
        return SOCKS_UNKNOWN_TYPE;
    bool whole = type == TYPE_NAME
                     ? cursor_counted(&rest, 1, &address)
                     : cursor_take(&rest, type == TYPE_IPV4 ? IPV4_BYTES : IPV6_BYTES, &address);
    if (!whole || !cursor_number(&rest, 2, &port))
        return SOCKS_MORE;
    *message =
        (struct socks_message){.code = head.at[1], .well_named = true, .port = (uint16_t)port};
    if (type == TYPE_NAME) {
        struct error ignored;
        message->name = address;
        message->well_named =
            host_parse((const char *)address.at, address.left, &message->host, &ignored) == 0;
    } else {
        host_from_bytes(address.at, address.left, &message->host);
    }
    *input = rest;
    return SOCKS_DONE;
}

static void add_counted(struct buf *out, const char *text)
{
    buf_add_char(out, (char)strlen(text));
    buf_add_text(out, text);
}

void socks_add_login(struct buf *out, const char *user, const char *password)
{
    buf_add_char(out, SOCKS_PASSWORD_VERSION);
    add_counted(out, user);
    add_counted(out, password);
}

void socks_add_message(struct buf *out, uint8_t code, const struct host *host, uint16_t port)
{
    static const uint8_t types[] = {
        [HOST_NAME] = TYPE_NAME, [HOST_IPV4] = TYPE_IPV4, [HOST_IPV6] = TYPE_IPV6};
    buf_add(out, (uint8_t[]){SOCKS_VERSION, code, 0, types[host->kind]}, 4);
    if (host->kind == HOST_NAME)
        add_counted(out, host->text);
    else
        buf_add(out, host->address, host->kind == HOST_IPV4 ? IPV4_BYTES : IPV6_BYTES);
    buf_add(out, (uint8_t[]){(uint8_t)(port >> 8), (uint8_t)port}, 2);
}

const char *socks_reply_text(uint8_t reply)
{
    static const char *const texts[] = {
        [SOCKS_SUCCEEDED] = "succeeded",
        [SOCKS_FAILED] = "general failure",
        [SOCKS_NOT_ALLOWED] = "not allowed by ruleset",
        [SOCKS_NO_NETWORK] = "network unreachable",
        [SOCKS_NO_HOST] = "host unreachable",
        [SOCKS_REFUSED] = "connection refused",
        [SOCKS_EXPIRED] = "timed out",
        [SOCKS_BAD_COMMAND] = "command not supported",
        [SOCKS_BAD_ADDRESS_TYPE] = "address type not supported",
    };
    return reply < ARRAY_LEN(texts) ? texts[reply] : "an unknown failure";
}
