#include "gateway/secrets/encode.h"
#include "gateway/secrets/mask.h"
#include "unit/gateway/secrets/fixture.h"
#include "unit/unit.h"

/* {"alg":"RS256"} and {"sub":"someone-in-particular","org":"acme-corporation","exp":1700000000} */
#define JWT_HEAD "eyJhbGciOiJSUzI1NiJ9."
#define JWT                                                                                        \
    JWT_HEAD "eyJzdWIiOiJzb21lb25lLWluLXBhcnRpY3VsYXIiLCJvcmciOiJhY21lLWNvcnBvcmF0aW9uIiwiZXhwIjo" \
             "xNzAwMDAwMDAwfQ.c2lnbmF0dXJlLXNpZ25hdHVyZS1zaWduYXR1cmU"

static enum mask_result mask(const char *how, const char *text, struct buf *out)
{
    static const uint8_t seed[SHA256_BYTES] = {1};
    autojson json_t *detail = json_loads(how, 0, NULL);
    struct mint mint = mint_for(seed, "label");
    autopairs struct pairs pairs = {0};
    struct error err;
    buf_truncate(out, 0);
    assert_non_null(detail);
    struct secret_settings settings = secret_settings_read(detail);
    autojson json_t *owned = settings.document;
    return mask_text(&settings, bytes_of_text(text), &mint, out, &pairs, &err);
}

static json_t *payload_of(const char *token)
{
    const char *start = strchr(token, '.') + 1;
    autobuf struct buf json = {0};
    assert_true(decode_base64(&json, cursor_over(start, strcspn(start, "."))));
    return json_loads(json.data, 0, NULL);
}

static void test_stand_in_keeps_prefix_length_and_alphabet(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {REAL, "ghp_", NULL},
        {"sk-ant-api03-abcDEF123_abcDEF123-abcDEF123", "sk-ant-api03-", NULL},
        {"AKIAIOSFODNN7EXAMPLE", "AKIA", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"},
        {"00112233445566778899aabbccddeeff", "", "0123456789abcdef"},
        {"123e4567-e89b-12d3-a456-426614174000", "", "0123456789abcdef-"},
        {"correct_horse battery/staple", "", NULL},
    };
    autobuf struct buf out = {0};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        size_t kept = strlen(cases[i][1]);
        assert_int_equal(mask("{}", cases[i][0], &out), MASK_DONE);
        assert_int_equal(out.len, strlen(cases[i][0]));
        assert_true(starts_with(out.data, cases[i][1]));
        assert_memory_not_equal(out.data + kept, cases[i][0] + kept, 4);
        if (cases[i][2])
            assert_int_equal(strspn(out.data, cases[i][2]), out.len);
    }
}

static void test_short_value_gets_a_longer_stand_in(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    assert_int_equal(mask("{}", "1234", &out), MASK_DONE);
    assert_int_equal(out.len, 12);
}

static void test_surrounding_space_is_not_secret(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    assert_int_equal(mask("{}", " " REAL "\r\n", &out), MASK_DONE);
    assert_true(starts_with(out.data, " ghp_") && ends_with(out.data, "\r\n"));
    assert_null(strstr(out.data, REAL));
    assert_int_equal(mask("{}", " \n", &out), MASK_NOTHING);
}

static void test_extract_masks_group_one_of_every_match(void **state)
{
    (void)state;
    static const char text[] = "a=1\r\ntoken=first-secret\r\ntoken=second-secret\r\n# first-secret";
    autobuf struct buf out = {0};
    assert_int_equal(mask("{\"extract\": \"token=(.*)\"}", text, &out), MASK_DONE);
    assert_int_equal(out.len, strlen(text));
    assert_true(starts_with(out.data, "a=1\r\ntoken=") &&
                ends_with(out.data, "\r\n# first-secret"));
    assert_null(strstr(out.data, "second-secret"));
    assert_null(strstr(out.data, "=first-secret"));
    assert_int_equal(mask("{\"extract\": \"token=(.*)\", \"maskDuplicates\": true}", text, &out),
                     MASK_DONE);
    assert_null(strstr(out.data, "-secret"));
}

