#include "stage/digest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)digest_git_index(cursor_over(data, size));
    return 0;
}
