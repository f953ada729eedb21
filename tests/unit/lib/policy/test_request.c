#include "lib/policy/request.h"

#include "lib/base/text.h"
#include "lib/policy/request_path.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

static int parse(enum key key, const char *json, struct rule *rule, struct error *err)
{
    autojson json_t *entry = json_loads(json, JSON_DECODE_ANY, NULL);
    assert_non_null(entry);
    *rule = (struct rule){.key = key, .origin = {LAYER_FLAG, NULL, key_place(key)}};
    return request_rule_parse(key, entry, &rule->text, &rule->detail, err);
}

static void add(struct policy *policy, enum key key, const char *json)
{
    struct rule rule;
    struct error err;
    if (parse(key, json, &rule, &err) < 0)
        fail_msg("%s: %s", json, err.text);
    (void)policy_add(policy, &rule);
}

static struct verdict judge(const struct policy *policy, const char *method, const char *url)
{
    struct request request = {.method = method[0] == '+' ? method + 1 : method,
                              .carries_data = method[0] == '+'};
    autofree char *target = NULL;
    struct error err;
    assert_int_equal(request_parse_url(url, &request, &target, &err), 0);
    return verdict_request(policy, &request);
}

/* A method that starts with "+" carries data. */
#define assert_allowed(method, url)                                                                \
    assert_int_equal(judge(&policy, method, url).outcome, OUTCOME_ALLOW)
#define assert_denied(method, url)                                                                 \
    assert_int_equal(judge(&policy, method, url).outcome, OUTCOME_DENY)

static void test_an_allow_list_grants_only_what_it_names(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_HOST, "a.com");
    add(&policy, KEY_REQUEST_ALLOW_READ, "\"a.com/docs\"");
    add(&policy, KEY_REQUEST_ALLOW_WRITE,
        "{\"path\": [\"a.com/v[12]/*/new\", \"b.com:8443/x/**\"]}");
    assert_allowed("GET", "a.com/docs");
    assert_allowed("HEAD", "a.com/%44ocs//a/b?x=/../");
    assert_denied("GET", "a.com/docs2");
    assert_denied("GET", "a.com/docs.json");
    assert_denied("POST", "a.com/docs");
    assert_denied("get", "a.com/docs");
    assert_denied("+GET", "a.com/docs");
    assert_allowed("POST", "a.com/v1/x/new");
    assert_allowed("GET", "a.com/v2/x/new");
    assert_denied("POST", "a.com/v3/x/new");
    assert_denied("POST", "a.com/v1/x/y/new");
    assert_denied("POST", "a.com/v1/x/new/more");
    assert_allowed("PUT", "b.com:8443/x");
    assert_allowed("PUT", "b.com:8443/x/y/z");
    assert_denied("PUT", "b.com/x");
}

static void test_a_deny_is_read_widely_and_only_unless_reopens_it(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add(&policy, KEY_REQUEST_ALLOW_WRITE, "\"*.a.com\"");
    add(&policy, KEY_REQUEST_DENY_READ, "\"*-up.a.com/admin\"");
    add(&policy, KEY_REQUEST_DENY_WRITE,
        "{\"path\": \"g.a.com/**/push\", \"unless\": [\"g.a.com/mine\"], \"reason\": \"no\"}");
    assert_denied("GET", "x-up.a.com/ADMIN/x");
    assert_denied("POST", "x-up.a.com/admin.json");
    assert_denied("GET", "x-up.a.com/admin;x");
    assert_allowed("GET", "x-up.a.com/administrator");
    assert_allowed("GET", "up.a.com/admin");
    assert_string_equal(judge(&policy, "POST", "g.a.com/theirs/x/push").reason, "no");
    assert_denied("POST", "g.a.com/push");
    assert_denied("POST", "g.a.com/mine2/push");
    assert_allowed("POST", "g.a.com/mine/x/push");
    assert_allowed("GET", "g.a.com/theirs/x/push");
}

static void test_asks_and_conditions_refuse_unless_someone_answers(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add(&policy, KEY_REQUEST_ALLOW_WRITE, "\"a.com/open\"");
    add(&policy, KEY_REQUEST_ALLOW_WRITE, "{\"path\": \"a.com/if\", \"when\": \"c\"}");
    add(&policy, KEY_REQUEST_ASK_WRITE, "\"a.com/open/ask\"");
    add(&policy, KEY_REQUEST_DENY_WRITE,
        "{\"path\": \"a.com/open/ask/no\", \"unless\": [{\"when\": \"c\"}]}");
    assert_allowed("GET", "a.com/open/ask");
    assert_denied("POST", "a.com/open/ask");
    assert_denied("POST", "a.com/if");
    add_rule(&policy, KEY_ASK, "true");
    assert_int_equal(judge(&policy, "POST", "a.com/open/ask").outcome, OUTCOME_ASK);
    assert_int_equal(judge(&policy, "POST", "a.com/other").outcome, OUTCOME_ASK);
    assert_denied("POST", "a.com/open/ask/no");
}

