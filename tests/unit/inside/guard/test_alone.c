/* The guard without the rest of a sandbox, for what no option of `bawn run` brings about. */
#include "inside/guard/guard.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/confine.h"
#include "lib/confine/readiness.h"
#include "lib/protocol/event.h"
#include "lib/protocol/msg.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    UNAVAILABLE = 77,
};

struct trial {
    struct policy policy;
    bool serve;
    bool watch_reads;
    bool (*command)(void);
};

static int exit_status_of(pid_t child)
{
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static int be_command(const struct trial *trial, int init)
{
    struct error err;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return 1;
    int listener = guard_confine(&trial->policy,
                                 &(struct confinement){.watch_reads = trial->watch_reads}, &err);
    char go = 0;
    if (listener < 0 || write_all(init, &listener, sizeof listener) < 0 || read(init, &go, 1) != 1)
        return 1;
    close_fd(&listener);
    return trial->command() ? 0 : 1;
}

static int be_init(const struct trial *trial, int events)
{
    struct error err;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0 || guard_available(&err) < 0)
        return UNAVAILABLE;
    int ends[2];
    if (msg_pair(ends) < 0)
        return 1;
    pid_t command = fork();
    if (command == 0)
        _exit(be_command(trial, ends[1]));
    close_fd(&ends[1]);
    int number = -1;
    if (read(ends[0], &number, sizeof number) != sizeof number)
        return 1;
    if (trial->serve) {
        int listener =
            (int)syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, command, 0), number, 0);
        struct guard_config config = {
            .policy = &trial->policy, .events = events, .watch_reads = trial->watch_reads};
        struct guard *guard = NULL;
        if (guard_start(&config, listener, &guard, &err) < 0)
            return 1;
    }
    return write_all(ends[0], "x", 1) < 0 ? 1 : exit_status_of(command);
}

/* Returns the targets of the events, a line each. */
static char *run(struct trial *trial)
{
    int events[2];
    assert_int_equal(msg_pair(events), 0);
    pid_t init = fork();
    if (init == 0)
        _exit(be_init(trial, events[1]));
    close_fd(&events[1]);
    struct buf targets = {0};
    struct msg msg = {0};
    while (msg_receive(events[0], &msg) > 0) {
        autojson json_t *event = msg_json(&msg);
        buf_printf(&targets, "%s %s\n", event_text(event, "kind"), event_text(event, "target"));
    }
    close_fd(&events[0]);
    policy_free(&trial->policy);
    int status = exit_status_of(init);
    if (status != 0)
        buf_free(&targets);
    if (status == UNAVAILABLE) {
        print_message("this kernel gives no user namespace, or cannot run the guard\n");
        skip();
    }
    assert_int_equal(status, 0);
    return buf_take(&targets);
}

static bool read_files(void)
{
    bool fine = chdir("/etc") == 0;
    for (int i = 0; i < 3; i++)
        fine &= open("passwd", O_RDONLY) >= 0 && open("group", O_RDONLY) >= 0 &&
                open("hidden/deep/../key", O_RDONLY) < 0;
    return fine;
}

static char *watch(bool watch_reads)
{
    struct trial trial = {test_policy(), true, watch_reads, read_files};
    add_rule(&trial.policy, KEY_DENY_READ, "/etc/group");
    add_rule(&trial.policy, KEY_DENY_READ, "/etc/hidden");
    return run(&trial);
}

static void watched_reads_continue_and_are_reported_once(void **state)
{
    (void)state;
    autofree char *events = watch(true);
    assert_string_equal(events, "read /etc/group\nread /etc/hidden/key\n");
}

static void reads_are_not_watched_by_default(void **state)
{
    (void)state;
    autofree char *events = watch(false);
    assert_string_equal(events, "");
}

static bool only_reads_work(void)
{
    return open("/etc/passwd", O_RDONLY) >= 0 && open("/dev/null", O_WRONLY) < 0 &&
           errno == ENOSYS && mkdir("/", 0700) < 0 && errno == ENOSYS && fchmod(-1, 0) < 0 &&
           errno == ENOSYS;
}

static void without_a_guard_nothing_is_written(void **state)
{
    (void)state;
    struct trial trial = {test_policy(), false, false, only_reads_work};
    free(run(&trial));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(watched_reads_continue_and_are_reported_once),
        cmocka_unit_test(reads_are_not_watched_by_default),
        cmocka_unit_test(without_a_guard_nothing_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
