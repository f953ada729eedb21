#include "inside/resolver/name_server.h"

#include "inside/resolver/probe.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    LONGEST_QUERY = 1232,
    LONGEST_DATAGRAM = 512,
    MOST_THREADS = 256,
    IDLE_SECONDS = 10,
};

struct client {
    struct name_server *server;
    int socket;
    struct sockaddr_storage address;
    socklen_t address_len;
    uint8_t packet[LONGEST_QUERY];
    struct dns_query query;
};

static void forward(const struct client *client, size_t room, struct buf *reply)
{
    struct stream_request request;
    memset(&request, 0, sizeof request);
    request.kind = STREAM_RECORDS;
    request.port = (uint16_t)client->query.type;
    (void)snprintf(request.host.text, sizeof request.host.text, "%.*s",
                   (int)sizeof request.host.text - 1, client->query.name);
    autoclose int answer = probe_start(client->server->streams, &request);
    autofree char *bytes = xmalloc(UINT16_MAX);
    /* From a guest the way leads through a stream, which may split the answer. */
    for (ssize_t len; answer >= 0 && (len = recv(answer, bytes, UINT16_MAX, 0)) > 0;)
        buf_add(reply, bytes, (size_t)len);
    dns_adopt_reply(&client->query, room, reply);
}

static void send_datagram(const struct client *client, const struct buf *reply)
{
    (void)sendto(client->socket, reply->data, reply->len, 0,
                 (const struct sockaddr *)&client->address, client->address_len);
}

static void *forward_datagram(void *argument)
{
    autofree struct client *client = argument;
    autobuf struct buf reply = {0};
    forward(client, LONGEST_DATAGRAM, &reply);
    send_datagram(client, &reply);
    client->server->threads--;
    return NULL;
}

static bool answer_in_stream(struct client *client)
{
    uint8_t head[2];
    if (recv(client->socket, head, sizeof head, MSG_WAITALL) != sizeof head)
        return false;
    size_t len = (size_t)head[0] << 8 | head[1];
    if (len == 0 || len > sizeof client->packet ||
        recv(client->socket, client->packet, len, MSG_WAITALL) != (ssize_t)len ||
        !dns_parse_query(cursor_over(client->packet, len), &client->query))
        return false;
    autobuf struct buf reply = {0};
    if (!capture_resolve(client->server->capture, &client->query, &reply))
        forward(client, UINT16_MAX, &reply);
    autobuf struct buf framed = {0};
    buf_add(&framed, (uint8_t[]){(uint8_t)(reply.len >> 8), (uint8_t)reply.len}, 2);
    buf_add(&framed, reply.data, reply.len);
    return send(client->socket, framed.data, framed.len, MSG_NOSIGNAL) == (ssize_t)framed.len;
}

static void *serve_stream(void *argument)
{
    autofree struct client *client = argument;
    struct timeval idle = {.tv_sec = IDLE_SECONDS};
    (void)setsockopt(client->socket, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof idle);
    (void)setsockopt(client->socket, SOL_SOCKET, SO_SNDTIMEO, &idle, sizeof idle);
    (void)fcntl(client->socket, F_SETFL, 0);
    while (answer_in_stream(client)) {
    }
    close_fd(&client->socket);
    client->server->threads--;
    return NULL;
}

static void *serve_packets(void *argument)
{
    autofree struct client *client = argument;
    for (ssize_t len; (len = recv(client->socket, client->packet, sizeof client->packet, 0)) > 0;) {
        autobuf struct buf reply = {0};
        if (!dns_parse_query(cursor_over(client->packet, (size_t)len), &client->query))
            continue;
        if (!capture_resolve(client->server->capture, &client->query, &reply))
            forward(client, LONGEST_DATAGRAM, &reply);
        (void)send(client->socket, reply.data, reply.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    close_fd(&client->socket);
    client->server->threads--;
    return NULL;
}

/* If this returns true, the thread owns the client. */
static bool give_thread(struct client *client, void *(*body)(void *))
{
    struct name_server *server = client->server;
    if (server->threads++ < MOST_THREADS && thread_start(body, client) == 0)
        return true;
    server->threads--;
    return false;
}

void name_server_read(struct name_server *server, int socket)
{
    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){server, socket, .address_len = sizeof client->address};
    ssize_t len = recvfrom(socket, client->packet, sizeof client->packet, 0,
                           (struct sockaddr *)&client->address, &client->address_len);
    if (len > 0 && dns_parse_query(cursor_over(client->packet, (size_t)len), &client->query)) {
        autobuf struct buf reply = {0};
        if (!capture_resolve(server->capture, &client->query, &reply)) {
            if (give_thread(client, forward_datagram))
                return;
            dns_write_reply(&client->query, DNS_SERVER_FAILURE, NULL, 0, &reply);
        }
        send_datagram(client, &reply);
    }
    free(client);
}

static void adopt(struct name_server *server, int socket, void *(*serve)(void *))
{
    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){server, .socket = socket};
    if (give_thread(client, serve))
        return;
    close_fd(&client->socket);
    free(client);
}

void name_server_adopt(struct name_server *server, int socket)
{
    adopt(server, socket, serve_stream);
}

void name_server_adopt_packets(struct name_server *server, int socket)
{
    adopt(server, socket, serve_packets);
}
