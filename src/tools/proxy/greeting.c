#include "tools/proxy/greeting.h"

#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/stream.h"

#include <poll.h>

enum {
    PREFIX_BYTES = 4,
    PROTOCOL = 1,
};

int greeting_read(int fd, int stop_socket, size_t len, struct buf *out, struct error *err)
{
    struct pollfd watched[] = {{.fd = fd, .events = POLLIN}, {.fd = stop_socket, .events = POLLIN}};
    while (len > 0) {
        char *room = buf_reserve(out, len);
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), -1)) < 0)
            return fail_errno(err, "cannot wait for descriptor %d", fd);
        if (watched[1].revents && read(stop_socket, room, len) <= 0)
            return fail(err, "the lifeline closed");
        if (!watched[0].revents)
            continue;
        ssize_t got = read(fd, room, len);
        if (got <= 0)
            return got < 0 ? fail_errno(err, "cannot read descriptor %d", fd) : 0;
        buf_commit(out, (size_t)got);
        len -= (size_t)got;
    }
    return 0;
}

static bool add_patterns(const json_t *list, struct strv *patterns)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        struct host_pattern pattern;
        struct error ignored;
        if (!text || strchr(text, '/') || host_pattern_parse(text, &pattern, &ignored) < 0 ||
            pattern.kind == PATTERN_ANY)
            return false;
        strv_add(patterns, text);
    }
    return json_is_array(list);
}

int greeting_exchange(int from, int to, int stop_socket, struct strv *allowed, struct strv *denied,
                      struct error *err)
{
    static const char hello[] = "\0\0\0\x17{\"t\":\"hello\",\"proto\":1}";
    if (write_all(to, hello, sizeof hello - 1) < 0)
        return fail_errno(err, "cannot write to the decider");
    autobuf struct buf prefix = {0};
    autobuf struct buf frame = {0};
    uint32_t len = 0;
    if (greeting_read(from, stop_socket, PREFIX_BYTES, &prefix, err) < 0)
        return -1;
    struct cursor digits = cursor_over(prefix.data, prefix.len);
    if (!cursor_number(&digits, PREFIX_BYTES, &len))
        return fail(err, "the decider closed the stream");
    if (len <= DECIDER_MOST_FRAME && greeting_read(from, stop_socket, len, &frame, err) < 0)
        return -1;
    autojson json_t *answer = json_loadb(buf_text(&frame), frame.len, JSON_REJECT_DUPLICATES, NULL);
    const char *type = NULL;
    json_int_t protocol = 0;
    json_t *allow = NULL;
    json_t *deny = NULL;
    if (json_unpack(answer, "{s:s, s:I, s:o, s:o !}", "t", &type, "proto", &protocol,
                    "allowedDomains", &allow, "deniedDomains", &deny) != 0 ||
        !streq(type, "hello") || protocol != PROTOCOL || !add_patterns(allow, allowed) ||
        !add_patterns(deny, denied))
        return fail(err, "the decider sent a bad hello");
    return 0;
}
