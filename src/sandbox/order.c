#include "sandbox/order.h"

#include "base/cursor.h"
#include "base/mem.h"

/* The body is the setting, then strings that each begin with one of these and end in NUL. */
enum tag {
    TAG_DIRECTORY = 'd',
    TAG_ARGUMENT = 'a',
    TAG_VARIABLE = 'v',
};

static void add_string(struct buf *body, enum tag tag, const char *text)
{
    buf_add_char(body, (char)tag);
    buf_add(body, text, strlen(text) + 1);
}

int order_send(int socket, const struct order *order, const int fds[ORDER_FDS])
{
    autobuf struct buf body = {0};
    buf_add(&body, &order->setting, sizeof order->setting);
    add_string(&body, TAG_DIRECTORY, order->directory);
    for_each_string (argument, &order->argv)
        add_string(&body, TAG_ARGUMENT, *argument);
    for_each_string (variable, &order->environment)
        add_string(&body, TAG_VARIABLE, *variable);
    return msg_send_fds(socket, MSG_JOB, body.data, body.len, fds, ORDER_FDS);
}

int order_read(const struct msg *msg, struct order *order)
{
    struct cursor body = cursor_over(msg->body.data, msg->body.len);
    struct cursor part;
    if (msg->type != MSG_JOB || msg->fd_count != ORDER_FDS ||
        !cursor_take(&body, sizeof order->setting, &part))
        return -1;
    memcpy(&order->setting, part.at, part.left);
    while (cursor_until(&body, '\0', &part) && part.left > 0) {
        const char *text = (const char *)part.at + 1;
        if (part.at[0] == TAG_DIRECTORY && !order->directory)
            order->directory = xstrdup(text);
        else
            strv_add(part.at[0] == TAG_ARGUMENT ? &order->argv : &order->environment, text);
    }
    return body.left == 0 && order->directory && order->argv.count > 0 ? 0 : -1;
}

void order_free(struct order *order)
{
    free(order->directory);
    strv_free(&order->argv);
    strv_free(&order->environment);
}
