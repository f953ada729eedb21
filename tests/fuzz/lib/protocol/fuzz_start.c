/* The input is laid over a valid start from its end, since it is the bytes of one build. Whatever
 * is accepted must come out the same when it is written and read again. */
#include "lib/base/mem.h"
#include "lib/protocol/start.h"

#include <assert.h>
#include <string.h>

static void start_free(struct start *start)
{
    policy_free(&start->policy);
    strv_free(&start->argv);
    strv_free(&start->environment);
    free(start->published);
    plan_free(&start->plan);
}

static bool relay(const struct buf *message, struct buf *again)
{
    __attribute__((cleanup(start_free))) struct start start = {0};
    struct error err;
    if (start_read(cursor_over(message->data, message->len), &start, &err) < 0)
        return false;
    start_write(again, &start, &start.policy);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    __attribute__((cleanup(start_free))) struct start start = {0};
    struct rule rule = {0};
    struct error err;
    strv_add(&start.argv, "true");
    assert(rule_parse(KEY_ALLOW_HOST, "a.example", &rule, &err) == 0);
    policy_add(&start.policy, &rule);
    autobuf struct buf first = {0};
    autobuf struct buf second = {0};
    autobuf struct buf third = {0};
    start_write(&first, &start, &start.policy);
    for (size_t i = 0; i < size && i < first.len; i++)
        first.data[first.len - 1 - i] = (char)(first.data[first.len - 1 - i] ^ data[i]);
    if (!relay(&first, &second)) {
        assert(size > 0);
        return 0;
    }
    assert(relay(&second, &third));
    assert(second.len == third.len && memcmp(second.data, third.data, third.len) == 0);
    return 0;
}
