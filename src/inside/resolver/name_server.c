#include "inside/resolver/name_server.h"

#include "inside/resolver/probe.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    LONGEST_QUERY = 1232,
    LONGEST_DATAGRAM = 512,
    MOST_THREADS = 256,
    IDLE_SECONDS = 10,
};

struct client {
    struct network *network;
    int socket;
    void (*serve)(struct client *client); /* in its thread */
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
    autoclose int answer = probe_start(client->network->streams, &request);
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

static void forward_datagram(struct client *client)
{
    autobuf struct buf reply = {0};
    forward(client, LONGEST_DATAGRAM, &reply);
    send_datagram(client, &reply);
}

/* For a client with a thread. Returns false if its packet is no query. */
static bool answer(struct client *client, size_t len, size_t room, struct buf *reply)
{
    if (!dns_parse_query(cursor_over(client->packet, len), &client->query))
        return false;
    if (!capture_resolve(client->network->capture, &client->query, reply))
        forward(client, room, reply);
    return true;
}

static bool answer_in_stream(struct client *client)
{
    uint8_t head[2];
    if (recv(client->socket, head, sizeof head, MSG_WAITALL) != sizeof head)
        return false;
    size_t len = (size_t)head[0] << 8 | head[1];
    autobuf struct buf reply = {0};
    if (len == 0 || len > sizeof client->packet ||
        recv(client->socket, client->packet, len, MSG_WAITALL) != (ssize_t)len ||
        !answer(client, len, UINT16_MAX, &reply))
        return false;
    autobuf struct buf framed = {0};
    buf_add(&framed, (uint8_t[]){(uint8_t)(reply.len >> 8), (uint8_t)reply.len}, 2);
    buf_add(&framed, reply.data, reply.len);
    return send(client->socket, framed.data, framed.len, MSG_NOSIGNAL) == (ssize_t)framed.len;
}

static void serve_stream(struct client *client)
{
    struct timeval idle = {.tv_sec = IDLE_SECONDS};
    (void)setsockopt(client->socket, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof idle);
    (void)setsockopt(client->socket, SOL_SOCKET, SO_SNDTIMEO, &idle, sizeof idle);
    (void)fcntl(client->socket, F_SETFL, 0);
    while (answer_in_stream(client)) {
    }
    close_fd(&client->socket);
}

static void serve_packets(struct client *client)
{
    for (ssize_t len; (len = recv(client->socket, client->packet, sizeof client->packet, 0)) > 0;) {
        autobuf struct buf reply = {0};
        if (answer(client, (size_t)len, LONGEST_DATAGRAM, &reply))
            (void)send(client->socket, reply.data, reply.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    close_fd(&client->socket);
}

static void *run_thread(void *argument)
{
    autofree struct client *client = argument;
    client->serve(client);
    client->network->name_threads--;
    return NULL;
}

/* If this returns true, the thread has taken the client. */
static bool give_thread(struct client **client)
{
    struct network *network = (*client)->network;
    if (network->name_threads++ < MOST_THREADS && thread_start(run_thread, *client) == 0)
        *client = NULL;
    else
        network->name_threads--;
    return !*client;
}

void name_server_read(struct network *network, int socket)
{
    autofree struct client *client = xmalloc(sizeof *client);
    *client =
        (struct client){network, socket, forward_datagram, .address_len = sizeof client->address};
    ssize_t len = recvfrom(socket, client->packet, sizeof client->packet, 0,
                           (struct sockaddr *)&client->address, &client->address_len);
    if (len <= 0 || !dns_parse_query(cursor_over(client->packet, (size_t)len), &client->query))
        return;
    autobuf struct buf reply = {0};
    if (!capture_resolve(network->capture, &client->query, &reply)) {
        if (give_thread(&client))
            return;
        dns_write_reply(&client->query, DNS_SERVER_FAILURE, NULL, 0, &reply);
    }
    send_datagram(client, &reply);
}

void name_server_adopt(struct network *network, int socket, int type)
{
    autofree struct client *client = xmalloc(sizeof *client);
    *client = (struct client){network, socket,
                              .serve = type == SOCK_STREAM ? serve_stream : serve_packets};
    if (!give_thread(&client))
        close_fd(&socket);
}