static void test_what_cannot_be_masked_is_told_apart(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    assert_int_equal(mask("{\"extract\": \"x=(.+)\"}", "y=1", &out), MASK_NO_MATCH);
    assert_int_equal(mask("{\"extract\": \"(x*)\"}", "yyy", &out), MASK_NO_MATCH);
    assert_int_equal(mask("{\"extract\": \"x=(\"}", "", &out), MASK_BAD_RULE);
    assert_int_equal(mask("{\"extract\": \"x=.+\"}", "x=1", &out), MASK_BAD_RULE);
    assert_int_equal(
        mask("{\"extract\": \"((a+)+)$\"}", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", &out),
        MASK_IMPOSSIBLE);
    autobuf struct buf many = {0};
    for (int i = 0; i <= MOST_PAIRS; i++)
        buf_printf(&many, "secret%d ", i);
    assert_int_equal(mask("{\"extract\": \"(\\\\S+)\"}", many.data, &out), MASK_IMPOSSIBLE);
}

static void test_jwt_stand_in_is_a_jwt_that_never_expires(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    assert_int_equal(mask("{\"decode\": \"jwt\"}", JWT, &out), MASK_DONE);
    assert_int_equal(out.len, strlen(JWT));
    autojson json_t *payload = payload_of(out.data);
    assert_int_equal(json_integer_value(json_object_get(payload, "exp")), 9999999999);
    assert_null(json_object_get(payload, "org"));
    assert_int_equal(mask("{\"decode\": \"jwt\"}", REAL, &out), MASK_NO_MATCH);
    assert_int_equal(mask("{\"decode\": \"jwt\"}", "e30.e30.c2ln", &out), MASK_NO_MATCH);
}

static void test_mask_claims_keeps_the_other_claims(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    assert_int_equal(mask("{\"decode\": \"jwt\", \"maskClaims\": [\"sub\"]}", JWT, &out),
                     MASK_DONE);
    assert_true(starts_with(out.data, JWT_HEAD));
    assert_int_equal(out.len, strlen(JWT));
    assert_null(strstr(out.data, strrchr(JWT, '.')));
    autojson json_t *payload = payload_of(out.data);
    assert_string_equal(json_string_value(json_object_get(payload, "org")), "acme-corporation");
    assert_string_not_equal(json_string_value(json_object_get(payload, "sub")),
                            "someone-in-particular");
    assert_int_equal(mask("{\"decode\": \"jwt\", \"maskClaims\": [\"exp\"]}", JWT, &out),
                     MASK_NO_MATCH);
}

static void test_jwts_are_found_in_a_file(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    assert_int_equal(mask("{\"decode\": \"jwt\", \"path\": \"/f\"}", "{\"id\": \"" JWT "\"}", &out),
                     MASK_DONE);
    assert_true(starts_with(out.data, "{\"id\": \"eyJ") && ends_with(out.data, "\"}"));
    assert_null(strstr(out.data, JWT_HEAD));
}

static void test_one_fitting_jwt_does_not_leave_the_other_tokens_in_view(void **state)
{
    (void)state;
    autobuf struct buf out = {0};
    const char *how = "{\"decode\": \"jwt\", \"path\": \"/f\", \"maskClaims\": [\"sub\"], "
                      "\"extract\": \"=(\\\\S+)\"}";
#define OTHERS "a=" JWT_HEAD "e30.bm8tY2xhaW1z a=" JWT_HEAD "e30.bm8tY2xhaW1z b=" REAL
    assert_int_equal(mask(how, OTHERS " c=" JWT, &out), MASK_DONE);
    assert_true(starts_with(out.data, "a=eyJ"));
    assert_null(strstr(out.data, "bm8tY2xhaW1z"));
    assert_null(strstr(out.data, REAL));
    assert_int_equal(mask(how, OTHERS, &out), MASK_NO_MATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stand_in_keeps_prefix_length_and_alphabet),
        cmocka_unit_test(test_short_value_gets_a_longer_stand_in),
        cmocka_unit_test(test_surrounding_space_is_not_secret),
        cmocka_unit_test(test_extract_masks_group_one_of_every_match),
        cmocka_unit_test(test_what_cannot_be_masked_is_told_apart),
        cmocka_unit_test(test_jwt_stand_in_is_a_jwt_that_never_expires),
        cmocka_unit_test(test_mask_claims_keeps_the_other_claims),
        cmocka_unit_test(test_jwts_are_found_in_a_file),
        cmocka_unit_test(test_one_fitting_jwt_does_not_leave_the_other_tokens_in_view),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
