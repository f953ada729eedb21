/* Init starts as a copy of the launcher, which has read settings that hold secrets, partly through
 * libraries. So in this program free() and realloc() wipe what they give back, for every caller.
 * See sandbox/forget.h for the rest of init's memory. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* The address sanitizer must see these calls itself. */
#if !defined(__SANITIZE_ADDRESS__) && !__has_feature(address_sanitizer)

static void (*allocator_free)(void *);

__attribute__((constructor)) static void find_allocator(void)
{
    allocator_free = dlsym(RTLD_NEXT, "free");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void free(void *memory)
{
    if (!memory || !allocator_free)
        return;
    explicit_bzero(memory, malloc_usable_size(memory));
    allocator_free(memory);
}

/* It never shrinks a block, and grows one by at least half, so that repeated calls stay linear. */
void *realloc(void *memory, size_t size)
{
    size_t room = memory ? malloc_usable_size(memory) : 0;
    if (memory && size <= room)
        return memory;
    void *larger = malloc(size > room + room / 2 ? size : room + room / 2);
    if (larger && memory) {
        memcpy(larger, memory, room);
        free(memory);
    }
    return larger;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
