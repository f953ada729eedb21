#include "gateway/ruling.h"

#include <stdlib.h>

/* No verdict can add a line to a request or touch its framing. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ruling ruling;
    struct http_fields fields = {0};
    http_fields_add(&fields, "Content-Length", "5");
    if (ruling_parse(cursor_over(data, size), &ruling) && ruling.action == RULING_ALLOW)
        ruling_apply(&ruling, &(struct host){.text = "github.com"}, &fields);
    for (size_t i = 0; i < fields.count; i++)
        if (strpbrk(fields.items[i].name, ": \r\n") || strpbrk(fields.items[i].value, "\r\n"))
            abort();
    if (http_content_length(&fields) != 5 || http_fields_get(&fields, "Transfer-Encoding"))
        abort();
    http_fields_free(&fields);
    ruling_free(&ruling);
    return 0;
}
