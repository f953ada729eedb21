#include "gateway/secrets/encode.h"
#include "gateway/secrets/exchange.h"
#include "unit/gateway/secrets/fixture.h"
#include "unit/unit.h"

#define ZLIB_CONST
#include <zlib.h>

#define BYTES(literal) cursor_over(literal, sizeof(literal) - 1)

enum {
    GZIP = MAX_WBITS + 16,
};

static struct rig open_rig(const char *value)
{
    struct rig rig = rig_new();
    rig_variable(&rig, "TOKEN", value, FOR_API);
    assert_int_equal(rig_open(&rig), 0);
    return rig;
}

static struct injection *answer(struct rig *rig, const char *asked, const char *answered,
                                enum response_plan plan)
{
    struct injection *injection = rig_exchange(rig, "api.test");
    autorequest struct http_request request = request_of("GET", "/", asked);
    assert_int_equal(injection_request(injection, &request, &rig->err), REQUEST_AS_IS);
    autoresponse struct http_response response = {.status = 200, .has_body = true};
    if (streq(answered, "websocket"))
        response.upgrade = xstrdup(answered);
    else
        add_fields(&response.fields, answered);
    assert_int_equal(scrub_begin(injection, &response, &rig->err), plan);
    if (plan == RESPONSE_RESIZED)
        assert_int_equal(response.fields.count, 0);
    return injection;
}

static void add_compressed(struct buf *out, struct cursor text, int window, int flush)
{
    z_stream stream = {.next_in = text.at, .avail_in = (uInt)text.left};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, window, 8, Z_DEFAULT_STRATEGY), Z_OK);
    stream.avail_out = (uInt)text.left + 64;
    stream.next_out = (Bytef *)buf_reserve(out, stream.avail_out);
    assert_true(deflate(&stream, flush) >= 0);
    buf_commit(out, stream.total_out);
    (void)deflateEnd(&stream);
}

/* What the client has got once these bytes have arrived, with more to come. */
static void assert_passes(struct injection *injection, struct cursor bytes, struct cursor expected)
{
    autobuf struct buf out = {0};
    struct error err;
    assert_int_equal(scrub_body(injection, &bytes, false, &out, &err), 0);
    assert_true(bytes_equal(bytes_of_buf(&out), expected));
}

static void test_body_is_scrubbed_wherever_it_is_cut(void **state)
{
    (void)state;
    static const char body[] = "gghp_" REAL REAL " ghp_Zq8 " REAL;
    autorig struct rig rig = open_rig(REAL);
    const char *token = rig_seen(&rig, "TOKEN");
    autofree char *expected = xasprintf("gghp_%s%s ghp_Zq8 %s", token, token, token);
    for (size_t step = 1; step < sizeof body; step++) {
        autoinjection struct injection *injection = answer(&rig, "", "", RESPONSE_FILTERED);
        autobuf struct buf out = {0};
        assert_int_equal(scrub_in_steps(injection, BYTES(body), step, &out, &rig.err), 0);
        assert_string_equal(out.data, expected);
    }
}

static void test_only_a_true_prefix_is_held_back(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    autoinjection struct injection *injection = answer(&rig, "", "", RESPONSE_FILTERED);
    assert_passes(injection, BYTES("data: one\n\n"), BYTES("data: one\n\n"));
    assert_passes(injection, BYTES("data: ghp_Z"), BYTES("data: "));
    assert_passes(injection, BYTES("!"), BYTES("ghp_Z!"));
    assert_passes(injection, BYTES(REAL), bytes_of_text(rig_seen(&rig, "TOKEN")));
}

