#include "gateway/core/limit.h"
#include "gateway/core/sniff.h"
#include "unit/unit.h"

#define BYTES(literal) literal, sizeof(literal) - 1

enum {
    EXTENSION_PADDING = 21,
    WHOLE = 1 << 30,
};

static void add_number(struct buf *out, size_t value, size_t width)
{
    while (width-- > 0)
        buf_add_char(out, (char)(value >> (8 * width)));
}

static void add_name(struct buf *extensions, const char *name, size_t len)
{
    add_number(extensions, 0, 2);
    add_number(extensions, len + 5, 2);
    add_number(extensions, len + 3, 2);
    add_number(extensions, 0, 1);
    add_number(extensions, len, 2);
    buf_add(extensions, name, len);
}

static void add_repeated(struct buf *out, char byte, size_t count)
{
    memset(buf_reserve(out, count), byte, count);
    buf_commit(out, count);
}

static void add_hello(struct buf *out, const struct buf *extensions, size_t record_size)
{
    autobuf struct buf message = {0};
    add_number(&message, TLS_CLIENT_HELLO, 1);
    add_number(&message, 43 + extensions->len, 3);
    add_repeated(&message, 3, 34);
    buf_add(&message, BYTES("\0"
                            "\0\2\x13\1"
                            "\1\0"));
    add_number(&message, extensions->len, 2);
    buf_add(&message, buf_text(extensions), extensions->len);
    for (size_t at = 0; at < message.len; at += record_size) {
        size_t len = message.len - at < record_size ? message.len - at : record_size;
        buf_add(out, BYTES("\x16\3\1"));
        add_number(out, len, 2);
        buf_add(out, message.data + at, len);
    }
}

/* The name comes after `padding` bytes, as it can after a post-quantum key share. */
static void add_named_hello(struct buf *out, size_t padding, size_t record_size)
{
    autobuf struct buf extensions = {0};
    add_number(&extensions, EXTENSION_PADDING, 2);
    add_number(&extensions, padding, 2);
    add_repeated(&extensions, 0, padding);
    add_name(&extensions, BYTES("A.Example."));
    add_hello(out, &extensions, record_size);
}

struct result {
    enum sniff_finding finding; /* the first hello, request or refusal; else the last finding */
    size_t passed;
    struct hello hello;
};

static struct result sniff(const char *bytes, size_t len, size_t piece)
{
    struct sniffer sniffer = {0};
    autobuf struct buf held = {0};
    autobuf struct buf pass = {0};
    enum sniff_finding finding = SNIFF_WAIT;
    for (size_t at = 0; at < len && finding == SNIFF_WAIT; at += piece) {
        buf_add(&held, bytes + at, len - at < piece ? len - at : piece);
        while ((finding = sniff_client(&sniffer, &held, &pass)) == SNIFF_OTHER)
            continue;
    }
    assert_memory_equal(buf_text(&pass), bytes, pass.len);
    return (struct result){finding, pass.len, sniffer.hello};
}

static void a_hello_is_found_however_it_is_cut(void **state)
{
    (void)state;
    static const size_t records[] = {1, 3, 100, 16384};
    static const size_t pieces[] = {1, 7, WHOLE};
    for (size_t i = 0; i < ARRAY_LEN(records) * ARRAY_LEN(pieces); i++) {
        autobuf struct buf bytes = {0};
        add_named_hello(&bytes, 200, records[i / ARRAY_LEN(pieces)]);
        struct result result = sniff(bytes.data, bytes.len, pieces[i % ARRAY_LEN(pieces)]);
        assert_int_equal(result.finding, SNIFF_HELLO);
        assert_string_equal(result.hello.name.text, "a.example");
        assert_int_equal(result.passed, 0);
    }
}

static void a_large_hello_is_read_up_to_the_limit(void **state)
{
    (void)state;
    autobuf struct buf large = {0};
    autobuf struct buf excessive = {0};
    add_named_hello(&large, 60000, 16384);
    add_named_hello(&excessive, 60000, 10);
    assert_true(sniff(large.data, large.len, 1400).hello.named);
    assert_int_equal(sniff(excessive.data, excessive.len, 1400).finding, SNIFF_BAD);
}

static void a_hello_with_two_readings_is_refused(void **state)
{
    (void)state;
    struct buf extensions[3] = {0};
    add_name(&extensions[0], BYTES("a.example"));
    add_name(&extensions[0], BYTES("b.example"));
    add_name(&extensions[1], BYTES("a.example\0b.example"));
    add_name(&extensions[2], BYTES(""));
    for (size_t i = 0; i < ARRAY_LEN(extensions); i++) {
        autobuf struct buf bytes = {0};
        add_hello(&bytes, &extensions[i], WHOLE);
        assert_int_equal(sniff(bytes.data, bytes.len, WHOLE).finding, SNIFF_BAD);
        buf_free(&extensions[i]);
    }
    autobuf struct buf trailing = {0};
    add_named_hello(&trailing, 0, WHOLE);
    trailing.data[4]++;
    buf_add_char(&trailing, TLS_CLIENT_HELLO);
    assert_int_equal(sniff(trailing.data, trailing.len, WHOLE).finding, SNIFF_BAD);
}

