#include "gateway/core/hello.h"

#include "gateway/core/limit.h"
#include "lib/base/buf.h"

enum {
    MESSAGE_HEADER = 4,
    VERSION_AND_RANDOM = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_PROTOCOLS = 16,
    NAME_IS_HOST = 0,
};

static bool parse_name(struct cursor extension, struct hello *hello)
{
    struct cursor list;
    struct cursor name;
    uint32_t type = 0;
    struct error ignored;
    if (hello->named || !cursor_counted(&extension, 2, &list) || extension.left > 0 ||
        !cursor_number(&list, 1, &type) || type != NAME_IS_HOST ||
        !cursor_counted(&list, 2, &name) || list.left > 0)
        return false;
    hello->named = true;
    return host_parse((const char *)name.at, name.left, &hello->name, &ignored) == 0;
}

static bool lists_h2(struct cursor extension)
{
    struct cursor list = {0};
    struct cursor name;
    bool listed = cursor_counted(&extension, 2, &list);
    while (listed && cursor_counted(&list, 1, &name))
        if (name.left == 2 && memcmp(name.at, "h2", 2) == 0)
            return true;
    return false;
}

static bool parse_body(struct cursor body, struct hello *hello)
{
    struct cursor extensions = {0};
    /* The three counted parts are the session, the cipher suites and the compression methods. */
    if (!cursor_take(&body, VERSION_AND_RANDOM, NULL) || !cursor_counted(&body, 1, NULL) ||
        !cursor_counted(&body, 2, NULL) || !cursor_counted(&body, 1, NULL))
        return false;
    if (body.left > 0 && (!cursor_counted(&body, 2, &extensions) || body.left > 0))
        return false;
    while (extensions.left > 0) {
        uint32_t type = 0;
        struct cursor extension;
        if (!cursor_number(&extensions, 2, &type) || !cursor_counted(&extensions, 2, &extension))
            return false;
        if (type == EXTENSION_SERVER_NAME && !parse_name(extension, hello))
            return false;
        hello->offers_h2 |= type == EXTENSION_PROTOCOLS && lists_h2(extension);
    }
    return true;
}

static enum hello_status parse_message(struct cursor message, struct hello *hello)
{
    uint32_t type = 0;
    uint32_t len = 0;
    if (!cursor_number(&message, 1, &type) || type != TLS_CLIENT_HELLO)
        return HELLO_BAD;
    if (!cursor_number(&message, 3, &len))
        return HELLO_PARTIAL;
    if (len > MOST_HELLO_BYTES - MESSAGE_HEADER || message.left > len)
        return HELLO_BAD;
    if (message.left < len)
        return HELLO_PARTIAL;
    return parse_body(message, hello) ? HELLO_WHOLE : HELLO_BAD;
}

enum hello_status hello_parse(struct cursor records, struct hello *hello)
{
    *hello = (struct hello){0};
    autobuf struct buf message = {0};
    size_t total = records.left;
    enum hello_status status = HELLO_PARTIAL;
    while (status == HELLO_PARTIAL) {
        uint32_t type = 0;
        struct cursor fragment;
        if (cursor_number(&records, 1, &type) && type != TLS_HANDSHAKE)
            return HELLO_BAD;
        if (!cursor_take(&records, 2, NULL) || !cursor_counted(&records, 2, &fragment))
            return total > MOST_HELLO_BYTES ? HELLO_BAD : HELLO_PARTIAL;
        hello->size = total - records.left;
        if (fragment.left == 0 || hello->size > MOST_HELLO_BYTES)
            return HELLO_BAD;
        buf_add(&message, fragment.at, fragment.left);
        status = parse_message(cursor_over(message.data, message.len), hello);
    }
    return status;
}
