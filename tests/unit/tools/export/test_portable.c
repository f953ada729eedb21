#include "lib/base/mem.h"
#include "tools/export/portable.h"

#include "unit/unit.h"

#include <string.h>

static void add(struct policy *policy, enum layer layer, enum key key, const char *text)
{
    struct rule rule = {0};
    struct error err;
    assert_int_equal(rule_parse(key, text, &rule, &err), 0);
    rule.origin = (struct origin){layer, NULL, "workspace"};
    policy_add(policy, &rule);
}

static const char *keep_all(const struct rule *rule)
{
    (void)rule;
    return NULL;
}

static void assert_exports(struct policy *policy, const char *expected, size_t unexpressed)
{
    policy->home = xstrdup("/h");
    policy->workspace = xstrdup("/h/w");
    autoexport struct export_result result = {0};
    autojson json_t *document = export_settings(policy, NULL, keep_all, &result);
    autofree char *text = json_dumps(document, JSON_COMPACT);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(text, expected);
    assert_int_equal(result.unexpressed.count, unexpressed);
}

static void paths_are_relative_and_defaults_stay_out(void **state)
{
    (void)state;
    autopolicy struct policy policy = {0};
    add(&policy, LAYER_DEFAULT, KEY_ALLOW_WRITE, "/h/w");
    add(&policy, LAYER_DEFAULT, KEY_DENY_READ, "/h/.ssh");
    add(&policy, LAYER_FLAG, KEY_ALLOW_WRITE, "/h/out");
    add(&policy, LAYER_FLAG, KEY_DENY_READ, "/h/w/**/*.pem");
    add(&policy, LAYER_FLAG, KEY_DENY_READ, "/h/w/$a{b,c}");
    add(&policy, LAYER_FLAG, KEY_DENY_READ, "/home");
    assert_exports(&policy,
                   "{'filesystem':{'allowWrite':['.','~/out'],'denyRead':['./**/*.pem',"
                   "{'path':'./$a{b,c}','literal':true},'/home']}}",
                   0);
}

static void merging_layers_reopens_nothing(void **state)
{
    (void)state;
    autopolicy struct policy policy = {0};
    add(&policy, LAYER_USER, KEY_ALLOW_READ, "/h/a/x");
    add(&policy, LAYER_FLAG, KEY_ALLOW_READ, "/h/a/y");
    add(&policy, LAYER_FLAG, KEY_DENY_READ, "/h/a");
    add(&policy, LAYER_USER, KEY_PASS_ENV, "A_B");
    add(&policy, LAYER_FLAG, KEY_DENY_ENV, "A_*");
    add(&policy, LAYER_USER, KEY_PIDS, "9");
    add(&policy, LAYER_FLAG, KEY_PIDS, "5");
    assert_exports(&policy,
                   "{'filesystem':{'allowRead':['~/a/y'],'denyRead':['~/a'],'allowWrite':[]},"
                   "'environment':{'deny':['A_*']},'limits':{'pids':5}}",
                   2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_relative_and_defaults_stay_out),
        cmocka_unit_test(merging_layers_reopens_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
