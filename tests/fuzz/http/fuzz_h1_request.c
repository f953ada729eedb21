/* Whatever is accepted must be forwarded as one request that reads the same again. */
#include "base/mem.h"
#include "base/text.h"
#include "http/h1_write.h"

static void check_forwarding(struct http_request *request, const struct h1_facts *facts)
{
    autobuf struct buf sent = {0};
    struct h1_body body = h1_write_request(request, &(struct h1_request_options){0}, &sent);
    struct cursor input = cursor_over(sent.data, sent.len);
    struct http_request again;
    struct h1_facts facts_again;
    struct h1_problem problem;
    enum h1_result result = h1_parse_request(&input, &again, &facts_again, &problem);
    if (result == H1_BAD && problem.status == 431)
        return;
    if (result != H1_DONE || input.left > 0 || !streq(again.method, request->method) ||
        !streq(again.target, request->target) || !streq(again.authority, request->authority) ||
        body.framing != facts->body.framing || facts_again.body.framing != body.framing ||
        facts_again.body.left != facts->body.left)
        abort();
    http_request_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct http_request request;
    struct h1_facts facts;
    struct h1_problem problem;
    enum h1_result result = H1_DONE;
    while (result == H1_DONE && h1_parse_request(&input, &request, &facts, &problem) == H1_DONE) {
        if (request.authority && facts.form != H1_AUTHORITY)
            check_forwarding(&request, &facts);
        struct cursor piece;
        do
            result = h1_parse_body(&facts.body, &input, &piece, &request.fields, &problem);
        while (result == H1_MORE && piece.left > 0);
        http_request_free(&request);
    }
    return 0;
}