static void test_encoded_forms_are_scrubbed_at_their_length(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "wJal%2FK7%2B%20%22key%3F%3E", "wJal%2fK7%2b%20%22key%3f%3e", "wJal/K7%2B%20%22key%3F%3E",
        "wJal%2FK7%2B+%22key%3F%3E",   "wJal/K7+ \\\"key?>",          "wJal\\/K7+ \\\"key?>",
    };
    static const char real[] = "wJal/K7+ \"key?>";
    autorig struct rig rig = open_rig(real);
    autostrv struct strv texts = {0};
    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        strv_add(&texts, forms[i]);
    for (int i = 0; i < 6; i++) {
        autofree char *credentials = xasprintf("%.*s:%s!", i / 2, "me", real);
        struct buf text = {0};
        encode_base64(&text, bytes_of_text(credentials), i % 2 ? BASE64_URL : BASE64_PADDED);
        strv_add_owned(&texts, buf_take(&text));
    }
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    for_each_string (text, &texts) {
        autoresponse struct http_response response = {.reason = xstrdup(*text)};
        scrub_head(injection, &response);
        assert_int_equal(strlen(response.reason), strlen(*text));
        assert_memory_not_equal(response.reason + 4, *text + 4, 12);
    }
}

static void test_compressed_body_is_decoded_and_scrubbed(void **state)
{
    (void)state;
    static const int windows[] = {GZIP, MAX_WBITS, -MAX_WBITS};
    autorig struct rig rig = open_rig(REAL);
    for (size_t i = 0; i < ARRAY_LEN(windows); i++) {
        autobuf struct buf body = {0};
        add_compressed(&body, cursor_over(REAL, 9), windows[i], Z_FINISH);
        add_compressed(&body, bytes_of_text(&REAL[9]), windows[i], Z_FINISH);
        for (size_t step = 1; step <= body.len; step++) {
            autoinjection struct injection *injection =
                answer(&rig, "Accept-Encoding:gzip", "Content-Encoding:GZIP\nContent-Length:9",
                       RESPONSE_RESIZED);
            autobuf struct buf out = {0};
            assert_int_equal(scrub_in_steps(injection, bytes_of_buf(&body), step, &out, &rig.err),
                             0);
            assert_string_equal(out.data, rig_seen(&rig, "TOKEN"));
        }
    }
}

static void test_compressed_stream_is_neither_delayed_nor_expanded_at_once(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    autoinjection struct injection *events =
        answer(&rig, "Accept-Encoding:gzip", "Content-Encoding:gzip", RESPONSE_RESIZED);
    autobuf struct buf body = {0};
    add_compressed(&body, BYTES("data: one\n\n"), GZIP, Z_SYNC_FLUSH);
    assert_passes(events, bytes_of_buf(&body), BYTES("data: one\n\n"));
    autobuf struct buf out = {0};
    assert_int_equal(scrub_in_steps(events, BYTES(""), 1, &out, &rig.err), -1);

    size_t size = 4 << 20;
    autofree char *zeros = xcalloc(size, 1);
    buf_truncate(&body, 0);
    add_compressed(&body, cursor_over(zeros, size), GZIP, Z_FINISH);
    autoinjection struct injection *bomb =
        answer(&rig, "Accept-Encoding:gzip", "Content-Encoding:gzip", RESPONSE_RESIZED);
    struct cursor rest = bytes_of_buf(&body);
    for (int more = 1; more; size -= out.len) {
        buf_truncate(&out, 0);
        more = scrub_body(bomb, &rest, true, &out, &rig.err);
        assert_in_range(more, 0, 1);
        assert_in_range(out.len, 0, INFLATE_STEP);
    }
    assert_int_equal(size, 0);
}

static void test_stored_gzip_object_keeps_its_bytes_unless_it_holds_the_secret(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    autobuf struct buf clean = {0};
    autobuf struct buf dirty = {0};
    autobuf struct buf out = {0};
    add_compressed(&clean, BYTES("ghp_ is only a prefix: ghp_"), GZIP, Z_FINISH);
    add_compressed(&dirty, BYTES("before " REAL " after"), GZIP, Z_FINISH);
    autoinjection struct injection *first =
        answer(&rig, "", "Content-Encoding:gzip", RESPONSE_FILTERED);
    assert_int_equal(scrub_in_steps(first, bytes_of_buf(&clean), 1, &out, &rig.err), 0);
    assert_true(bytes_equal(bytes_of_buf(&out), bytes_of_buf(&clean)));
    buf_truncate(&out, 0);
    autoinjection struct injection *second =
        answer(&rig, "", "Content-Encoding:gzip", RESPONSE_FILTERED);
    assert_int_equal(scrub_in_steps(second, bytes_of_buf(&dirty), 1, &out, &rig.err), -1);
    assert_in_range(out.len, 1, dirty.len - strlen(REAL));
}

