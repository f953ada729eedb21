#include "host/vm/kernel.h"

#include <assert.h>
#include <stdlib.h>

/* The input is the start of a kernel image. The release becomes part of a path. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *release = kernel_release(cursor_over(data, size));
    assert(!release || (*release && *release != '.' && !strchr(release, '/')));
    free(release);
    return 0;
}
