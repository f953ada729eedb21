#include "gateway/secrets/encode.h"
#include "unit/gateway/secrets/fixture.h"
#include "unit/unit.h"

#define AWKWARD "p@ss/w+rd \"quoted\""

static struct rig open_rig(const char *value, const char *detail)
{
    struct rig rig = rig_new();
    rig_variable(&rig, "TOKEN", value, detail);
    rig_variable(&rig, "OTHER", "for-another-host", "{\"injectHosts\": [\"other.test\"]}");
    assert_int_equal(rig_open(&rig), 0);
    return rig;
}

static char *basic(const char *password)
{
    autofree char *credentials = xasprintf("me:%s", password);
    struct buf field = {0};
    buf_add_text(&field, "Basic ");
    encode_base64(&field, bytes_of_text(credentials), BASE64_PADDED);
    return buf_take(&field);
}

static void test_fields_and_query_get_only_their_hosts_secret(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(AWKWARD, FOR_API);
    const char *token = rig_seen(&rig, "TOKEN");
    autofree char *target = xasprintf("/%s?key=%s&x=1", token, token);
    autofree char *fields =
        xasprintf("Authorization:Bearer %s\nOther:%s", token, rig_seen(&rig, "OTHER"));
    autorequest struct http_request request = request_of("POST", target, fields);
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    assert_int_equal(injection_request(injection, &request, &rig.err), REQUEST_AS_IS);
    assert_string_equal(http_fields_get(&request.fields, "Authorization"), "Bearer " AWKWARD);
    assert_string_equal(http_fields_get(&request.fields, "Other"), rig_seen(&rig, "OTHER"));
    autofree char *expected = xasprintf("/%s?key=p%%40ss%%2Fw%%2Brd%%20%%22quoted%%22&x=1", token);
    assert_string_equal(request.target, expected);
    assert_null(rig_exchange(&rig, "elsewhere.test"));
}

static void test_plain_text_needs_the_policys_consent(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL, FOR_API);
    struct host host = host_of("api.test");
    assert_null(injection_begin(rig.secrets, &host, 80, false));
    add_rule(&rig.policy, KEY_PLAINTEXT_INJECT, "true");
    assert_int_equal(secrets_reload(rig.secrets, &rig.policy, &rig.err), 0);
    autoinjection struct injection *injection = injection_begin(rig.secrets, &host, 80, false);
    assert_non_null(injection);
}

static void test_basic_auth_is_injected_and_its_echo_restored(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(REAL, FOR_API);
    autofree char *written = basic(rig_seen(&rig, "TOKEN"));
    autofree char *real = basic(REAL);
    autorequest struct http_request request = request_of("GET", "/", "");
    http_fields_add(&request.fields, "authorization", written);
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    assert_int_equal(injection_request(injection, &request, &rig.err), REQUEST_AS_IS);
    assert_string_equal(http_fields_get(&request.fields, "Authorization"), real);
    scrub_fields(injection, &request.fields);
    assert_string_equal(http_fields_get(&request.fields, "Authorization"), written);
}

static void test_the_echo_of_each_basic_field_is_scrubbed(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig("1234", FOR_API);
    autofree char *other = xasprintf("x%s", rig_seen(&rig, "TOKEN"));
    autofree char *first = basic(other);
    autofree char *second = basic(rig_seen(&rig, "TOKEN"));
    autofree char *real = basic("1234");
    autorequest struct http_request request = request_of("GET", "/", "");
    http_fields_add(&request.fields, "Authorization", first);
    http_fields_add(&request.fields, "Authorization", second);
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    assert_int_equal(injection_request(injection, &request, &rig.err), REQUEST_AS_IS);
    assert_string_equal(request.fields.items[1].value, real);
    scrub_fields(injection, &request.fields);
    assert_string_not_equal(request.fields.items[1].value, real);
}

static void test_secret_cannot_break_a_field(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig("first line\r\nX-Second: line", FOR_API);
    autofree char *field = xasprintf("Key:%s", rig_seen(&rig, "TOKEN"));
    autorequest struct http_request request = request_of("GET", "/", field);
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    assert_int_equal(injection_request(injection, &request, &rig.err), REQUEST_REFUSED);
    assert_null(strstr(rig.err.text, "first line"));
}

static void test_body_is_injected_on_request_in_its_own_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *fields;
        enum request_plan plan;
        const char *sent;
    } cases[] = {
        {"Content-Type:text/plain", REQUEST_FILTERED, AWKWARD},
        {"Content-Type:application/json", REQUEST_RESIZED, "p@ss/w+rd \\\"quoted\\\""},
        {"Content-Type:application/x-www-form-urlencoded", REQUEST_RESIZED,
         "p%40ss%2Fw%2Brd%20%22quoted%22"},
        {"Content-Encoding:gzip", REQUEST_AS_IS, NULL},
    };
    autorig struct rig rig =
        open_rig(AWKWARD, "{\"injectHosts\": [\"api.test\"], \"injectBody\": true}");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autorequest struct http_request request = request_of("POST", "/", cases[i].fields);
        autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
        assert_int_equal(injection_request(injection, &request, &rig.err), cases[i].plan);
        if (!cases[i].sent)
            continue;
        autobuf struct buf out = {0};
        for (const char *at = rig_seen(&rig, "TOKEN"); *at; at++)
            injection_body(injection, cursor_over(at, 1), !at[1], &out);
        assert_string_equal(out.data, cases[i].sent);
    }
}

static void test_upstream_is_offered_only_what_can_be_scrubbed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Accept-Encoding:deflate, gzip;q=0.9, br, zstd", "deflate, gzip;q=0.9"},
        {"Accept-Encoding:br\nAccept-Encoding:*", "identity"},
    };
    autorig struct rig rig = open_rig(REAL, FOR_API);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autorequest struct http_request request = request_of("GET", "/", cases[i][0]);
        add_fields(&request.fields, "Sec-WebSocket-Extensions:permessage-deflate");
        autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
        assert_int_equal(injection_request(injection, &request, &rig.err), REQUEST_AS_IS);
        assert_int_equal(request.fields.count, 1);
        assert_string_equal(request.fields.items[0].value, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fields_and_query_get_only_their_hosts_secret),
        cmocka_unit_test(test_plain_text_needs_the_policys_consent),
        cmocka_unit_test(test_basic_auth_is_injected_and_its_echo_restored),
        cmocka_unit_test(test_the_echo_of_each_basic_field_is_scrubbed),
        cmocka_unit_test(test_secret_cannot_break_a_field),
        cmocka_unit_test(test_body_is_injected_on_request_in_its_own_spelling),
        cmocka_unit_test(test_upstream_is_offered_only_what_can_be_scrubbed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