static void test_unknown_coding_is_refused(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    injection_free(answer(&rig, "", "Content-Encoding:br", RESPONSE_REFUSED));
    injection_free(
        answer(&rig, "", "Content-Encoding:gzip\nContent-Encoding:gzip", RESPONSE_REFUSED));
    injection_free(answer(&rig, "", "Content-Encoding:identity", RESPONSE_FILTERED));
}

static void test_end_of_a_message_releases_what_is_held(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    autoinjection struct injection *grpc =
        answer(&rig, "", "Content-Type:application/grpc", RESPONSE_FILTERED);
    assert_passes(grpc, BYTES("\0\0\0\0\0\0\0\0\0\4ping"), BYTES("\0\0\0\0\0\0\0\0\0\4ping"));
    autobuf struct buf out = {0};
    assert_int_equal(scrub_in_steps(grpc, BYTES("\0\0\0\0\x28" REAL), 3, &out, &rig.err), 0);
    assert_string_equal(out.data + 5, rig_seen(&rig, "TOKEN"));
    assert_int_equal(scrub_in_steps(grpc, BYTES("\1\0\0\0\1x"), 9, &out, &rig.err), -1);
    autoinjection struct injection *text =
        answer(&rig, "", "Content-Type:application/grpc", RESPONSE_FILTERED);
    assert_int_equal(scrub_in_steps(text, BYTES("\"" REAL), 64, &out, &rig.err), -1);
    autoinjection struct injection *socket = answer(&rig, "", "websocket", RESPONSE_FILTERED);
    assert_passes(socket, BYTES("\x81\4ping"), BYTES("\x81\4ping"));
    assert_int_equal(scrub_in_steps(socket, BYTES("\xc1\1x"), 9, &out, &rig.err), -1);
}

static void test_secret_is_scrubbed_across_websocket_fragments(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    autoinjection struct injection *socket = answer(&rig, "", "websocket", RESPONSE_FILTERED);
    assert_passes(socket, BYTES("\1\x08k=ghp_Zq"), BYTES("\1\2k="));
    autofree char *pong = xasprintf("\x8a\x28%s", rig_seen(&rig, "TOKEN"));
    assert_passes(socket, BYTES("\x8a\x28" REAL), bytes_of_text(pong));
    autofree char *rest = xasprintf("\x80\x22%s", &REAL[6]);
    autofree char *expected = xasprintf("\x80\x28%s", rig_seen(&rig, "TOKEN"));
    assert_passes(socket, bytes_of_text(rest), bytes_of_text(expected));
}

static void test_stored_gzip_object_is_searched_outside_its_data_too(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL);
    /* An empty file, whose name is in the gzip header. */
    static const char named[] = "\x1f\x8b\x08\x08\0\0\0\0\0\x03" REAL "\0\x03\0\0\0\0\0\0\0\0\0";
    const size_t steps[] = {1, sizeof named};
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        autobuf struct buf out = {0};
        autoinjection struct injection *injection =
            answer(&rig, "", "Content-Encoding:gzip", RESPONSE_FILTERED);
        assert_int_equal(scrub_in_steps(injection, BYTES(named), steps[i], &out, &rig.err), -1);
        assert_non_null(strstr(rig.err.text, "holds a secret"));
        assert_true(out.len <= sizeof named - sizeof REAL - 11);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_body_is_scrubbed_wherever_it_is_cut),
        cmocka_unit_test(test_only_a_true_prefix_is_held_back),
        cmocka_unit_test(test_encoded_forms_are_scrubbed_at_their_length),
        cmocka_unit_test(test_compressed_body_is_decoded_and_scrubbed),
        cmocka_unit_test(test_compressed_stream_is_neither_delayed_nor_expanded_at_once),
        cmocka_unit_test(test_stored_gzip_object_keeps_its_bytes_unless_it_holds_the_secret),
        cmocka_unit_test(test_unknown_coding_is_refused),
        cmocka_unit_test(test_end_of_a_message_releases_what_is_held),
        cmocka_unit_test(test_secret_is_scrubbed_across_websocket_fragments),
        cmocka_unit_test(test_stored_gzip_object_is_searched_outside_its_data_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
