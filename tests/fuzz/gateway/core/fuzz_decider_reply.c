#include "gateway/core/decider_reply.h"

#include <stdlib.h>

/* No verdict can add a line to a request or touch its framing. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct decider_reply decider_reply;
    struct http_fields fields = {0};
    http_fields_add(&fields, "Content-Length", "5");
    if (decider_reply_parse(cursor_over(data, size), &decider_reply) &&
        decider_reply.action == DECIDER_REPLY_ALLOW)
        decider_reply_apply(&decider_reply, &(struct host){.text = "github.com"}, &fields);
    for (size_t i = 0; i < fields.count; i++)
        if (strpbrk(fields.items[i].name, ": \r\n") || strpbrk(fields.items[i].value, "\r\n"))
            abort();
    if (http_content_length(&fields) != 5 || http_fields_get(&fields, "Transfer-Encoding"))
        abort();
    http_fields_free(&fields);
    json_decref(decider_reply.frame);
    return 0;
}
