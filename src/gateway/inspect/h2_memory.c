#include "gateway/inspect/h2_memory.h"

#include "lib/base/mem.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

/* NULL finds a free slot. */
static struct h2_pages *find_block(struct h2_memory *memory, const void *start)
{
    for_each_in (block, memory->blocks)
        if (block->start == start)
            return block;
    return NULL;
}

/* Returns a zeroed block that starts on a page, or NULL if an ordinary one must do. */
static void *new_block(struct h2_memory *memory, size_t size)
{
    size_t page = (size_t)getpagesize();
    struct h2_pages *block = size >= page ? find_block(memory, NULL) : NULL;
    void *start = NULL;
    if (!block || posix_memalign(&start, page, size) != 0)
        return NULL;
    *block = (struct h2_pages){.start = start, .size = size};
    return memset(start, 0, size);
}

static void forget_block(struct h2_memory *memory, const void *start)
{
    struct h2_pages *block = find_block(memory, start);
    if (block)
        *block = (struct h2_pages){0};
}

static void *allocate(size_t size, void *arg)
{
    void *start = new_block(arg, size);
    return start ? start : malloc(size);
}

static void *allocate_zeroed(size_t count, size_t size, void *arg)
{
    size_t total = 0;
    void *start = __builtin_mul_overflow(count, size, &total) ? NULL : new_block(arg, total);
    return start ? start : calloc(count, size);
}

static void *reallocate(void *old, size_t size, void *arg)
{
    if (!old)
        return allocate(size, arg);
    forget_block(arg, old);
    return realloc(old, size);
}

static void release(void *start, void *arg)
{
    forget_block(arg, start);
    free(start);
}

nghttp2_mem h2_memory_allocator(struct h2_memory *memory)
{
    return (nghttp2_mem){
        .mem_user_data = memory,
        .malloc = allocate,
        .free = release,
        .calloc = allocate_zeroed,
        .realloc = reallocate,
    };
}

static bool is_zero(const unsigned char *bytes, size_t len)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, len - 1) == 0;
}

/* A buffer fills from its start, so the pages to look for are the last. Only whole pages count: the
 * rest of a partial one belongs to others. */
void h2_memory_give_back(void *arg)
{
    const struct h2_memory *memory = arg;
    size_t page = (size_t)getpagesize();
    for_each_in (block, memory->blocks) {
        size_t end = block->size - block->size % page;
        size_t kept = end;
        while (kept > 0 && is_zero(block->start + kept - page, page))
            kept -= page;
        if (kept < end)
            (void)madvise(block->start + kept, end - kept, MADV_DONTNEED);
    }
}
