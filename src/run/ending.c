#include "run/ending.h"

#include "base/mem.h"
#include "base/text.h"

bool ending_take(const struct front *front, struct run_result *result)
{
    result->exit_status = front_exit_status(front);
    result->interrupted = front_was_interrupted(front);
    result->failure = front->failure;
    if (front->terminal.filter.dropped_clipboard)
        text_add_notice(&result->summary, "the command's use of your terminal's clipboard was "
                                          "dropped; to copy text, select it in the terminal");
    return !front->has_status && !front->timed_out;
}

bool ending_explain(const struct policy *policy, const struct limits *limits, bool timed_out,
                    struct strv *reasons)
{
    bool out_of_memory = limits_explain(limits, reasons);
    const struct rule *timeout = timed_out ? policy_get(policy, KEY_TIMEOUT) : NULL;
    if (timeout)
        strv_add_owned(reasons, xasprintf("the command was ended by the time limit (--timeout %s)",
                                          timeout->text));
    return out_of_memory;
}
