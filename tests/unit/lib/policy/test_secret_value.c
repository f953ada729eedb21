#include "lib/base/text.h"
#include "lib/policy/secret_value.h"
#include "unit/unit.h"

/* Each sample is NAME=VALUE. */
static void expect(enum value_source source, bool secret, const char *const *samples)
{
    for (; *samples; samples++) {
        char name[128] = "";
        size_t len = strcspn(*samples, "=");
        memcpy(name, *samples, len);
        if (is_secret_value(source, name, *samples + len + 1) != secret)
            fail_msg("%s: judged %s", *samples, secret ? "harmless" : "secret");
    }
}

#define SAMPLES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void secrets_are_found_in_every_source(void **state)
{
    (void)state;
    const char *const *samples = SAMPLES(
        "GH_TOKEN=1", "openai_api_key=1", "PGPASSWORD=x", "SSHPASS=x", "MYSQL_PWD=x", "DB_PWD=/abc",
        "DB_PW=x", "PASSWORD=/x", "_authToken=x", "oauth_token=x", "npmAuthToken=x",
        "SECRET_KEY_BASE=x", "AWS_SECRET_ACCESS_KEY=/k3Jd8sLq0Zx7Vb2Nm5Tg", "AWS_ACCESS_KEY_ID=x",
        "DIRENV_DIFF=eJx", "SLACK_WEBHOOK_URL=https://h/x", "A=postgres://h/d?password=x",
        "A=Server=h;Password=x", "A=Server=h; Pwd = x;", "A=host=h password=x",
        "A=https://ghp_x@h/", "A=redis://:x@h", "A=postgres://u:pa/ss@h/d",
        "A=https://0123456789abcdef0123@h/", "A=u:x@tcp(h)/d", "A=-Xmx1g -Dhttp.proxyPassword=x",
        "A={\"client_secret\": \"x\"}", "A=--password x", "A=Authorization: Basic eDp5",
        "A=X-Api-Key: 12345678", "A=Bearer abcdefghijkl",
        "A=AccountName=a;AccountKey=abcdefgh==", "A=https://h/?sv=1&sig=abcdefghij",
        "A=-----BEGIN RSA PRIVATE KEY-----", "A=-----BEGIN PGP PRIVATE KEY BLOCK-----",
        "A=x ghp_madeupmadeup", "A=AKIAMADEUPMADEUP0000", "A=sk-madeupmadeupmadeup00",
        "proxy=u:x@h:8080", "smtppass=x", "MYSQLPWD=x", "BUNDLE_GEMS__LAB__TEST=a:b",
        "A=squ_0123456789", "A=sshpass -p x ssh h", "A=jdbc:oracle:thin:u/x@h",
        "VAULT_SECRET_ID=1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "A=postgres://u:7/x@h/d",
        "A=postgres://u:pa/ss:x@h/d", "A=${DB_PASSWORD:-x}", "SEED_PHRASE=a b c", "ADMIN_PIN=4821",
        "A=mysql -uroot -px", "A=curl -u me:x h", "A=Server=h;Password={x}",
        "A=Server=h;Password=$x2");
    expect(VALUE_OF_SETTING, true, SAMPLES("env.DB_PASSWORD.value=x"));
    expect(VALUE_OF_VARIABLE, true, samples);
    expect(VALUE_OF_DOTENV, true, samples);
    expect(VALUE_OF_SETTING, true, samples);
}

