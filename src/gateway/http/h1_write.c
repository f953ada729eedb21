#include "gateway/http/h1_write.h"

#include "lib/base/text.h"

enum {
    HEAD_SLACK = 512,
};

/* Room is made once, so that growing leaves no copy of a secret in freed memory. */
static void make_room(const struct http_fields *fields, size_t other_bytes, struct buf *out)
{
    size_t size = other_bytes + HEAD_SLACK;
    for (size_t i = 0; i < fields->count; i++)
        size += strlen(fields->items[i].name) + strlen(fields->items[i].value) + strlen(": \r\n");
    (void)buf_reserve(out, size);
}

static void write_field(const char *name, const char *value, struct buf *out)
{
    buf_add_text(out, name);
    buf_add_text(out, ": ");
    buf_add_text(out, value);
    buf_add_text(out, "\r\n");
}

static void write_fields(const struct http_fields *fields, struct buf *out)
{
    for (size_t i = 0; i < fields->count; i++)
        write_field(fields->items[i].name, fields->items[i].value, out);
}

static struct h1_body write_framing(const struct http_fields *fields, bool can_chunk,
                                    struct buf *out)
{
    int64_t length = http_content_length(fields);
    if (length >= 0)
        return (struct h1_body){.framing = H1_LENGTH, .left = (uint64_t)length};
    if (!can_chunk)
        return (struct h1_body){.framing = H1_UNTIL_CLOSE};
    write_field("Transfer-Encoding", "chunked", out);
    return (struct h1_body){.framing = H1_CHUNKED};
}

static void write_request_line(const struct http_request *request, bool absolute, struct buf *out)
{
    buf_add_text(out, request->method);
    buf_add_text(out, absolute ? " http://" : " ");
    if (absolute)
        buf_add_text(out, request->authority);
    if (!absolute || request->target[0] == '/')
        buf_add_text(out, request->target);
    buf_add_text(out, " HTTP/1.1\r\n");
}

struct h1_body h1_write_request(const struct http_request *request,
                                const struct h1_request_options *options, struct buf *out)
{
    const struct http_fields *fields = &request->fields;
    size_t other_bytes = strlen(request->target) + 2 * strlen(request->authority);
    other_bytes += request->upgrade ? strlen(request->upgrade) : 0;
    other_bytes += options->proxy_authorization ? strlen(options->proxy_authorization) : 0;
    make_room(fields, other_bytes + strlen(request->method), out);
    write_request_line(request, options->absolute_form, out);
    write_field("Host", request->authority, out);
    write_fields(fields, out);
    if (options->proxy_authorization)
        write_field("Proxy-Authorization", options->proxy_authorization, out);

    struct h1_body body = {.framing = H1_NO_BODY};
    const char *method = request->method;
    if (request->has_body)
        body = write_framing(fields, true, out);
    else if (http_content_length(fields) < 0 && streq_any(method, "POST", "PUT"))
        write_field("Content-Length", "0", out);

    bool has_te = http_fields_get(fields, "TE") != NULL;
    if (request->upgrade) {
        write_field("Upgrade", request->upgrade, out);
        write_field("Connection", has_te ? "Upgrade, TE" : "Upgrade", out);
    } else if (options->close) {
        write_field("Connection", has_te ? "close, TE" : "close", out);
    } else if (has_te) {
        write_field("Connection", "TE", out);
    }
    buf_add_text(out, "\r\n");
    return body;
}

struct h1_body h1_write_response(const struct http_response *response, const char *method,
                                 struct h1_facts *client, struct buf *out)
{
    const struct http_fields *fields = &response->fields;
    const char *reason = response->reason ? response->reason : http_status_phrase(response->status);
    make_room(fields, strlen(reason), out);
    buf_printf(out, "HTTP/1.1 %d %s\r\n", response->status, reason);
    write_fields(fields, out);

    struct h1_body body = {.framing = H1_NO_BODY};
    if (response->has_body)
        body = write_framing(fields, client->minor > 0, out);
    else if (http_status_has_body(response->status, method) && http_content_length(fields) < 0)
        write_field("Content-Length", "0", out);
    if (body.framing == H1_UNTIL_CLOSE)
        client->keep_alive = false;

    if (response->upgrade) {
        write_field("Upgrade", response->upgrade, out);
        write_field("Connection", "Upgrade", out);
        body.framing = H1_UNTIL_CLOSE;
    } else if (response->status >= 200 && (!client->keep_alive || client->minor == 0)) {
        write_field("Connection", client->keep_alive ? "keep-alive" : "close", out);
    }
    buf_add_text(out, "\r\n");
    return body;
}

void h1_write_last_chunk(const struct http_fields *trailers, struct buf *out)
{
    buf_add_text(out, "0\r\n");
    write_fields(trailers, out);
    buf_add_text(out, "\r\n");
}
