#include "inside/guard/state.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"
#include "unit/unit.h"

#include <sys/wait.h>

static void say_ready(const void *owner)
{
    if (msg_send(*(const int *)owner, MSG_SETTLED, NULL, 0) < 0)
        _exit(1);
}

static void reports_then_calls_the_hook_then_exits(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(msg_pair(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        struct guard guard = {
            .config = {.events = ends[1], .before_exit = say_ready, .owner = &ends[1]}};
        guard_abort(&guard, "go on");
    }
    close_fd(&ends[1]);
    automsg struct msg msg = {0};
    assert_true(msg_receive(ends[0], &msg) > 0);
    assert_int_equal(msg.type, MSG_FAIL);
    assert_true(msg_receive(ends[0], &msg) > 0);
    assert_int_equal(msg.type, MSG_SETTLED);
    close_fd(&ends[0]);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, W_EXITCODE(EXIT_BAWN, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reports_then_calls_the_hook_then_exits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
