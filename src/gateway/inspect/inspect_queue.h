/* Bytes on their way: added at the end, dropped from the start. Zero-initialise it. Its memory is
 * wiped whenever it is given back, because the bytes may hold a secret. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

struct queue {
    uint8_t *data;
    size_t start;
    size_t len;
    size_t cap;
};

struct cursor queue_view(const struct queue *queue);
/* Returns room for `extra` bytes; queue_commit() counts those that were used. */
uint8_t *queue_reserve(struct queue *queue, size_t extra);
void queue_commit(struct queue *queue, size_t used);
void queue_add(struct queue *queue, const void *bytes, size_t len);
/* Adds the buffer's content, then wipes and frees the buffer. */
void queue_add_buf(struct queue *queue, struct buf *buf);
/* Moves everything, without a copy if `to` is empty. */
void queue_move(struct queue *to, struct queue *from);
/* An emptied queue holds no memory. */
void queue_drop(struct queue *queue, size_t len);
void queue_free(struct queue *queue);
