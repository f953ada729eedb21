#include "fuzz/http/h1_relay.h"

static enum h1_result read_request(struct cursor *input, const char *method, struct head *head,
                                   struct h1_problem *problem)
{
    (void)method;
    struct http_request request;
    struct h1_facts facts;
    enum h1_result result = h1_parse_request(input, &request, &facts, problem);
    if (result != H1_DONE)
        return result;
    if (!request.authority)
        request.authority = xstrdup("default");
    /* The gateway forwards no CONNECT. */
    if (facts.form == H1_AUTHORITY) {
        result = H1_BAD;
    } else {
        buf_printf(&head->reading.meaning, "%s\n%s\n%s\n%s\n", request.method, request.authority,
                   request.target, request.upgrade ? request.upgrade : "");
        add_fields(&request.fields, &head->reading.meaning);
        const struct h1_request_options options = {.close = !facts.keep_alive};
        head->in = facts.body;
        head->out = h1_write_request(&request, &options, &head->reading.forwarded);
    }
    http_request_free(&request);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_relay(read_request, NULL, data, size);
    return 0;
}
