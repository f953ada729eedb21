#include "gateway/inspect/h2_memory.h"
#include "lib/base/mem.h"
#include "unit/unit.h"

#include <stdbool.h>
#include <sys/mman.h>

static bool is_resident(unsigned char *page)
{
    unsigned char state = 0;
    assert_int_equal(mincore(page, 1, &state), 0);
    return state & 1;
}

static void only_whole_pages_of_zeros_go(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    struct h2_memory memory = {0};
    nghttp2_mem mem = h2_memory_allocator(&memory);
    unsigned char *block = mem.malloc(3 * page + 10, mem.mem_user_data);
    block[2 * page - 1] = 7;
    block[3 * page] = 9;
    assert_true(is_resident(block + 2 * page));
    h2_memory_give_back(&memory);
    assert_false(is_resident(block + 2 * page));
    assert_int_equal(block[2 * page - 1], 7);
    assert_int_equal(block[3 * page], 9);
    mem.free(block, mem.mem_user_data);
}

static void a_block_that_is_freed_or_moved_is_forgotten(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    struct h2_memory memory = {0};
    nghttp2_mem mem = h2_memory_allocator(&memory);
    unsigned char *blocks[H2_MOST_BLOCKS + 1];
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++) {
        blocks[i] = mem.calloc(2, page, mem.mem_user_data);
        assert_int_equal(blocks[i][2 * page - 1], 0);
    }
    blocks[0][0] = 5;
    unsigned char *moved = mem.realloc(steal(blocks[0]), 8 * page, mem.mem_user_data);
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
        mem.free(blocks[i], mem.mem_user_data);
    assert_memory_equal(&memory, &(struct h2_memory){0}, sizeof memory);
    assert_int_equal(moved[0], 5);
    mem.free(moved, mem.mem_user_data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_pages_of_zeros_go),
        cmocka_unit_test(a_block_that_is_freed_or_moved_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