static void what_a_server_would_skip_does_not_hide_a_hello(void **state)
{
    (void)state;
    assert_int_equal(sniff(BYTES("\x15\3\3\0\2\1\x5a"), 1).finding, SNIFF_BAD);
    assert_int_equal(sniff(BYTES("\x15\0\0\0\2\1\x5a"), 1).finding, SNIFF_BAD);
    assert_int_equal(sniff(BYTES("\x14\3\3\0\1\1"), 1).finding, SNIFF_BAD);
    assert_int_equal(sniff(BYTES("\x16\3\1\0\0\x16"), 1).finding, SNIFF_BAD);
    autobuf struct buf odd_version = {0};
    add_named_hello(&odd_version, 0, WHOLE);
    odd_version.data[1] = 9;
    assert_int_equal(sniff(odd_version.data, odd_version.len, 1).finding, SNIFF_HELLO);
}

static void a_hello_after_postgres_requests_is_found_however_it_is_cut(void **state)
{
    (void)state;
    autobuf struct buf bytes = {0};
    buf_add(&bytes, BYTES("\0\0\0\x08\x04\xd2\x16\x30"
                          "\0\0\0\x08\x04\xd2\x16\x2f"));
    add_named_hello(&bytes, 0, WHOLE);
    for (size_t piece = 1; piece <= bytes.len; piece++) {
        struct result result = sniff(bytes.data, bytes.len, piece);
        assert_int_equal(result.finding, SNIFF_HELLO);
        assert_int_equal(result.passed, 16);
    }
}

static void requests_are_found_before_their_first_line_has_passed(void **state)
{
    (void)state;
    static const char *const requests[] = {
        "GET / HTTP/1.1\r\n",   "\r\n\r\nPOST /a b\thttp/1.0\n", "PRI * HTTP/2.0\r\n",
        " M-SEARCH * HTTP/9\n", "GET http://other.example/\n",
    };
    for (size_t i = 0; i < ARRAY_LEN(requests) * 2; i++) {
        size_t len = strlen(requests[i / 2]);
        struct result result = sniff(requests[i / 2], len, i % 2 ? 1 : WHOLE);
        assert_int_equal(result.finding, SNIFF_HTTP);
        assert_in_range(result.passed, 0, len - 2);
    }
}

static void an_overlong_request_line_is_refused(void **state)
{
    (void)state;
    autobuf struct buf bytes = {0};
    buf_add_text(&bytes, "GET /");
    add_repeated(&bytes, 'a', (size_t)MOST_KEPT_LINE * 2);
    buf_add_text(&bytes, " HTTP/1.1\r\n");
    assert_int_equal(sniff(bytes.data, bytes.len, 4096).finding, SNIFF_BAD);
}

static void other_protocols_pass_at_once(void **state)
{
    (void)state;
    static const char *const openings[] = {
        "SSH-2.0-x\r\n", "EHLO a\r\nGET / HTTP/1.1\r\n", "GET key\r\n", "{\"a\": \" HTTP/1.1\"}",
        "ping",          "\x16\x01\x01\x01\x07\x02",     "\xff",
    };
    for (size_t i = 0; i < ARRAY_LEN(openings); i++) {
        struct result result = sniff(openings[i], strlen(openings[i]), WHOLE);
        assert_int_equal(result.finding, SNIFF_WAIT);
        assert_int_equal(result.passed, strlen(openings[i]));
    }
}

static void an_ordinary_server_hello_ends_the_watch(void **state)
{
    (void)state;
    struct sniffer sniffer = {0};
    autobuf struct buf held = {0};
    autobuf struct buf pass = {0};
    add_named_hello(&held, 0, WHOLE);
    assert_int_equal(sniff_client(&sniffer, &held, &pass), SNIFF_HELLO);
    for (size_t i = 0; i < SERVER_HELLO_START; i++) {
        assert_int_equal(sniff_client(&sniffer, &held, &pass), SNIFF_WAIT);
        sniff_server(&sniffer, "\x16", 1);
    }
    buf_add(&held, BYTES("\x16\3\3\0\1\x10"));
    assert_int_equal(sniff_client(&sniffer, &held, &pass), SNIFF_DONE);
    assert_int_equal(pass.len, sniffer.hello.size + 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_is_found_however_it_is_cut),
        cmocka_unit_test(a_large_hello_is_read_up_to_the_limit),
        cmocka_unit_test(a_hello_with_two_readings_is_refused),
        cmocka_unit_test(what_a_server_would_skip_does_not_hide_a_hello),
        cmocka_unit_test(a_hello_after_postgres_requests_is_found_however_it_is_cut),
        cmocka_unit_test(requests_are_found_before_their_first_line_has_passed),
        cmocka_unit_test(an_overlong_request_line_is_refused),
        cmocka_unit_test(other_protocols_pass_at_once),
        cmocka_unit_test(an_ordinary_server_hello_ends_the_watch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
