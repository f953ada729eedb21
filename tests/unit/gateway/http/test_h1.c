#include "gateway/http/h1_write.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "unit/unit.h"

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"

static struct cursor over(const char *text)
{
    return cursor_over(text, strlen(text));
}

static void assert_forwarded_as(const char *text, const char *expected)
{
    struct cursor input = over(text);
    struct http_request request;
    struct h1_facts facts;
    struct h1_problem problem;
    autobuf struct buf out = {0};
    assert_int_equal(h1_parse_request(&input, &request, &facts, &problem), H1_DONE);
    assert_int_equal(input.left, 0);
    (void)h1_write_request(&request, &(struct h1_request_options){0}, &out);
    assert_string_equal(out.data, expected);
    http_request_free(&request);
}

static void assert_refused(struct cursor input, int status, const char *words)
{
    struct http_request request;
    struct h1_facts facts;
    struct h1_problem problem;
    assert_int_equal(h1_parse_request(&input, &request, &facts, &problem), H1_BAD);
    assert_int_equal(problem.status, status);
    if (!strstr(problem.reason, words))
        fail_msg("\"%s\" does not say \"%s\"", problem.reason, words);
}

static void test_a_request_is_written_from_what_was_parsed(void **state)
{
    (void)state;
    assert_forwarded_as("\r\nGET /@a%2fb?q={1}#x HTTP/1.0\r\nA: \t1 \r\nhOsT:a\r\nB:\r\n\r\n",
                        "GET /@a%2fb?q={1} HTTP/1.1\r\nHost: a\r\nA: 1\r\nB: \r\n\r\n");
    assert_forwarded_as("GET HTTP://a:81?q HTTP/1.1\r\nHost: b\r\n\r\n",
                        "GET /?q HTTP/1.1\r\nHost: a:81\r\n\r\n");
    assert_forwarded_as("OPTIONS http://a HTTP/1.0\r\nExpect: 100-continue\r\n\r\n",
                        "OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n");
    assert_forwarded_as(POST "Transfer-Encoding: Chunked\r\n\r\n",
                        POST "Transfer-Encoding: chunked\r\n\r\n");
}

static void test_fields_of_one_connection_are_not_forwarded(void **state)
{
    (void)state;
    assert_forwarded_as(POST "Connection: x, Content-Length, host\r\nX: 1\r\nKeep-Alive: 1\r\n"
                             "Upgrade: y\r\nContent-Length: 3\r\nTE: gzip, trailers\r\n\r\n",
                        POST "Content-Length: 3\r\nTE: trailers\r\nConnection: TE\r\n\r\n");
}

