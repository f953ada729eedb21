#include "gateway/core/route.h"
#include "lib/base/text.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

static int load(const char *variables, struct routes **routes, struct error *err)
{
    autopolicy struct policy policy = test_policy();
    autostrv struct strv environment = {0};
    strv_add(&environment, "HOME=/home/u");
    strv_split(&environment, variables, ";");
    return routes_load(&policy, environment.items, routes, err);
}

static void expect(const char *variables, const char *target, bool plain, const char *label)
{
    struct routes *routes = NULL;
    struct error err;
    struct host host;
    uint16_t port = 0;
    assert_int_equal(load(variables, &routes, &err), 0);
    assert_int_equal(host_parse_with_port(target, strlen(target), &host, &port, &err), 0);
    const struct route *route = route_for(routes, &host, port, plain);
    assert_string_equal(route ? route->label : "direct", label);
    routes_free(routes);
}

static void variables_fall_back_in_order(void **state)
{
    (void)state;
    expect("", "a.example:443", false, "direct");
    expect("https_proxy=low:1;HTTPS_PROXY=up:2", "a.example:443", false, "up:2");
    expect("HTTPS_PROXY=;https_proxy=low:1", "a.example:443", false, "low:1");
    expect("HTTPS_PROXY=secure:1", "a.example:80", true, "direct");
    expect("HTTP_PROXY=http://plain/;ALL_PROXY=all:1", "a.example:443", false, "plain:80");
    expect("ALL_PROXY=SOCKS5://[2001:db8::1]", "a.example:80", true, "[2001:db8::1]:1080");
}

static void no_proxy_has_the_usual_forms(void **state)
{
    (void)state;
    static const char variables[] =
        "HTTP_PROXY=p:1;no_proxy=a.example, .b.example,*.c.example,d.example:8443,,not a/host,"
        "10.0.0.0/8,2001:db8::5,intranet";
    static const char *const direct[] = {
        "a.example:443", "x.a.example:443",   "b.example:443", "x.c.example:443", "d.example:8443",
        "10.1.2.3:443",  "[2001:db8::5]:443", "intranet:443",  "localhost:443",   "127.0.0.1:443",
    };
    static const char *const proxied[] = {"xa.example:443", "d.example:443", "203.0.113.1:443",
                                          "127.example:443"};
    for (size_t i = 0; i < ARRAY_LEN(direct); i++)
        expect(variables, direct[i], false, "direct");
    for (size_t i = 0; i < ARRAY_LEN(proxied); i++)
        expect(variables, proxied[i], false, "p:1");
    expect("HTTP_PROXY=p:1;NO_PROXY=*", "a.example:443", false, "direct");
}

static void a_password_is_decoded_and_kept_out_of_the_label(void **state)
{
    (void)state;
    struct routes *routes = NULL;
    struct error err;
    assert_int_equal(load("HTTP_PROXY=http://a%5Cb:c@d/%zz%41@p:1", &routes, &err), 0);
    const struct route *route = route_for(routes, &(struct host){.text = "a.example"}, 1, false);
    assert_string_equal(route->user, "a\\b");
    assert_string_equal(route->password, "c@d/%zzA");
    assert_string_equal(route->authorization, "Basic YVxiOmNAZC8lenpB");
    assert_string_equal(route->label, "p:1");
    routes_free(routes);
}

static void a_malformed_url_is_an_error_that_quotes_none_of_it(void **state)
{
    (void)state;
    static const char *const variables[] = {"HTTP_PROXY=socks4://u:hidden@p:1",
                                            "HTTP_PROXY=http://u:hidden", "HTTP_PROXY=http://"};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        struct routes *routes = NULL;
        struct error err;
        assert_int_equal(load(variables[i], &routes, &err), -1);
        assert_non_null(strstr(err.text, "HTTP_PROXY"));
        assert_null(strstr(err.text, "hidden"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_fall_back_in_order),
        cmocka_unit_test(no_proxy_has_the_usual_forms),
        cmocka_unit_test(a_password_is_decoded_and_kept_out_of_the_label),
        cmocka_unit_test(a_malformed_url_is_an_error_that_quotes_none_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