static void ordinary_values_are_not(void **state)
{
    (void)state;
    const char *const *samples = SAMPLES(
        "LED_PIN=13", "A=mysql -uroot -p", "A=curl -u me h", "A=redis://h:6379/0?name=a@b",
        "A=${PORT:-80}", "PWD=/home/u/secret",
        "PATH=/opt/secret-key:/home/u/sk-learn-experiments-2024:/bin", "GIT_ASKPASS=x", "OLDPWD=/",
        "HOST_PWD=/home/u", "BUNDLE_BUILD__PG=x", "A=jdbc:oracle:thin:@//h/d", "XAUTHORITY=x",
        "GIT_AUTHOR_NAME=x", "TOKENIZERS_PARALLELISM=1", "MAX_THINKING_TOKENS=8000",
        "TIKTOKEN_CACHE_DIR=x", "KEYTIMEOUT=1", "GIT_CONFIG_KEY_0=a.b", "PASSWORD_STORE_DIR=/x",
        "SSH_AUTH_SOCK=/tmp/ssh-Xk3Jd8sLq0/agent.1", "TOKEN_TTL=60",
        "LS_COLORS=di=01;34:*passwd=0;38:*.key=01;31;4;5", "A=https://me@a.test:8/a:b@c",
        "A=ssh://git@h/r", "A=postgres://h:5432/d?sslmode=require", "A=http://[::1]:80/@x",
        "A=https://u:${PW}@h/", "TOKEN=${NPM_TOKEN}", "TOKEN=$NPM_TOKEN", "TOKEN=", "USE_AUTH=true",
        "AUTH_URL=https://h/login", "MODEL=claude-3-5-sonnet-20241022", "A=ASIA_PACIFIC_REGION_ONE",
        "A=my-app-production-eu-west-1", "A=node:22@sha256", "STRIPE_PUBLISHABLE_KEY=pk",
        "A=!f() { echo password=$T; }; f", "A=sort --key=2", "A=fix token: expiry");
    expect(VALUE_OF_VARIABLE, false, samples);
    expect(VALUE_OF_DOTENV, false, samples);
    expect(VALUE_OF_SETTING, false, samples);
}

static void only_a_dotenv_file_loses_what_looks_random(void **state)
{
    (void)state;
    const char *const *samples =
        SAMPLES("A=9f86d081884c7d659a2feaa0c55ad015", "A=k3Jd8sLq0Zx7", "A=x7$kL9!qP2#m",
                "A=1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "RPC_URL=https://h/v2/k3Jd8sLq0Zx7Vb2N");
    expect(VALUE_OF_DOTENV, true, samples);
    expect(VALUE_OF_VARIABLE, false, samples);
    expect(VALUE_OF_SETTING, false, samples);
    expect(VALUE_OF_DOTENV, false,
           SAMPLES("CLIENT_ID=k3Jd8sLq0Zx7", "API=https://k3jd8s1q0zx7.example.test/v1"));
}

static void published_names_stay_unless_the_value_is_never_public(void **state)
{
    (void)state;
    expect(VALUE_OF_DOTENV, false,
           SAMPLES("VITE_API_KEY=k3Jd8sLq0Zx7", "NEXT_PUBLIC_ANON_KEY=eyJhbGciOiJIUzI1NiJ9xx.e30.x",
                   "VITE_SENTRY_DSN=https://0123456789abcdef0123@h/1"));
    expect(VALUE_OF_DOTENV, true, SAMPLES("VITE_A=ghp_madeupmadeup", "VITE_DB=postgres://u:x@h"));
}

static void a_setting_is_judged_by_its_last_level(void **state)
{
    (void)state;
    expect(VALUE_OF_SETTING, true,
           SAMPLES("//h/:_authToken=x", "//h/:_password=x", "_auth=x",
                   "npmAuthIdent=user:password-x", "http.https://h/.extraheader=x",
                   "gradle.publish.key=x", "signing.password=x", "pypi-token.pypi=k3Jd8sLq0Zx7",
                   "servers.server.passphrase=x"));
    expect(VALUE_OF_SETTING, false,
           SAMPLES("credential.helper=store", "credential.https://h.username=me",
                   "always-auth=true", "auth-type=web", "user.signingkey=0123456789ABCDEF",
                   "user.signingKey=ABCD1234", "http.sslKey=~/k.pem", "PasswordAuthentication=no",
                   "HostKeyAlias=h", "branch.fix-token.remote=origin", "min-release-age=7",
                   "signing.keyId=24875D73", "registry.global-credential-providers=cargo:token",
                   "core.askPass=x"));
}

static void a_name_can_be_judged_alone(void **state)
{
    (void)state;
    assert_true(is_secret_value(VALUE_OF_VARIABLE, "GH_TOKEN", NULL));
    assert_false(is_secret_value(VALUE_OF_VARIABLE, "EDITOR", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_found_in_every_source),
        cmocka_unit_test(ordinary_values_are_not),
        cmocka_unit_test(only_a_dotenv_file_loses_what_looks_random),
        cmocka_unit_test(published_names_stay_unless_the_value_is_never_public),
        cmocka_unit_test(a_setting_is_judged_by_its_last_level),
        cmocka_unit_test(a_name_can_be_judged_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