static void test_ambiguous_requests_are_refused_with_the_reason(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "both"},
        {POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", "more than one Content-Length"},
        {POST "Content-Length: +1\r\n\r\n", "not a number"},
        {POST "Content-Length: 1, 1\r\n\r\n", "not a number"},
        {POST "Content-Length:\r\n\r\n", "not a number"},
        {POST "Content-Length: 9223372036854775808\r\n\r\n", "not a number"},
        {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "chunked"},
        {POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", "chunked"},
        {POST "Transfer-Encoding : chunked\r\n\r\n", "valid name"},
        {POST "A: 1\r\n b\r\n\r\n", "folded"},
        {POST "A: 1\rB: 2\r\n\r\n", "control"},
        {POST "A: 1\nB: 2\r\n\r\n", "bare line feed"},
        {POST "Host: a\r\n\r\n", "more than one Host"},
        {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "HTTP/1.0"},
        {"GET / HTTP/1.1\r\n\r\n", "no Host"},
        {"GET http://a/ HTTP/1.1\r\n\r\n", "no Host"},
        {"GET  / HTTP/1.1\r\nHost: a\r\n\r\n", "version"},
        {"GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n", "control"},
        {"GET * HTTP/1.1\r\nHost: a\r\n\r\n", "neither a path"},
        {"GET #a HTTP/1.1\r\nHost: a\r\n\r\n", "neither a path"},
        {"GET ftp://a/ HTTP/1.1\r\nHost: a\r\n\r\n", "neither a path"},
        {"GET http://a@b/ HTTP/1.1\r\nHost: a\r\n\r\n", "user name"},
        {"\r\n\r\n", "empty"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_refused(over(cases[i][0]), 400, cases[i][1]);
    assert_refused(over("GET / HTTP/2.0\r\n\r\n"), 505, "version");
    static const char with_nul[] = POST "A: \0\r\n\r\n";
    assert_refused(cursor_over(with_nul, sizeof with_nul - 1), 400, "control");
}

static void test_a_head_is_capped_in_bytes_and_in_fields(void **state)
{
    (void)state;
    autobuf struct buf large = {0};
    int room = HTTP_HEAD_MAX - (int)strlen(POST "Content-Length: 1\r\nA: \r\n\r\n");
    buf_printf(&large, POST "Content-Length: 1\r\nA: %0*d\r\n\r\n", room, 0);
    assert_forwarded_as(large.data, large.data);
    buf_truncate(&large, 0);
    buf_printf(&large, POST "Content-Length: 1\r\nA: %0*d\r\n\r\n", room + 1, 0);
    assert_refused(over(large.data), 431, "64 KiB");
    buf_truncate(&large, 0);
    buf_printf(&large, "GET /%0*d", HTTP_HEAD_MAX, 0);
    assert_refused(over(large.data), 414, "request line");

    autobuf struct buf many = {0};
    buf_add_text(&many, "GET / HTTP/1.1\r\nHost: a\r\n");
    for (int i = 1; i < HTTP_FIELDS_MAX; i++)
        buf_add_text(&many, "A: 1\r\n");
    autofree char *full = xasprintf("%s\r\n", many.data);
    assert_forwarded_as(full, full);
    buf_add_text(&many, "A: 1\r\n\r\n");
    assert_refused(over(many.data), 431, "256");
}

static void test_a_response_is_framed_by_its_status_method_and_fields(void **state)
{
    (void)state;
    static const struct {
        const char *method;
        const char *text;
        int framing; /* -1: refused */
        bool keep_alive;
    } cases[] = {
        {"GET", "HTTP/1.1 200\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\n", H1_LENGTH, true},
        {"GET", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\n", -1, false},
        {"GET", "HTTP/1.1 200 OK\r\n\r\n", H1_UNTIL_CLOSE, false},
        {"GET", "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", H1_NO_BODY, false},
        {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", H1_NO_BODY, true},
        {"GET", "HTTP/1.1 304 x\r\nTransfer-Encoding: chunked\r\n\r\n", H1_NO_BODY, true},
        {"GET", "HTTP/1.1 204 x\r\nContent-Length: x\r\nTE: trailers\r\n\r\n", H1_NO_BODY, false},
        {"HEAD", "HTTP/1.1 200 x\r\nTransfer-Encoding: gzip\r\n\r\n", H1_NO_BODY, false},
        {"CONNECT", "HTTP/1.0 200 x\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
         H1_NO_BODY, false},
        {"CONNECT", "HTTP/1.1 403 x\r\nContent-Length: x\r\n\r\n", -1, false},
        {"GET", "HTTP/1.1 103 \r\n\r\n", H1_NO_BODY, true},
        {"GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", H1_CHUNKED, true},
        {"GET", "HTTP/1.1 200 OK\nContent-Length : 2\n\n", H1_LENGTH, true},
        {"GET", "HTTP/1.1 200 OK\r\nA: 1\r\n b\r\n\r\n", -1, false},
        {"GET", "HTTP/1.1 099 x\r\n\r\n", -1, false},
        {"GET", "HTTP/1.1 2000 x\r\n\r\n", -1, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct cursor input = over(cases[i].text);
        struct http_response head;
        struct h1_facts facts;
        struct h1_problem problem;
        enum h1_result result = h1_parse_response(&input, cases[i].method, &head, &facts, &problem);
        assert_int_equal(result, cases[i].framing < 0 ? H1_BAD : H1_DONE);
        if (result == H1_DONE) {
            assert_int_equal(facts.body.framing, cases[i].framing);
            assert_int_equal(facts.keep_alive, cases[i].keep_alive);
            assert_int_equal(head.fields.count, http_content_length(&head.fields) >= 0);
            http_response_free(&head);
        }
    }
}

/* Takes a whole request, and returns the number of its trailers. */
static size_t take_request(const char *text, struct http_request *request, struct h1_facts *facts)
{
    struct cursor input = over(text);
    struct cursor data;
    struct http_fields trailers = {0};
    struct h1_problem problem;
    assert_int_equal(h1_parse_request(&input, request, facts, &problem), H1_DONE);
    assert_int_equal(h1_parse_body(&facts->body, &input, &data, &trailers, &problem), H1_DONE);
    size_t count = trailers.count;
    http_fields_free(&trailers);
    return count;
}

static void test_connection_decides_on_persistence_and_on_trailers(void **state)
{
    (void)state;
#define TRAILER "\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX: 1\r\n\r\n"
    static const struct {
        const char *text;
        bool keep_alive;
        size_t trailers;
    } cases[] = {
        {"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", true, 0},
        {"GET http://a/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", false, 0},
        {"GET http://a/ HTTP/1.0\r\nProxy-Connection: keep-alive\r\n\r\n", false, 0},
        {POST "Connection: , Close ,TE" TRAILER, false, 1},
        {POST "Connection: keep-alive\r\nConnection: x" TRAILER, true, 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct http_request request;
        struct h1_facts facts;
        assert_int_equal(take_request(cases[i].text, &request, &facts), cases[i].trailers);
        assert_int_equal(facts.keep_alive, cases[i].keep_alive);
        http_request_free(&request);
    }
}

/* Gives the parser `step` more bytes whenever it asks. */
static enum h1_result decode(const char *text, size_t step, struct buf *out)
{
    struct h1_body body = {.framing = H1_CHUNKED};
    struct http_fields trailers = {0};
    struct h1_problem problem;
    struct cursor input = cursor_over(text, 0);
    struct cursor data;
    enum h1_result result;
    while ((result = h1_parse_body(&body, &input, &data, &trailers, &problem)) == H1_MORE) {
        buf_add(out, data.at, data.left);
        size_t rest = strlen((const char *)input.at) - input.left;
        if (data.left == 0 && rest == 0)
            break;
        input.left += rest < step ? rest : step;
    }
    if (result == H1_DONE)
        h1_write_last_chunk(&trailers, out);
    http_fields_free(&trailers);
    return result;
}

static void test_chunks_decode_however_they_arrive(void **state)
{
    (void)state;
    for (size_t step = 1; step < 90; step++) {
        autobuf struct buf out = {0};
        assert_int_equal(decode("02;a=\"b\"\r\nhi\r\nA \r\n0123456789\r\n0\r\nSum: 1\r\n"
                                "Content-Length: 4\r\nHost: b\r\n\r\n",
                                step, &out),
                         H1_DONE);
        assert_string_equal(out.data, "hi01234567890\r\nSum: 1\r\n\r\n");
    }
}

static void test_ambiguous_chunks_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "0x2\r\nhi\r\n",
        "-2\r\nhi\r\n",
        " 2\r\nhi\r\n",
        "2\nhi\r\n",
        "2;a\rb\r\nhi\r\n",
        "2\r\nhi!\r\n",
        "2\r\nhi\n0",
        "\r\n2\r\nhi\r\n",
        "0\r\nno colon\r\n\r\n",
        "10000000000000002\r\nhi\r\n",
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autobuf struct buf out = {0};
        assert_int_equal(decode(cases[i], 1, &out), H1_BAD);
    }
}

/* A buffer that grows doubles, and leaves its secrets in the memory that it gives up. */
static void test_a_head_is_written_without_growing_its_buffer(void **state)
{
    (void)state;
    autofree char *text = xasprintf("%04000d", 0);
    for (int part = 0; part < 2; part++) {
        const struct http_request request = {(char *)"GET", (char *)"a", .target = (char *)"/",
                                             .upgrade = part == 0 ? text : NULL};
        const struct h1_request_options options = {.proxy_authorization = part == 1 ? text : NULL};
        autobuf struct buf out = {0};
        (void)h1_write_request(&request, &options, &out);
        assert_non_null(strstr(out.data, text));
        assert_in_range(out.cap, out.len, out.len + 1024);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_request_is_written_from_what_was_parsed),
        cmocka_unit_test(test_fields_of_one_connection_are_not_forwarded),
        cmocka_unit_test(test_ambiguous_requests_are_refused_with_the_reason),
        cmocka_unit_test(test_a_head_is_capped_in_bytes_and_in_fields),
        cmocka_unit_test(test_a_response_is_framed_by_its_status_method_and_fields),
        cmocka_unit_test(test_connection_decides_on_persistence_and_on_trailers),
        cmocka_unit_test(test_chunks_decode_however_they_arrive),
        cmocka_unit_test(test_ambiguous_chunks_are_refused),
        cmocka_unit_test(test_a_head_is_written_without_growing_its_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
