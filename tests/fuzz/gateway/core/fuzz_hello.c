#include "gateway/core/hello.h"

#include <stdlib.h>

/* A whole hello is whole without what follows it, and is not whole a byte earlier. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hello hello;
    struct hello again;
    if (hello_parse(cursor_over(data, size), &hello) != HELLO_WHOLE)
        return 0;
    if (hello.size > size ||
        hello_parse(cursor_over(data, hello.size - 1), &again) != HELLO_PARTIAL ||
        hello_parse(cursor_over(data, hello.size), &again) != HELLO_WHOLE ||
        again.named != hello.named || (hello.named && !host_equal(&again.name, &hello.name)))
        abort();
    return 0;
}
