#include "lib/policy/protected.h"
#include "lib/policy/write.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#define WORK "/home/u/work"

static bool always(const char *path)
{
    return path != NULL;
}

static bool never(const char *path)
{
    return path == NULL;
}

static struct write_verdict ask_on(const struct policy *policy, enum write_op kind,
                                   const char *path, bool (*ignores_case)(const char *))
{
    struct write_scope scope;
    write_scope_init(&scope, policy);
    write_scope_add(&scope, WORK "/.vscode",
                    (struct restriction_cause){RESTRICTION_PROTECT, NULL, "editor", NULL});
    write_scope_add(&scope, "/home/u/.ssh",
                    (struct restriction_cause){RESTRICTION_PROTECT, NULL, "ssh", NULL});
    autofree char *folded = protected_fold(path);
    struct write_facts facts = {
        .kind = kind, .path = path, .folded = folded, .ignores_case = ignores_case};
    struct write_verdict verdict = verdict_write(&scope, &facts);
    write_scope_free(&scope);
    return verdict;
}

static enum outcome ask(const struct policy *policy, enum write_op kind, const char *path)
{
    return ask_on(policy, kind, path, never).verdict.outcome;
}

static void test_grants(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_WRITE, "/var/new/deep/*.log");
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/a"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "2/a"), OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_OPEN, "/var/new/deep/a.log"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, "/var/new/deep/a.txt"), OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_MKDIR, "/var/new"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_SYMLINK, "/var/new"), OUTCOME_DENY);
}

static void test_aliases_of_a_built_in_name(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    static const char *const aliases[] = {WORK "/.VSCode/a", WORK "/.v\u017fcode/a",
                                          WORK "/.vscode. /a", WORK "/.vs\u200ccode/a"};
    for (size_t i = 0; i < ARRAY_LEN(aliases); i++)
        assert_int_equal(ask(&policy, WRITE_OPEN, aliases[i]), OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/.vscodes/a"), OUTCOME_ALLOW);
}

static void test_a_rule_ignores_case_where_the_filesystem_does(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_DENY_WRITE, WORK "/**/*.Key");
    assert_int_equal(ask_on(&policy, WRITE_OPEN, WORK "/a/b.KEY", always).verdict.outcome,
                     OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/a/b.KEY"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/a/b.Key"), OUTCOME_DENY);
}

static void test_a_link_cannot_stand_on_the_way_to_a_deny(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_DENY_WRITE, WORK "/a/b/c");
    add_rule(&policy, KEY_DENY_WRITE, WORK "/**/conf/run.sh");
    assert_int_equal(ask(&policy, WRITE_SYMLINK, WORK "/a"), OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_MKDIR, WORK "/a"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_SYMLINK, WORK "/x/conf"), OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_SYMLINK, WORK "/x/other"), OUTCOME_ALLOW);
}

static void test_unprotect_lifts_no_deny(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_UNPROTECT, WORK);
    add_rule(&policy, KEY_PROTECT, WORK "/own");
    add_rule(&policy, KEY_DENY_WRITE, WORK "/denied");
    add_rule_at(&policy, LAYER_MANAGED, KEY_PROTECT, WORK "/managed");
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/.vscode/a"), OUTCOME_REPORT);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/own"), OUTCOME_REPORT);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/denied"), OUTCOME_DENY);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/managed"), OUTCOME_DENY);
}

static void test_every_obstacle_has_its_remedy(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_DENY_READ, "/home/u/.ssh");
    struct write_verdict verdict = ask_on(&policy, WRITE_OPEN, "/home/u/.ssh/config", never);
    assert_int_equal(verdict.remedies[0], KEY_ALLOW_READ);
    assert_int_equal(verdict.remedies[1], KEY_ALLOW_WRITE);
    assert_int_equal(verdict.remedies[2], KEY_UNPROTECT);
}

static void test_reported_names(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_WRITE, "/srv/vendor/.idea/app");
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/a/.claude/hooks/x"), OUTCOME_REPORT);
    assert_int_equal(ask(&policy, WRITE_REMOVE, WORK "/.envrc"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/a/.claude/notes"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, WORK "/node_modules/a/.vscode/x"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, "/srv/vendor/.idea/app/x"), OUTCOME_ALLOW);
    assert_int_equal(ask(&policy, WRITE_OPEN, "/srv/vendor/.idea/app/.envrc"), OUTCOME_REPORT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_grants),
        cmocka_unit_test(test_aliases_of_a_built_in_name),
        cmocka_unit_test(test_a_rule_ignores_case_where_the_filesystem_does),
        cmocka_unit_test(test_a_link_cannot_stand_on_the_way_to_a_deny),
        cmocka_unit_test(test_unprotect_lifts_no_deny),
        cmocka_unit_test(test_every_obstacle_has_its_remedy),
        cmocka_unit_test(test_reported_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