static void test_only_hosts_with_rules_on_paths_or_methods_are_watched(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add(&policy, KEY_REQUEST_ALLOW_WRITE, "\"whole.com\"");
    add(&policy, KEY_REQUEST_ALLOW_READ, "\"read.com\"");
    add(&policy, KEY_REQUEST_DENY_READ, "{\"path\": [\"gone.com\", \"port.com:80\"]}");
    static const struct {
        const char *name;
        bool granted, watched, refused;
    } cases[] = {
        {"whole.com", true, false, false},  {"read.com", true, true, false},
        {"gone.com", false, true, true},    {"port.com", false, true, false},
        {"other.com", false, false, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct host host;
        struct error err;
        assert_int_equal(host_parse(cases[i].name, strlen(cases[i].name), &host, &err), 0);
        assert_int_equal(request_rule_granting(&policy, &host, 0) != NULL, cases[i].granted);
        assert_int_equal(request_rule_watching(&policy, &host, 0) != NULL, cases[i].watched);
        assert_int_equal(request_rule_refusing(&policy, &host, 0) != NULL, cases[i].refused);
    }
}

static void test_a_path_with_two_readings_is_refused_where_it_matters(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add(&policy, KEY_REQUEST_ALLOW_READ, "\"a.com\"");
    add_rule(&policy, KEY_ALLOW_HOST, "free.com");
    static const char *const paths[] = {
        "/a/../b",  "/a/%2E%2e/b", "/a/.",  "//a",    "/a\\b", "/a%5cb",  "/a/..%2fb",
        "/a/..;/b", "/a;x/b",      "/a%00", "/%252e", "/%zz",  "/%c0%ae", "/a%",
    };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        autofree char *watched = xasprintf("a.com%s", paths[i]);
        autofree char *unwatched = xasprintf("http://free.com%s", paths[i]);
        struct verdict verdict = judge(&policy, "GET", watched);
        if (!verdict_is_ambiguous(&verdict))
            fail_msg("%s was not refused", paths[i]);
        assert_allowed("GET", unwatched);
    }
    assert_allowed("GET", "a.com/@scope%2fname/.../a..b/caf%C3%A9;v=1");
    add_rule(&policy, KEY_INSPECT, "true");
    assert_denied("GET", "free.com/a/../b");
    assert_allowed("GET", "free.com/a%00;b/c");
    add_rule(&policy, KEY_AMBIGUOUS_TARGET, "asSpelled");
    assert_allowed("GET", "free.com/a/../b");
    assert_denied("GET", "a.com/a/../b");
    add_rule(&policy, KEY_AMBIGUOUS_TARGET, "normalize");
    assert_allowed("GET", "a.com/a/../b");
}

static void test_normalising_resolves_as_a_browser_does(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/a/b/../c?x=/../", "/a/c?x=/../"},
        {"/../..", "/"},
        {"///a//b/.", "/a//b/"},
        {"/a\\b/%2e%2E/", "/a/"},
        {"/a/..//b", "/b"},
        {"*", "*"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autofree char *normal = request_target_normalize(cases[i][0]);
        assert_string_equal(normal, cases[i][1]);
    }
}

static void test_a_bad_entry_says_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"https://a.com/x\"", "scheme"},
        {"\"a.com/x?y=1\"", "query"},
        {"\"a.com/x/../y\"", "dot segment"},
        {"\"a b*/x\"", "host"},
        {"7", "string"},
        {"{}", "missing"},
        {"{\"path\": \"a.com\", \"unles\": []}", "unknown key"},
        {"{\"path\": \"a.com\", \"unless\": [{}]}", "missing"},
        {"{\"path\": \"a.com\", \"unless\": [\"*\"]}", "every host"},
        {"{\"path\": \"a.com\", \"reason\": \"a\\nb\"}", "control"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct rule rule;
        struct error err;
        assert_int_equal(parse(KEY_REQUEST_DENY_READ, cases[i][0], &rule, &err), -1);
        if (!strstr(err.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], err.text);
    }
}

static void test_a_description_has_no_query_or_password(void **state)
{
    (void)state;
    struct request request = {.method = "GET"};
    autofree char *target = NULL;
    struct error err;
    assert_int_equal(request_parse_url("HTTP://u:p@A.com:81?key=1#x", &request, &target, &err), 0);
    autofree char *text = request_describe(&request);
    assert_string_equal(text, "GET http://a.com:81/?…");
    autofree char *other = NULL;
    assert_int_equal(request_parse_url("https://[2001:db8::1]/a", &request, &other, &err), 0);
    autofree char *bracketed = request_describe(&request);
    assert_string_equal(bracketed, "GET https://[2001:db8::1]/a");
    assert_int_equal(request_parse_url("ftp://a.com/", &request, &target, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_allow_list_grants_only_what_it_names),
        cmocka_unit_test(test_a_deny_is_read_widely_and_only_unless_reopens_it),
        cmocka_unit_test(test_asks_and_conditions_refuse_unless_someone_answers),
        cmocka_unit_test(test_only_hosts_with_rules_on_paths_or_methods_are_watched),
        cmocka_unit_test(test_a_path_with_two_readings_is_refused_where_it_matters),
        cmocka_unit_test(test_normalising_resolves_as_a_browser_does),
        cmocka_unit_test(test_a_bad_entry_says_what_is_wrong),
        cmocka_unit_test(test_a_description_has_no_query_or_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
