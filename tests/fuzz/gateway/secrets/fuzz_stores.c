/* A trust store, as PEM and as JKS. */
#include "gateway/secrets/jks.h"
#include "gateway/secrets/pem.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    autobuf struct buf once = {0};
    autobuf struct buf twice = {0};
    size_t count = pem_copy(&once, input);
    size_t again = pem_copy(&twice, bytes_of_buf(&once));
    assert(count == again && bytes_equal(bytes_of_buf(&once), bytes_of_buf(&twice)));
    autobuf struct buf store = {0};
    buf_add_bytes(&store, input);
    if (!jks_extend(&store, 0, input)) {
        buf_truncate(&store, 0);
        jks_make(&store, input);
    }
    size_t len = store.len;
    bool extended = jks_extend(&store, 0, cursor_over("", 0));
    assert(extended && store.len == len);
    return 0;
}
