/* The write checks on real files, with no guard and no sandbox. */
#include "unit/lib/checks/fixture.h"
#include "unit/unit.h"

static int set_up(void **state)
{
    site_open(*state = xmalloc(sizeof(struct site)));
    return 0;
}

static int tear_down(void **state)
{
    site_close(*state);
    free(*state);
    return 0;
}

#define EXPECT(outcome, ...) assert_int_equal(site_check(*state, __VA_ARGS__), OUTCOME_##outcome)

static void only_the_grant_is_written(void **state)
{
    EXPECT(ALLOW, WRITE_OPEN, "src/new.c", NULL, NULL);
    EXPECT(DENY, WRITE_OPEN, "../beside", NULL, NULL);
    EXPECT(DENY, WRITE_MKDIR, "../work-2", NULL, NULL);
    EXPECT(ALLOW, WRITE_RENAME, "main.c", "src/main.c", NULL);
    EXPECT(DENY, WRITE_RENAME, "../main.c", "src/main.c", NULL);
}

static void a_protected_name_cannot_be_made_in_any_way(void **state)
{
    EXPECT(DENY, WRITE_OPEN, ".mcp.json", NULL, NULL);
    EXPECT(DENY, WRITE_OPEN, ".MCP.json", NULL, NULL);
    EXPECT(DENY, WRITE_SYMLINK, ".mcp.json", "src/main.c", NULL);
    EXPECT(DENY, WRITE_LINK, ".mcp.json", "src/main.c", NULL);
    EXPECT(DENY, WRITE_RENAME, ".mcp.json", "src/main.c", NULL);
    EXPECT(DENY, WRITE_RENAME, ".vscode", "editor", NULL);
    EXPECT(ALLOW, WRITE_RENAME, "other", "editor", NULL);
}

static void a_config_is_judged_by_what_it_changes(void **state)
{
    EXPECT(ALLOW, WRITE_OPEN, ".git/config", NULL,
           "[core]\nhooksPath = tools/hooks\n[user]\nname = a\n");
    EXPECT(DENY, WRITE_OPEN, ".git/config", NULL,
           "[core]\nhooksPath = tools/hooks\nfsmonitor = a\n");
    EXPECT(DENY, WRITE_OPEN, ".git/config", NULL, "[core]\nhooksPath = src\n");
}

static void hooks_are_protected_where_the_config_puts_them(void **state)
{
    EXPECT(DENY, WRITE_OPEN, ".git/hooks/pre-commit", NULL, NULL);
    EXPECT(DENY, WRITE_OPEN, "tools/hooks/pre-commit", NULL, NULL);
    EXPECT(DENY, WRITE_SYMLINK, "tools", "src", NULL);
    EXPECT(ALLOW, WRITE_OPEN, "tools/other", NULL, NULL);
    EXPECT(DENY, WRITE_RENAME, "moved", ".git", NULL);
}

static void a_link_that_the_user_made_protects_its_target(void **state)
{
    const struct site *site = *state;
    autofree char *link = path_join(site->policy.workspace, ".mcp.json");
    EXPECT(ALLOW, WRITE_OPEN, "src/main.c", NULL, NULL);
    assert_int_equal(symlink("src/main.c", link), 0);
    EXPECT(DENY, WRITE_OPEN, "src/main.c", NULL, NULL);
}

static void a_deny_holds_beneath_a_directory_that_moves(void **state)
{
    struct site *site = *state;
    autofree char *denied = path_join(site->policy.workspace, "src/main.c");
    EXPECT(ALLOW, WRITE_RENAME, "lib", "src", NULL);
    add_rule(&site->policy, KEY_DENY_WRITE, denied);
    EXPECT(DENY, WRITE_RENAME, "lib", "src", NULL);
    EXPECT(DENY, WRITE_REMOVE, "src/main.c", NULL, NULL);
    EXPECT(DENY, WRITE_LINK, "twin", "src/main.c", NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_grant_is_written),
        TEST(a_protected_name_cannot_be_made_in_any_way),
        TEST(a_config_is_judged_by_what_it_changes),
        TEST(hooks_are_protected_where_the_config_puts_them),
        TEST(a_link_that_the_user_made_protects_its_target),
        TEST(a_deny_holds_beneath_a_directory_that_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
