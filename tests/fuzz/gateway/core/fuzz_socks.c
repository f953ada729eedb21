/* The input is what a client sends: a greeting, a login and a request, each of which may be
 * missing. */
#include "gateway/core/socks.h"

#include <stdlib.h>

typedef enum socks_status parser(struct cursor *input);

static enum socks_status parse_greeting(struct cursor *input)
{
    struct cursor methods;
    return socks_parse_greeting(input, &methods);
}

static enum socks_status parse_login(struct cursor *input)
{
    struct cursor user;
    struct cursor password;
    return socks_parse_login(input, &user, &password);
}

/* A message that was read is read the same after it is written again. */
static enum socks_status parse_message(struct cursor *input)
{
    struct socks_message message;
    struct socks_message again;
    enum socks_status status = socks_parse_message(input, &message);
    if (status != SOCKS_DONE || !message.well_named)
        return status;
    autobuf struct buf written = {0};
    socks_add_message(&written, message.code, &message.host, message.port);
    struct cursor rest = cursor_over(written.data, written.len);
    if (socks_parse_message(&rest, &again) != SOCKS_DONE || rest.left > 0 || !again.well_named ||
        !host_equal(&again.host, &message.host) || again.port != message.port ||
        again.code != message.code)
        abort();
    return status;
}

/* Given a byte at a time, a parser waits and takes nothing until it decides as it does on all. */
static void check(parser *parse, struct cursor *input)
{
    const struct cursor all = *input;
    enum socks_status whole = parse(input);
    enum socks_status status = SOCKS_MORE;
    size_t taken = 0;
    for (size_t len = 0; len <= all.left && status == SOCKS_MORE; len++) {
        struct cursor part = cursor_over(all.at, len);
        status = parse(&part);
        taken = len - part.left;
        if (taken != (status == SOCKS_DONE ? len : 0))
            abort();
    }
    if (status != whole || taken != all.left - input->left)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    check(parse_greeting, &input);
    check(parse_login, &input);
    check(parse_message, &input);
    return 0;
}
