/* The ways to load that no flag reaches: sandbox-runtime's defaults, and one file by itself. */
#include "host/settings/settings.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static int enter_fake_home(void **state)
{
    char *home = real_path("/tmp/bawn-settings-XXXXXX");
    *state = home;
    if (!mkdtemp(home) || clearenv() != 0 || setenv("HOME", home, 1) < 0 || chdir(home) < 0)
        return -1;
    return mkdir("project", 0700) < 0 ? -1 : chdir("project");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status;
    (void)type;
    (void)where;
    return remove(path);
}

static int remove_fake_home(void **state)
{
    autofree char *home = *state;
    return nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void the_defaults_of_srt_grant_and_hide_nothing(void **state)
{
    const struct settings_request request = {
        .base = BASE_SRT, .etc = *state, .document = "{\"network\": {\"tlsTerminate\": {}}}"};
    autopolicy struct policy policy = {0};
    struct error err;
    assert_int_equal(settings_load(&request, &policy, &err), 0);
    autofree char *key = xasprintf("%s/.ssh/id", policy.home);
    autofree char *modules = xasprintf("%s/.gitmodules", policy.start);
    assert_null(policy_get(&policy, KEY_ALLOW_WRITE));
    assert_int_equal(verdict_read(&policy, key).outcome, OUTCOME_ALLOW);
    assert_int_equal(verdict_env(&policy, "A_TOKEN", "1").outcome, OUTCOME_ALLOW);
    assert_true(policy_lists(&policy, KEY_PROTECT, modules));
    assert_true(policy_is_on(&policy, KEY_INSPECT));
}

static void one_file_is_read_alone_with_what_its_scope_ignores(void **state)
{
    (void)state;
    static const char text[] = "{\"sandbox\": {\"network\": {\"allowedDomains\": [\"a.test\"], "
                               "\"strictAllowlist\": true}}}";
    struct error err;
    assert_int_equal(replace_file("s.json", text, strlen(text), 0600, &err), 0);
    autopolicy struct policy policy = {0};
    enum settings_format format = FORMAT_DETECT;
    assert_int_equal(settings_load_file("s.json", LAYER_WORKSPACE, &format, &policy, &err), 0);
    assert_int_equal(format, FORMAT_CLAUDE);
    assert_true(policy_lists(&policy, KEY_ALLOW_HOST, "a.test"));
    assert_null(policy_get(&policy, KEY_STRICT_ALLOWLIST));
    assert_null(policy_get(&policy, KEY_DENY_READ));
    assert_int_equal(policy.notes.count, 1);
    assert_non_null(strstr(policy.notes.items[0], "strictAllowlist"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_of_srt_grant_and_hide_nothing),
        cmocka_unit_test(one_file_is_read_alone_with_what_its_scope_ignores),
    };
    return cmocka_run_group_tests(tests, enter_fake_home, remove_fake_home);
}
