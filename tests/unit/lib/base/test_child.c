#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"

#include "unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

static void passes_only_the_named_descriptors(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    autoclose int inheritable = dup2(ends[1], 9);
    char *argv[] = {(char *)"/bin/sh", (char *)"-c",
                    (char *)"cat; echo $WORD $PWD >&3; echo leaked >&9", NULL};
    char *envp[] = {(char *)"WORD=named", NULL};
    struct error err = {0};
    pid_t pid =
        child_start(&(struct child){argv, envp, {-1, -1, -1, ends[1]}, .fd_count = 4}, &err);
    assert_true(pid > 0);
    assert_int_not_equal(child_wait(pid, -1), 0);
    close_fd(&inheritable);
    close_fd(&ends[1]);
    autobuf struct buf said = {0};
    assert_int_equal(read_all(ends[0], 100, &said), 0);
    assert_string_equal(buf_text(&said), "named /\n");
    close_fd(&ends[0]);
}

static void says_why_a_program_did_not_start(void **state)
{
    (void)state;
    char *argv[] = {(char *)"/nowhere", NULL};
    struct error err = {0};
    assert_int_equal(child_start(&(struct child){argv, NULL, {-1, -1, -1}, .fd_count = 3}, &err),
                     -1);
    assert_int_equal(err.code, ENOENT);
}

static void kills_a_program_whose_time_is_up(void **state)
{
    (void)state;
    autofree char *program = child_find("sleep");
    char *argv[] = {program, (char *)"100", NULL};
    struct error err = {0};
    pid_t pid = child_start(&(struct child){argv, NULL, {-1, -1, -1}, .fd_count = 3}, &err);
    assert_true(pid > 0);
    assert_int_equal(child_wait(pid, 10), W_EXITCODE(0, SIGKILL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_only_the_named_descriptors),
        cmocka_unit_test(says_why_a_program_did_not_start),
        cmocka_unit_test(kills_a_program_whose_time_is_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
