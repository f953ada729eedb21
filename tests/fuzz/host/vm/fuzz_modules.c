#include "host/vm/modules.h"

#include <assert.h>

/* The input is modules.dep or modules.builtin. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autostrv struct strv paths = {0};
    bool found = modules_resolve(cursor_over(data, size), "virtio_mmio", &paths);
    size_t count = paths.count;
    assert(modules_resolve(cursor_over(data, size), "virtio_mmio", &paths) == found);
    assert(paths.count == count && (found || count == 0));
    (void)modules_built_in(cursor_over(data, size), "virtio_mmio");
    return 0;
}
