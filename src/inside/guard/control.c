#include "inside/guard/control.h"

int control_next(struct cursor *rest, struct cmsghdr *header, struct cursor *data)
{
    struct cursor head;
    if (!cursor_take(rest, sizeof *header, &head))
        return 0;
    memcpy(header, head.at, sizeof *header);
    if (header->cmsg_len < sizeof *header ||
        !cursor_take(rest, header->cmsg_len - sizeof *header, data))
        return -1;
    /* The last message need not be padded. */
    if (!cursor_take(rest, CMSG_ALIGN(data->left) - data->left, NULL))
        rest->left = 0;
    return 1;
}
