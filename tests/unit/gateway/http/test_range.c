#include "gateway/http/range.h"

#include "lib/base/mem.h"
#include "unit/unit.h"

static const char whole[] = "abcdefghijklmnopqrstuvwxyz";

static void widen(const char *method, const char *asked, const char *sent, struct http_range *range)
{
    struct http_request request = {.method = xstrdup(method)};
    http_fields_add(&request.fields, "Range", asked);
    http_range_widen(range, &request, 3);
    const char *value = http_fields_get(&request.fields, "Range");
    assert_string_equal(value ? value : "", sent);
    http_request_free(&request);
}

static struct http_response part(int first, int last)
{
    struct http_response response = {.status = 206, .has_body = true};
    autofree char *described = xasprintf("bytes %d-%d/26", first, last);
    http_fields_add(&response.fields, "Content-Range", described);
    http_fields_add(&response.fields, "x-amz-checksum-crc32", "AAAA");
    return response;
}

static void test_the_client_gets_its_own_range(void **state)
{
    (void)state;
    static const struct {
        const char *asked, *sent;
        int first, last;
        const char *described, *body;
    } cases[] = {
        {"bytes=10-11", "bytes=7-14", 7, 14, "bytes 10-11/26", "kl"},
        {"bytes=1-1", "bytes=0-4", 0, 4, "bytes 1-1/26", "b"},
        {"bytes=24-", "bytes=21-", 21, 25, "bytes 24-25/26", "yz"},
        {"bytes=23-99", "bytes=20-102", 20, 25, "bytes 23-25/26", "xyz"},
        {"bytes=-2", "bytes=-5", 21, 25, "bytes 24-25/26", "yz"},
        {"bytes=4-", "bytes=1-", 1, 8, "bytes 4-5/26", "ef"},
        {"bytes=26-", "bytes=23-", 23, 25, "bytes */26", ""},
        {"bytes=-0", "bytes=-3", 23, 25, "bytes */26", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct http_range range = {0};
        widen("GET", cases[i].asked, cases[i].sent, &range);
        struct http_response response = part(cases[i].first, cases[i].last);
        assert_true(http_range_narrow(&range, &response));
        assert_int_equal(response.status, cases[i].body[0] ? 206 : 416);
        assert_string_equal(http_fields_get(&response.fields, "Content-Range"), cases[i].described);
        assert_int_equal(http_content_length(&response.fields), strlen(cases[i].body));
        assert_null(http_fields_get(&response.fields, "x-amz-checksum-crc32"));
        autobuf struct buf body = {0};
        for (int at = cases[i].first; at <= cases[i].last; at++) {
            struct cursor kept = http_range_cut(&range, cursor_over(whole + at, 1));
            buf_add(&body, kept.at, kept.left);
        }
        assert_string_equal(buf_text(&body), cases[i].body);
        http_response_free(&response);
    }
}

static void test_a_part_without_its_margins_is_unusable(void **state)
{
    (void)state;
    static const int parts[][2] = {{10, 11}, {8, 14}, {7, 12}, {14, 7}};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct http_range range = {0};
        widen("GET", "bytes=10-11", "bytes=7-14", &range);
        struct http_response response = part(parts[i][0], parts[i][1]);
        assert_false(http_range_narrow(&range, &response));
        http_response_free(&response);
    }
}

static void test_other_byte_ranges_are_removed(void **state)
{
    (void)state;
    widen("GET", "bytes=0-1,4-5", "", &(struct http_range){0});
    widen("GET", "bytes = 0-1", "", &(struct http_range){0});
    widen("GET", "bytes=5-1", "", &(struct http_range){0});
    widen("POST", "bytes=0-1", "", &(struct http_range){0});
    widen("GET", "items=0-9", "items=0-9", &(struct http_range){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_client_gets_its_own_range),
        cmocka_unit_test(test_a_part_without_its_margins_is_unusable),
        cmocka_unit_test(test_other_byte_ranges_are_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
