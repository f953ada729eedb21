/* The input is a connection's messages, each after its length. */
#include "gateway/signer/ssh_filter.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct ssh_session session = {0};
    bool bound = false;
    for (struct cursor message; cursor_counted(&input, 4, &message);) {
        enum ssh_request request = ssh_filter_read(&session, message);
        if ((request == SSH_SIGN_IN && !bound) || (request == SSH_BIND && bound))
            abort();
        bound |= request == SSH_BIND;
    }
    buf_free(&session.host_key);
    buf_free(&session.id);
    return 0;
}
