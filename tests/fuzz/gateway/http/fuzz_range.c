/* The input is a Range value, a newline and a Content-Range value. */
#include "gateway/http/range.h"
#include "lib/base/mem.h"

enum {
    MARGIN = 8,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor got = cursor_over(data, size);
    struct cursor asked;
    if (!cursor_until(&got, '\n', &asked))
        return 0;
    struct http_request request = {.method = xstrdup("GET")};
    struct http_response response = {.status = 206};
    struct http_range range = {0};
    http_fields_add_bytes(&request.fields, "Range", strlen("Range"), asked.at, asked.left);
    http_fields_add_bytes(&response.fields, "Content-Range", strlen("Content-Range"), got.at,
                          got.left);
    http_range_widen(&range, &request, MARGIN);
    if (http_range_narrow(&range, &response) && range.keep > 0 && !range.is_suffix &&
        (range.keep > range.last - range.first + 1 ||
         (range.skip < MARGIN && range.skip != range.first)))
        abort();
    http_request_free(&request);
    http_response_free(&response);
    return 0;
}
