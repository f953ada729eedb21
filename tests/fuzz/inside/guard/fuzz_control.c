/* The guard must find every control message that the C library's own macros find. */
#include "inside/guard/control.h"
#include "lib/base/mem.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree uint8_t *aligned = xmalloc(size + 1);
    if (size > 0)
        memcpy(aligned, data, size);
    struct msghdr message = {.msg_control = aligned, .msg_controllen = size};
    struct cmsghdr *expected = CMSG_FIRSTHDR(&message);
    struct cursor rest = cursor_over(aligned, size);
    struct cmsghdr header;
    struct cursor body;
    int found = 0;
    while ((found = control_next(&rest, &header, &body)) > 0) {
        if (!expected || body.at != CMSG_DATA(expected) || body.at + body.left > aligned + size ||
            CMSG_LEN(body.left) != expected->cmsg_len)
            abort();
        expected = CMSG_NXTHDR(&message, expected);
    }
    if (found == 0 && expected)
        abort();
    return 0;
}
