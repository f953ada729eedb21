#include "gateway/core/via.h"

#include "gateway/core/sock.h"
#include "gateway/core/socks.h"
#include "gateway/http/h1_parse.h"
#include "lib/base/mem.h"

#include <stdio.h>

enum {
    PEEK_BYTES = 4096,
    STATUS_NEEDS_LOGIN = 407,
};

static enum via_progress give_up(struct via *via, const char *problem, const char *detail)
{
    (void)snprintf(via->problem, sizeof via->problem, "%s%s", problem, detail);
    return VIA_FINISHED;
}

static enum via_progress refused_login(struct via *via)
{
    if (via->route->authorization && !via->route->user)
        return give_up(via, "rejected the token", "");
    return give_up(via, via->route->user ? "rejected the" : "wants a", " user and password");
}

static enum via_progress read_http(struct via *via, struct cursor *input)
{
    struct http_response response = {0};
    struct h1_facts facts;
    struct h1_problem problem;
    enum h1_result result = h1_parse_response(input, "CONNECT", &response, &facts, &problem);
    if (result == H1_MORE)
        return VIA_MORE;
    if (result == H1_BAD)
        return give_up(via, "sent a bad answer: ", problem.reason);
    int status = response.status;
    autofree char *line = xasprintf("%d %s", status, response.reason ? response.reason : "");
    http_response_free(&response);
    if (status == STATUS_NEEDS_LOGIN)
        return refused_login(via);
    if (status / 100 == 1)
        return VIA_NEXT;
    return status / 100 == 2 ? VIA_FINISHED : give_up(via, "answered ", line);
}

static enum via_progress read_socks_reply(struct via *via, struct cursor *input)
{
    struct socks_message reply;
    /* Some servers close after the code of a failure. */
    if (input->left >= 2 && input->at[0] == SOCKS_VERSION && input->at[1] != SOCKS_SUCCEEDED)
        return give_up(via, "answered: ", socks_reply_text(input->at[1]));
    enum socks_status status = socks_parse_message(input, &reply);
    if (status == SOCKS_MORE)
        return VIA_MORE;
    return status == SOCKS_DONE ? VIA_FINISHED : give_up(via, "does not speak SOCKS5", "");
}

static enum via_progress ask_socks(struct via *via)
{
    socks_add_message(&via->out, SOCKS_CONNECT, &via->conn->host, via->conn->port);
    via->read_answer = read_socks_reply;
    return VIA_NEXT;
}

static enum via_progress read_socks_login(struct via *via, struct cursor *input)
{
    struct cursor answer;
    if (!cursor_take(input, 2, &answer))
        return VIA_MORE;
    return answer.at[1] == SOCKS_SUCCEEDED ? ask_socks(via) : refused_login(via);
}

static enum via_progress read_socks_method(struct via *via, struct cursor *input)
{
    struct cursor answer;
    if (!cursor_take(input, 2, &answer))
        return VIA_MORE;
    if (answer.at[0] != SOCKS_VERSION)
        return give_up(via, "does not speak SOCKS5", "");
    if (answer.at[1] == SOCKS_OPEN)
        return ask_socks(via);
    if (answer.at[1] != SOCKS_PASSWORD || !via->route->user)
        return refused_login(via);
    socks_add_login(&via->out, via->route->user, via->route->password);
    via->read_answer = read_socks_login;
    return VIA_NEXT;
}

/* Peeks, and takes only the answer: what follows it is the target's greeting. */
static enum via_progress receive(struct via *via, int socket)
{
    char bytes[PEEK_BYTES];
    ssize_t got = recv(socket, bytes, sizeof bytes, MSG_PEEK);
    if (sock_must_wait(got))
        return VIA_MORE;
    if (got <= 0)
        return give_up(via, "closed the connection", "");
    buf_add(&via->in, bytes, (size_t)got);
    struct cursor input = cursor_over(via->in.data, via->in.len);
    enum via_progress progress = via->read_answer(via, &input);
    if (via->problem[0])
        return progress;
    ssize_t used = progress == VIA_MORE ? got : got - (ssize_t)input.left;
    if (recv(socket, bytes, (size_t)used, 0) != used)
        return give_up(via, "closed the connection", "");
    if (progress != VIA_MORE)
        buf_free(&via->in);
    return progress;
}

short via_step(struct via *via, int socket)
{
    if (via->out.len == 0 && receive(via, socket) == VIA_FINISHED)
        return 0;
    if (sock_flush(socket, &via->out) == 0)
        return via->out.len > 0 ? EV_WRITE : EV_READ;
    (void)give_up(via, "closed the connection", "");
    return 0;
}

void via_begin(struct via *via, const struct conn *conn, const struct route *route)
{
    *via = (struct via){.conn = conn, .route = route};
    if (route->kind == ROUTE_SOCKS) {
        uint8_t count = route->user ? 2 : 1;
        buf_add(&via->out, (uint8_t[]){SOCKS_VERSION, count, SOCKS_OPEN, SOCKS_PASSWORD},
                2U + count);
        via->read_answer = read_socks_method;
    } else {
        autofree char *target = conn_target(conn);
        buf_printf(&via->out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
        if (route->authorization)
            buf_printf(&via->out, "Proxy-Authorization: %s\r\n", route->authorization);
        buf_add_text(&via->out, "\r\n");
        via->read_answer = read_http;
    }
}
