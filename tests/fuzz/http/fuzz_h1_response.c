/* Whatever is accepted must be forwarded as one response with the same status and length. */
#include "base/mem.h"
#include "http/h1_write.h"

static void check_forwarding(const struct http_response *response, const struct h1_facts *facts)
{
    autobuf struct buf sent = {0};
    struct h1_facts client = {.minor = 1, .keep_alive = true};
    (void)h1_write_response(response, "GET", &client, &sent);
    struct cursor input = cursor_over(sent.data, sent.len);
    struct http_response again;
    struct h1_facts facts_again;
    struct h1_problem problem;
    enum h1_result result = h1_parse_response(&input, "GET", &again, &facts_again, &problem);
    if (result == H1_BAD && problem.status == 431)
        return;
    if (result != H1_DONE || input.left > 0 || again.status != response->status ||
        again.has_body != response->has_body || facts_again.body.left != facts->body.left)
        abort();
    http_response_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct http_response response;
    struct h1_facts facts;
    struct h1_problem problem;
    while (h1_parse_response(&input, "GET", &response, &facts, &problem) == H1_DONE) {
        check_forwarding(&response, &facts);
        struct cursor piece;
        while (h1_parse_body(&facts.body, &input, &piece, &response.fields, &problem) == H1_MORE &&
               piece.left > 0)
            continue;
        http_response_free(&response);
    }
    return 0;
}
