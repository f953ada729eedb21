/* An allocator for one nghttp2 session that lets a quiet connection give memory back. nghttp2 keeps
 * a frame buffer of 16 KiB and a table of streams for as long as a session lives. Here such blocks
 * start on a page, and a page that holds only zeros goes back to the kernel, which supplies zeros
 * again at the next use. So nothing depends on what nghttp2 keeps in a block. */
#pragma once

#include <nghttp2/nghttp2.h>

enum {
    H2_MOST_BLOCKS = 4,
};

/* Zero-initialise it. It must outlive the session, and not move. */
struct h2_memory {
    struct h2_pages {
        unsigned char *start; /* NULL in a free slot */
        size_t size;
    } blocks[H2_MOST_BLOCKS];
};

nghttp2_mem h2_memory_allocator(struct h2_memory *memory);
/* Takes a struct h2_memory, as a timer's callback. Changes no byte, so it is safe at any time. */
void h2_memory_give_back(void *arg);
