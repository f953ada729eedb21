#include "host/home/without_secrets.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

#include "unit/unit.h"

/* Every secret in these samples holds this. */
#define SECRET "s3cr3tV4lue"

static void add_name(struct policy *policy, enum key key, const char *name)
{
    struct rule rule = {0};
    struct error err;
    assert_int_equal(rule_parse(key, name, &rule, &err), 0);
    rule.origin.layer = key == KEY_DENY_ENV ? LAYER_DEFAULT : LAYER_FLAG;
    policy_add(policy, &rule);
}

static void expect(const char *format, const char *text, const char *wanted)
{
    autopolicy struct policy policy = {0};
    autobuf struct buf out = {0};
    add_name(&policy, KEY_DENY_ENV, "*TOKEN");
    add_name(&policy, KEY_PASS_ENV, "PASSED_TOKEN");
    int withheld = without_secrets(&policy, format, text, strlen(text), &out);
    assert_string_equal(buf_text(&out), wanted ? wanted : "");
    assert_true(wanted ? withheld >= 0 : withheld < 0);
    assert_null(strstr(buf_text(&out), SECRET));
}

static void npm_keeps_every_setting_but_its_tokens(void **state)
{
    (void)state;
    expect("ini",
           "\xef\xbb\xbfmin-release-age=7\r\n; //old.test/:_authToken=" SECRET "\r\n"
           "@corp:registry = https://u:" SECRET "@npm.test/x/\r\n"
           "//npm.test/x/:_authToken=" SECRET "\r\n  _auth = \"" SECRET "\"\r\n"
           "ignore-scripts=true\r\n  //npm.test/:_password=" SECRET "\r\n  fund=false",
           "min-release-age=7\n@corp:registry = https://npm.test/x/\nignore-scripts=true\n"
           "  fund=false\n");
}

static void a_variable_stays_only_if_it_will_be_set(void **state)
{
    (void)state;
    expect("ini",
           "//a.test/:_authToken=${NPM_TOKEN}\n//b.test/:_authToken=${PASSED_TOKEN}\n"
           "//c.test/:_authToken=${NPM_TOKEN:-" SECRET "}\ncache=${HOME}/x\n",
           "//b.test/:_authToken=${PASSED_TOKEN}\ncache=${HOME}/x\n");
}

static void values_go_on_over_lines(void **state)
{
    (void)state;
    expect("ini",
           "[global]\nextra-index-url =\n    https://u:" SECRET "@a.test/simple\n"
           "    https://b.test/simple\ntimeout: 3\n",
           "[global]\nextra-index-url =\n    https://a.test/simple\n    https://b.test/simple\n"
           "timeout: 3\n");
    expect("ini", "repoPassword: ab\\\n" SECRET "\norg.gradle.parallel true\nnexusToken " SECRET,
           "org.gradle.parallel true\n");
    expect("ini", "\"//a.test/:_authToken\" \"" SECRET "\"\nregistry \"https://a.test\"\n",
           "registry \"https://a.test\"\n");
}

static void ssh_keeps_its_aliases(void **state)
{
    (void)state;
    expect("ssh",
           "Host work\n  HostName git.test\n  IdentityFile ~/.ssh/work\n"
           "  PasswordAuthentication no\n  SetEnv API_TOKEN=" SECRET "\n  Port 2222\n",
           "Host work\n  HostName git.test\n  IdentityFile ~/.ssh/work\n"
           "  PasswordAuthentication no\n  Port 2222\n");
}

static void git_keeps_its_rewriting(void **state)
{
    (void)state;
    expect("git",
           "[user]\nname = \"A \\\"B\\\"\" # " SECRET "\nsigningkey = ABCD1234\n"
           "[url \"https://x:" SECRET "@git.test/\"]\ninsteadOf = git@git.test:\n"
           "[http]\nextraHeader = Authorization: Bearer " SECRET "\nsslVerify\n"
           "[github]\ntoken = " SECRET "\n[credential]\nhelper = store\n",
           "[user]\n\tname = \"A \\\"B\\\"\"\n[user]\n\tsigningkey = \"ABCD1234\"\n"
           "[url \"https://git.test/\"]\n\tinsteadof = \"git@git.test:\"\n[http]\n\tsslverify\n"
           "[credential]\n\thelper = \"store\"\n");
}

static void nested_formats_lose_only_their_secrets(void **state)
{
    (void)state;
    expect("json", "{\"github-oauth\": {\"git.test\": \"" SECRET "\"}, // x\n \"a\": [1, \"b\"],}",
           "{\n  \"github-oauth\": {},\n  \"a\": [\n    1,\n    \"b\"\n  ]\n}\n");
    expect("toml",
           "[install]\nregistry = { url = 'https://a.test', token = '''\n" SECRET "''' }\n"
           "[pypi-token]\ncorp = '" SECRET "'\n",
           "[install]\nregistry = { url = \"https://a.test\" }\n\n[pypi-token]\n");
    expect("yaml",
           "npmScopes:\n  corp: {npmAuthToken: &t " SECRET ", npmAlwaysAuth: true}\n"
           "other: *t\nnpmAuthIdent: |\n  u:" SECRET "\nenableScripts: false\n",
           "npmScopes:\n  corp: {npmAlwaysAuth: true}\nother:\nenableScripts: false\n");
    expect("xml",
           "<?xml version='1.0'?><s><!-- " SECRET " --><server><id>a&amp;b</id>"
           "<password><![CDATA[" SECRET "]]></password><name>Private-Token</name><value>" SECRET
           "</value></server><add key='ClearTextPassword' value='" SECRET "'/>"
           "<add key='corp' value='https://a.test'/></s>",
           "<s><server><id>a&#38;b</id><password></password><name>Private-Token</name><value>"
           "</value></server><add key=\"corp\" value=\"https://a.test\"></add></s>\n");
}

static void a_registry_is_never_left_out(void **state)
{
    (void)state;
    expect("ini", "registry=https://npm.test/npm/?token=" SECRET "\n",
           "registry=https://npm.test/withheld-by-bawn/\n");
}

static void what_cannot_be_judged_gives_nothing(void **state)
{
    (void)state;
    expect("json", "{\"a\": \"" SECRET, NULL);
    expect("toml", "a = \"" SECRET, NULL);
    expect("yaml", "a: [" SECRET, NULL);
    expect("yaml", "&a [*a]", NULL);
    expect("xml", "<a>" SECRET, NULL);
    expect("git", "[a\nb = " SECRET, NULL);
    expect("no such format", "a", NULL);
    expect("yaml", "\n", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(npm_keeps_every_setting_but_its_tokens),
        cmocka_unit_test(a_variable_stays_only_if_it_will_be_set),
        cmocka_unit_test(values_go_on_over_lines),
        cmocka_unit_test(ssh_keeps_its_aliases),
        cmocka_unit_test(git_keeps_its_rewriting),
        cmocka_unit_test(nested_formats_lose_only_their_secrets),
        cmocka_unit_test(a_registry_is_never_left_out),
        cmocka_unit_test(what_cannot_be_judged_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
