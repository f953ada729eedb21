/* The signatures are those that Amazon Web Services publishes: in its Signature Version 4 test
 * suite, and as the examples of header authentication in the Amazon S3 API reference. */
#include "unit/gateway/secrets/fixture.h"
#include "unit/unit.h"

#define SUITE_DATE "X-Amz-Date:20150830T123600Z\n"
#define S3_DATE "x-amz-date:20130524T000000Z\n"
#define S3_EMPTY                                                                                   \
    "x-amz-content-sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855\n"

struct account {
    const char *id;
    const char *key;
    const char *scope;
    const char *host;
};

static const struct account suite = {"AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY",
                                     "20150830/us-east-1/service", "example.amazonaws.com"};
static const struct account s3 = {"AKIAIOSFODNN7EXAMPLE",
                                  "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                                  "20130524/us-east-1/s3", "examplebucket.s3.amazonaws.com"};

static const struct example {
    const struct account *account;
    const char *method;
    const char *target;
    const char *fields;
    const char *names;
    const char *body;
    const char *signature;
} examples[] = {
    {&suite, "GET", "/", SUITE_DATE, "host;x-amz-date", "",
     "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
    {&suite, "GET", "/example/..", SUITE_DATE, "host;x-amz-date", "",
     "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
    {&suite, "POST", "/", SUITE_DATE, "host;x-amz-date", "",
     "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"},
    {&suite, "GET", "/?Param2=value2&Param1=value1", SUITE_DATE, "host;x-amz-date", "",
     "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
    {&suite, "GET", "/", SUITE_DATE "My-Header1:value2\nMy-Header1:value2\nMy-Header1:value1",
     "host;my-header1;x-amz-date", "",
     "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea"},
    {&suite, "POST", "/", SUITE_DATE "Content-Type:application/x-www-form-urlencoded",
     "content-type;host;x-amz-date", "Param1=value1",
     "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a"},
    {&s3, "GET", "/test.txt", S3_DATE S3_EMPTY "Range:bytes=0-9",
     "host;range;x-amz-content-sha256;x-amz-date", "",
     "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"},
    {&s3, "GET", "/?max-keys=2&prefix=J", S3_DATE S3_EMPTY, "host;x-amz-content-sha256;x-amz-date",
     "", "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
    {&s3, "PUT", "/test%24file.text",
     S3_DATE
     "Date:Fri, 24 May 2013 00:00:00 GMT\nx-amz-storage-class:REDUCED_REDUNDANCY\n"
     "x-amz-content-sha256:44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
     "date;host;x-amz-content-sha256;x-amz-date;x-amz-storage-class", "",
     "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"},
};

static struct rig open_rig(const struct account *account, const char *key_detail,
                           const char *options)
{
    struct rig rig = rig_new();
    rig_variable(&rig, "AWS_ACCESS_KEY_ID", account->id, FOR_API);
    rig_variable(&rig, "AWS_SECRET_ACCESS_KEY", account->key, key_detail);
    add_entry(&rig.policy, KEY_SIGV4, "sigv4", options);
    assert_int_equal(rig_open(&rig), 0);
    return rig;
}

static char *authorization(const char *id, const struct example *example, const char *signature)
{
    return xasprintf(
        "AWS4-HMAC-SHA256 Credential=%s/%s/aws4_request, SignedHeaders=%s, Signature=%s", id,
        example->account->scope, example->names, signature);
}

static struct http_request signed_inside(const struct rig *rig, const struct example *example)
{
    struct http_request request = request_of(example->method, example->target, example->fields);
    autofree char *field = authorization(rig_seen(rig, "AWS_ACCESS_KEY_ID"), example, "0000");
    http_fields_add(&request.fields, "Authorization", field);
    http_replace(&request.authority, xstrdup(example->account->host));
    return request;
}

static enum request_plan plan_for(struct rig *rig, struct http_request *request)
{
    autoinjection struct injection *injection = rig_exchange(rig, "api.test");
    return injection_request(injection, request, &rig->err);
}

static void test_published_examples(void **state)
{
    (void)state;
    for (const struct example *example = examples; example < examples + ARRAY_LEN(examples);
         example++) {
        autorig struct rig rig = open_rig(example->account, FOR_API, "{}");
        autorequest struct http_request request = signed_inside(&rig, example);
        autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
        bool held = streq(example->method, "POST");
        assert_int_equal(injection_request(injection, &request, &rig.err),
                         held ? REQUEST_HELD : REQUEST_AS_IS);
        if (held)
            assert_int_equal(
                injection_sign(injection, &request, bytes_of_text(example->body), &rig.err), 0);
        autofree char *expected = authorization(example->account->id, example, example->signature);
        assert_string_equal(http_fields_get(&request.fields, "Authorization"), expected);
    }
}

static void test_secret_key_is_never_sent(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(&suite, FOR_API, "{}");
    autorequest struct http_request request = signed_inside(&rig, &examples[0]);
    http_fields_add(&request.fields, "x-amz-meta-key", rig_seen(&rig, "AWS_SECRET_ACCESS_KEY"));
    assert_int_equal(plan_for(&rig, &request), REQUEST_AS_IS);
    assert_string_equal(http_fields_get(&request.fields, "x-amz-meta-key"),
                        rig_seen(&rig, "AWS_SECRET_ACCESS_KEY"));
}

static void test_what_cannot_be_signed_is_refused_or_passed_untouched(void **state)
{
    (void)state;
    static const char *const options[] = {"{}", "{\"streaming\": \"passthrough\", \"presigned\": "
                                                "\"passthrough\", \"sigv4a\": \"passthrough\"}"};
    for (size_t pass = 0; pass < ARRAY_LEN(options); pass++) {
        autorig struct rig rig = open_rig(&suite, FOR_API, options[pass]);
        const char *id = rig_seen(&rig, "AWS_ACCESS_KEY_ID");
        autofree char *url = xasprintf("/?X-Amz-Credential=%s%%2F20150830", id);
        autofree char *field =
            xasprintf("Authorization:AWS4-ECDSA-P256-SHA256 Credential=%s/20150830", id);
        autorequest struct http_request presigned = request_of("GET", url, "");
        autorequest struct http_request asymmetric = request_of("GET", "/", field);
        autorequest struct http_request streaming = signed_inside(&rig, &examples[2]);
        add_fields(&streaming.fields, "x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD");
        enum request_plan expected = pass ? REQUEST_AS_IS : REQUEST_REFUSED;
        assert_int_equal(plan_for(&rig, &presigned), expected);
        assert_int_equal(plan_for(&rig, &asymmetric), expected);
        assert_int_equal(plan_for(&rig, &streaming), expected);
        assert_string_equal(presigned.target, url);
        assert_non_null(strstr(http_fields_get(&streaming.fields, "Authorization"), id));
    }
}

static void test_limits_and_half_a_pair_are_refused(void **state)
{
    (void)state;
    autorig struct rig rig = open_rig(&suite, FOR_API, "{}");
    autorequest struct http_request large = signed_inside(&rig, &examples[2]);
    http_set_content_length(&large.fields, INJECTION_MOST_HELD + 1);
    assert_int_equal(plan_for(&rig, &large), REQUEST_REFUSED);
    autorig struct rig half = open_rig(&suite, "{\"injectHosts\": [\"other.test\"]}", "{}");
    autorequest struct http_request request = signed_inside(&half, &examples[0]);
    assert_int_equal(plan_for(&half, &request), REQUEST_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_published_examples),
        cmocka_unit_test(test_secret_key_is_never_sent),
        cmocka_unit_test(test_what_cannot_be_signed_is_refused_or_passed_untouched),
        cmocka_unit_test(test_limits_and_half_a_pair_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
