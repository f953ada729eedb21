/* The guard must find every control message that the C library's own macros find. */
#include "base/mem.h"
#include "guard/control.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t len)
{
    autofree uint8_t *aligned = xmalloc(len + 1);
    if (len > 0)
        memcpy(aligned, input, len);
    struct msghdr message = {.msg_control = aligned, .msg_controllen = len};
    struct cmsghdr *expected = CMSG_FIRSTHDR(&message);
    struct cursor rest = cursor_over(aligned, len);
    struct cmsghdr header;
    struct cursor data;
    int found = 0;
    while ((found = control_next(&rest, &header, &data)) > 0) {
        if (!expected || data.at != CMSG_DATA(expected) || data.at + data.left > aligned + len ||
            CMSG_LEN(data.left) != expected->cmsg_len)
            abort();
        expected = CMSG_NXTHDR(&message, expected);
    }
    if (found == 0 && expected)
        abort();
    return 0;
}
