#include "fuzz/http/h1_relay.h"

static enum h1_result read_response(struct cursor *input, const char *method, struct head *head,
                                    struct h1_problem *problem)
{
    struct http_response response;
    struct h1_facts facts;
    enum h1_result result = h1_parse_response(input, method, &response, &facts, problem);
    if (result != H1_DONE)
        return result;
    buf_printf(&head->reading.meaning, "%d\n%s\n%s\n", response.status, response.reason,
               response.upgrade ? response.upgrade : "");
    add_fields(&response.fields, &head->reading.meaning);
    struct h1_facts client = {.minor = 1, .keep_alive = true};
    head->in = facts.body;
    head->out = h1_write_response(&response, method, &client, &head->reading.forwarded);
    head->is_last = response.status == 101;
    http_response_free(&response);
    return H1_DONE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_relay(read_response, "GET", data, size);
    check_relay(read_response, "HEAD", data, size);
    check_relay(read_response, "CONNECT", data, size);
    return 0;
}
