#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/policy/git_dir.h"
#include "lib/policy/git_keys.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* Returns whether git accepts the text; `listing` is that of `git config --list --null`. */
static bool list_with_git(const struct buf *text, struct buf *listing)
{
    autoclose int input = memfd_create("input", 0);
    autoclose int output = memfd_create("output", 0);
    assert_int_equal(write_all(input, text->data, text->len), 0);
    assert_int_equal(lseek(input, 0, SEEK_SET), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    autostrv struct strv argv = {0};
    strv_split(&argv, "git -C / config --file - --no-includes --list --null", " ");
    pid_t pid = 0;
    int status = 0;
    char *no_variables[] = {NULL};
    assert_int_equal(posix_spawnp(&pid, "git", &actions, NULL, argv.items, no_variables), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(lseek(output, 0, SEEK_SET), 0);
    assert_int_equal(read_all(output, 1 << 20, listing), 0);
    return status == 0;
}

/* Versions of git differ in whether an unquoted tab or CR within a value becomes a space. */
static bool git_is_older(void)
{
    autobuf struct buf text = {0};
    autobuf struct buf listing = {0};
    buf_add_text(&text, "[a]b=c\td");
    assert_true(list_with_git(&text, &listing));
    return !strchr(buf_text(&listing), '\t');
}

static void test_the_parser_agrees_with_git(void **state)
{
    (void)state;
    static const char *const pieces[] = {"\n[Core]",
                                         "\n[a \"B c\"]",
                                         "[a.B]",
                                         "\n[ \"x\"]",
                                         "\n[a \"q\\\"\\z\"]",
                                         "\nKey=",
                                         "\nk-1 = ",
                                         "\nk = v",
                                         "\nk = v",
                                         "\nk=",
                                         "\nflag\n",
                                         "\r\n",
                                         "\r",
                                         " ",
                                         "\t",
                                         "\"",
                                         "\"\"",
                                         "\"a ;b\"",
                                         "\\\n",
                                         "\\\r\n",
                                         "\\n",
                                         "\\\\",
                                         "\\",
                                         "#",
                                         ";",
                                         "word",
                                         "=",
                                         "]",
                                         "\xc3\xa9",
                                         "\v",
                                         "\n"};
    unsigned seed = 1;
    int accepted = 0;
    int cases = scaled_rounds(500);
    bool older = git_is_older();
    for (int round = 0; round < cases; round++) {
        autobuf struct buf text = {0};
        buf_add_text(&text, round % 10 ? "[s]\nk=" : "\xef\xbb\xbf");
        for (int count = rand_r(&seed) % 10; count >= 0; count--)
            buf_add_text(&text, pieces[(size_t)rand_r(&seed) % ARRAY_LEN(pieces)]);
        autobuf struct buf expected = {0};
        autobuf struct buf listing = {0};
        autogitconfig struct git_config config = {0};
        bool valid = git_config_parse(text.data, text.len, &config);
        for (size_t i = 0; i < config.count; i++) {
            const struct git_entry *entry = &config.entries[i];
            const char *value = older && entry->older_value ? entry->older_value : entry->value;
            buf_printf(&listing, "%s%s%s", entry->key, value ? "\n" : "", value ? value : "");
            buf_add_char(&listing, '\0');
        }
        bool agrees = list_with_git(&text, &expected) == valid;
        if (!agrees ||
            (valid && (expected.len != listing.len ||
                       memcmp(buf_text(&expected), buf_text(&listing), listing.len) != 0)))
            fail_msg("git reads this differently: %s", text.data);
        accepted += valid;
    }
    assert_in_range(accepted, cases / 4, cases - cases / 10);
}

static void test_a_nul_byte_is_refused(void **state)
{
    (void)state;
    static const char text[] = "[user]\nname=a\0b\n";
    autogitconfig struct git_config config = {0};
    assert_false(git_config_parse(text, sizeof text - 1, &config));
    assert_int_equal(config.count, 1);
    assert_string_equal(config.entries[0].value, "a");
}

static void test_inner_white_space_has_two_readings(void **state)
{
    (void)state;
    static const char text[] = "[a]b=\tc\t\"\t\"d\t# e";
    autogitconfig struct git_config config = {0};
    assert_true(git_config_parse(text, strlen(text), &config));
    assert_string_equal(config.entries[0].value, "c\t\td");
    assert_string_equal(config.entries[0].older_value, "c \td");
}

static void test_changes(void **state)
{
    (void)state;
    static const struct {
        const char *before;
        const char *after;
        const char *fault;
    } cases[] = {
        {"", "[user]name=a\n[remote \"o.x\"]url=git@h.test:a/b\nfetch=+a:b", NULL},
        {"", "[remote \"o\"]url=https://[::1]/a::b\npushurl=../a::b", NULL},
        {"[core]pager=less", "[user]name=a\n[CORE]\n\tPager = \"less\" # same", NULL},
        {"", "[submodule \"s\"]update=rebase\n[core]worktree=../../../s", NULL},
        {"", "[filter \"lfs\"]clean=git-lfs clean -- %f", NULL},
        {"", "[core]fsmonitor=false", NULL},
        {"", "[core]fsmonitor=./x", "core.fsmonitor"},
        {"", "[user]name=a\n[Core] HooksPath=x", "core.hookspath"},
        {"", "[include]path=x", "include.path"},
        {"", "[alias]st=status", "alias.st"},
        {"", "[remote \"o\"]url=ext::sh -c x", "remote.o.url"},
        {"", "[remote \"o\"]url=helper://x", "remote.o.url"},
        {"", "[remote \"o\"]url=ssh://-oProxyCommand=x/a", "remote.o.url"},
        {"", "[branch \"m\"]remote=ext::x", "branch.m.remote"},
        {"", "[remote \"o\"]uploadpack=x", "remote.o.uploadpack"},
        {"", "[remote \"o.url\"]vcs=x", "remote.o.url.vcs"},
        {"", "[submodule \"s\"]update=!x", "submodule.s.update"},
        {"", "[filter \"lfs\"]clean=\"git-lfs clean -- %f; x\"", "filter.lfs.clean"},
        {"", "[filter \"other\"]clean=git-lfs clean -- %f", "filter.other.clean"},
        {"", "[core]worktree=../../../..", "core.worktree"},
        {"", "[core]worktree=../../hooks", "core.worktree"},
        {"", "[core]worktree=../../../link/../s", "core.worktree"},
        {"", "[remote \"--upload-pack=x\"]url=../a", "remote.--upload-pack=x.url"},
        {"", "[remote \"helper::x\"]promisor", "remote.helper::x.promisor"},
        {"", "[remote \"https://h.test/a\"]promisor\n[remote]pushdefault=o", NULL},
        {"[core]hookspath=a b", "[core]hookspath=a\tb", "core.hookspath"},
        {"[core]hookspath=a\\tb", "[core]hookspath=a\tb", "core.hookspath"},
        {"[core]pager=less", "[core]pager=more", "core.pager"},
        {"[protocol]allow=never\n[core]pager=a", "[core]pager=a", "protocol.allow"},
        {"[core]pager=a\npager=b", "[core]pager=b\npager=a", "core.pager"},
    };
    autopolicy struct policy policy = test_policy();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autogitconfig struct git_config before = {0};
        autogitconfig struct git_config after = {0};
        assert_true(git_config_parse(cases[i].before, strlen(cases[i].before), &before));
        assert_true(git_config_parse(cases[i].after, strlen(cases[i].after), &after));
        const struct git_entry *fault =
            git_config_fault(&policy, "/home/u/work/.git/modules/s", &before, &after);
        assert_string_equal(fault ? fault->key : cases[i].after,
                            cases[i].fault ? cases[i].fault : cases[i].after);
    }
}

static bool stock(const char *middle, const char *last)
{
    autobuf struct buf hook = {0};
    buf_printf(&hook,
               "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { %s; exit 2; }\ngit lfs %s\n",
               middle, last);
    return git_hook_is_stock("pre-push", &hook);
}

static void test_stock_hooks(void **state)
{
    (void)state;
    assert_true(stock("echo >&2 \"\\nNo 'git-lfs' here.\\n\"", "pre-push \"$@\""));
    assert_true(stock("printf >&2 \"\\n%s\\n\\n\" \"No git-lfs.\"", "pre-push \"$@\""));
    assert_false(stock("echo >&2 \"$(x)\"", "pre-push \"$@\""));
    assert_false(stock("echo >&2 \"a\\\"", "pre-push \"$@\""));
    assert_false(stock("echo >&2 \"a\"; x \"\"", "pre-push \"$@\""));
    assert_false(stock("echo >&2 \"a\"", "pre-push \"$@\"\nx"));
    assert_false(stock("echo >&2 \"a\"", "install \"$@\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_parser_agrees_with_git),
        cmocka_unit_test(test_a_nul_byte_is_refused),
        cmocka_unit_test(test_inner_white_space_has_two_readings),
        cmocka_unit_test(test_changes),
        cmocka_unit_test(test_stock_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
