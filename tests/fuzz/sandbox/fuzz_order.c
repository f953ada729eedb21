/* Input: the strings of a job. What is accepted has a directory and a command, and invents nothing.
 */
#include "base/mem.h"
#include "sandbox/order.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct order order = {0};
    struct msg msg = {.type = MSG_JOB, .fd_count = ORDER_FDS};
    buf_add(&msg.body, &order.setting, sizeof order.setting);
    buf_add(&msg.body, data, size);
    if (order_read(&msg, &order) == 0) {
        size_t kept = strlen(order.directory) + 2;
        for_each_string (argument, &order.argv)
            kept += strlen(*argument) + 2;
        for_each_string (variable, &order.environment)
            kept += strlen(*variable) + 2;
        if (order.argv.count == 0 || kept > size)
            abort();
    }
    order_free(&order);
    buf_free(&msg.body);
    return 0;
}
