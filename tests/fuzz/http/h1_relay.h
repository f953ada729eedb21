/* What the two HTTP/1.1 fuzzers check. A stream of messages means the same however it is cut into
 * reads, and what is forwarded for it means the same again, with no byte left over. */
#pragma once

#include "gateway/http/h1_write.h"
#include "lib/base/mem.h"

#include <strings.h>

/* Of one message, or of several in a row. */
struct reading {
    struct buf meaning;   /* all that a recipient learns, without the framing */
    struct buf forwarded; /* what the gateway would send on */
};

struct head {
    struct reading reading;
    struct h1_body in, out;
    bool is_last; /* what follows is not HTTP */
};

typedef enum h1_result head_reader(struct cursor *input, const char *method, struct head *head,
                                   struct h1_problem *problem);

struct relay {
    head_reader *read_head;
    const char *method; /* that responses answer */
    size_t step;        /* bytes in a read */
    struct cursor input;
    size_t unread;
    struct reading whole; /* the messages that were complete */
    struct buf partial;   /* the body of the one that was not */
    struct h1_problem problem;
};

static inline void add_fields(const struct http_fields *fields, struct buf *meaning)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct http_field *field = &fields->items[i];
        if (!http_is_token(field->name, strlen(field->name)) || strpbrk(field->value, "\r\n") ||
            strcasecmp(field->name, "Transfer-Encoding") == 0)
            abort();
        /* The writer may add a length of zero. */
        if (strcasecmp(field->name, "Content-Length") != 0)
            buf_printf(meaning, "%s\n%s\n", field->name, field->value);
    }
}

static inline void add_buf(struct buf *out, const struct buf *more)
{
    buf_add(out, buf_text(more), more->len);
}

static inline bool read_more(struct relay *relay)
{
    size_t len = relay->unread < relay->step ? relay->unread : relay->step;
    relay->input.left += len;
    relay->unread -= len;
    return len > 0;
}

static inline bool read_body(struct relay *relay, struct h1_body *body,
                             struct http_fields *trailers)
{
    struct cursor piece;
    enum h1_result result;
    do {
        result = h1_parse_body(body, &relay->input, &piece, trailers, &relay->problem);
        buf_add(&relay->partial, piece.at, piece.left);
    } while (result == H1_MORE && (piece.left > 0 || read_more(relay)));
    return result == H1_DONE || (result == H1_MORE && body->framing == H1_UNTIL_CLOSE);
}

static inline void forward(struct relay *relay, const struct head *head,
                           const struct http_fields *trailers)
{
    struct reading *whole = &relay->whole;
    size_t len = relay->partial.len;
    add_buf(&whole->meaning, &head->reading.meaning);
    buf_printf(&whole->meaning, "body of %zu\n", len);
    add_buf(&whole->meaning, &relay->partial);
    add_fields(trailers, &whole->meaning);

    add_buf(&whole->forwarded, &head->reading.forwarded);
    bool chunked = head->out.framing == H1_CHUNKED;
    if (!chunked && head->out.left != len)
        abort();
    if (chunked && len > 0)
        buf_printf(&whole->forwarded, "%zx\r\n", len);
    add_buf(&whole->forwarded, &relay->partial);
    if (chunked && len > 0)
        buf_add_text(&whole->forwarded, "\r\n");
    if (chunked)
        h1_write_last_chunk(trailers, &whole->forwarded);
    buf_free(&relay->partial);
}

static inline void reading_free(struct reading *reading)
{
    buf_free(&reading->meaning);
    buf_free(&reading->forwarded);
}

static inline bool relay_message(struct relay *relay)
{
    struct head head = {0};
    struct http_fields trailers = {0};
    enum h1_result result;
    do
        result = relay->read_head(&relay->input, relay->method, &head, &relay->problem);
    while (result == H1_MORE && read_more(relay));
    bool is_whole = result == H1_DONE && read_body(relay, &head.in, &trailers);
    if (is_whole)
        forward(relay, &head, &trailers);
    http_fields_free(&trailers);
    reading_free(&head.reading);
    return is_whole && !head.is_last;
}

static inline struct relay relay_all(head_reader *read_head, const char *method, const void *bytes,
                                     size_t size, size_t step)
{
    struct relay relay = {.read_head = read_head,
                          .method = method,
                          .step = step,
                          .input = cursor_over(bytes, 0),
                          .unread = size};
    while (relay_message(&relay))
        continue;
    return relay;
}

static inline bool same_bytes(const struct buf *left, const struct buf *right)
{
    return left->len == right->len && memcmp(buf_text(left), buf_text(right), left->len) == 0;
}

static inline void relay_free(struct relay *relay)
{
    reading_free(&relay->whole);
    buf_free(&relay->partial);
}

static inline void check_relay(head_reader *read_head, const char *method, const uint8_t *data,
                               size_t size)
{
    struct relay once = relay_all(read_head, method, data, size, size);
    struct relay split = relay_all(read_head, method, data, size, 1 + size / 256);
    const struct buf *sent = &once.whole.forwarded;
    if (!same_bytes(sent, &split.whole.forwarded) || !same_bytes(&once.partial, &split.partial) ||
        once.problem.status != split.problem.status)
        abort();

    struct relay again = relay_all(read_head, method, buf_text(sent), sent->len, sent->len);
    /* Writing can take a head over a limit. */
    bool outgrown = again.problem.status == 431 || again.problem.status == 414;
    if (!outgrown && (!same_bytes(&once.whole.meaning, &again.whole.meaning) ||
                      again.input.left + again.unread > 0))
        abort();
    relay_free(&once);
    relay_free(&split);
    relay_free(&again);
}
