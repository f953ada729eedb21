/* Input: a guest's start message after its head. One that is accepted can be sent again. */
#include "base/mem.h"
#include "tunnel/start.h"

/* Reads a message and, if it is accepted, writes it to `again`. */
static bool relay(const struct buf *message, struct buf *again)
{
    struct start start = {0};
    struct error err;
    bool accepted = start_read(cursor_over(message->data, message->len), &start, &err) == 0;
    if (accepted)
        start_write(again, &start.head, &start.policy, start.argv.items, start.environment.items);
    policy_free(&start.policy);
    strv_free(&start.argv);
    strv_free(&start.environment);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct start_head head;
    autobuf struct buf first = {0};
    autobuf struct buf second = {0};
    autobuf struct buf third = {0};
    buf_add(&first, &head, sizeof head);
    buf_add(&first, data, size);
    if (relay(&first, &second) && (!relay(&second, &third) || second.len != third.len ||
                                   memcmp(second.data, third.data, second.len) != 0))
        abort();
    return 0;
}
