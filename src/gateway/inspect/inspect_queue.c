#include "gateway/inspect/inspect_queue.h"

#include "lib/base/mem.h"

enum {
    LEAST_CAPACITY = 1024,
};

struct cursor queue_view(const struct queue *queue)
{
    return cursor_over(queue->data ? queue->data + queue->start : NULL, queue->len);
}

uint8_t *queue_reserve(struct queue *queue, size_t extra)
{
    if (!queue->data || queue->start + queue->len + extra > queue->cap) {
        size_t cap = 2 * queue->len + extra + LEAST_CAPACITY;
        struct queue grown = {.data = xmalloc(cap), .len = queue->len, .cap = cap};
        if (queue->data)
            memcpy(grown.data, queue->data + queue->start, queue->len);
        queue_free(queue);
        *queue = grown;
    }
    return queue->data + queue->start + queue->len;
}

void queue_commit(struct queue *queue, size_t used)
{
    queue->len += used;
    if (queue->len == 0)
        queue_free(queue);
}

void queue_add(struct queue *queue, const void *bytes, size_t len)
{
    if (len > 0) {
        memcpy(queue_reserve(queue, len), bytes, len);
        queue_commit(queue, len);
    }
}

void queue_add_buf(struct queue *queue, struct buf *buf)
{
    struct queue adopted = {.data = (uint8_t *)buf->data, .len = buf->len, .cap = buf->cap};
    *buf = (struct buf){0};
    queue_move(queue, &adopted);
}

void queue_move(struct queue *to, struct queue *from)
{
    if (to->len == 0 && from->len > 0) {
        queue_free(to);
        *to = *from;
        *from = (struct queue){0};
    } else if (from->data) {
        queue_add(to, from->data + from->start, from->len);
        queue_free(from);
    }
}

void queue_drop(struct queue *queue, size_t len)
{
    queue->start += len;
    queue->len -= len;
    if (queue->len == 0)
        queue_free(queue);
}

void queue_free(struct queue *queue)
{
    if (queue->data) {
        explicit_bzero(queue->data, queue->start + queue->len);
        free(queue->data);
    }
    *queue = (struct queue){0};
}
