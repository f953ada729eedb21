#include "host/boundary/staging.h"
#include "host/plan/plan.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

/* Checks a plan of one step against a launch that has no stage. */
static int check(const struct policy *policy, enum step_kind kind, const char *path,
                 struct error *err)
{
    autofree char *copy = xstrdup(path);
    struct step step = {.kind = kind, .path = copy, .is_directory = true};
    struct plan plan = {.steps = &step, .count = 1};
    return staging_check_plan(&(struct launch){.policy = policy, .plan = &plan}, err);
}

static void refuses_a_writable_mount_outside_the_stage(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    struct error err = {0};
    assert_int_equal(check(&policy, STEP_READ_ONLY, policy.workspace, &err), 0);
    assert_int_equal(check(&policy, STEP_WRITABLE, policy.workspace, &err), -1);
    assert_string_equal(err.text, "/home/u/work would be writable with no stage over it");

    struct plan plan = {.root_writable = true};
    assert_int_equal(staging_check_plan(&(struct launch){.policy = &policy, .plan = &plan}, &err),
                     -1);
    assert_string_equal(err.text, "/ would be writable with no stage over it");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_a_writable_mount_outside_the_stage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
