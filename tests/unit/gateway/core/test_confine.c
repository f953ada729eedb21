#include "gateway/core/confine.h"
#include "lib/base/mem.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int read_it(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int write_it(const char *path)
{
    return open(path, O_WRONLY | O_CLOEXEC);
}

static int make_process(const char *path)
{
    (void)path;
    return fork();
}

static int run_program(const char *path)
{
    (void)path;
    return execl("/bin/sh", "sh", "-c", ":", (char *)NULL);
}

static int signal_parent(const char *path)
{
    (void)path;
    return kill(getppid() > 0 ? getppid() : getpid(), 0);
}

static void *idle(void *arg)
{
    return arg;
}

static int make_thread_and_socket(const char *path)
{
    (void)path;
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return -1;
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

enum state {
    FREE,
    CONFINED,
    CONFINED_BUT_LISTED,
};

/* Tries the action on a fresh file, in a child. */
static bool works(int (*action)(const char *), enum state state)
{
    char path[] = "/tmp/bawn-confine-XXXXXX";
    autoclose int fd = mkstemp(path);
    assert_true(fd >= 0);
    pid_t child = fork();
    if (child == 0) {
        struct strv readable = {0};
        struct error err;
        if (state == CONFINED_BUT_LISTED)
            strv_add(&readable, path);
        if (state != FREE && confine(&readable, &err) < 0)
            _exit(EXIT_BAWN);
        _exit(action(path) < 0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    (void)unlink(path);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) <= 1);
    return WEXITSTATUS(status) == 0;
}

static void it_cannot_write_run_fork_or_signal(void **state)
{
    (void)state;
    int (*const actions[])(const char *) = {write_it, unlink, make_process, run_program,
                                            signal_parent};
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        assert_true(works(actions[i], FREE));
        assert_false(works(actions[i], CONFINED_BUT_LISTED));
    }
    assert_true(works(make_thread_and_socket, CONFINED));
}

static void it_reads_only_what_is_listed(void **state)
{
    (void)state;
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0) {
        print_message("this kernel has no Landlock\n");
        skip();
    }
    assert_true(works(read_it, CONFINED_BUT_LISTED));
    assert_false(works(read_it, CONFINED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_cannot_write_run_fork_or_signal),
        cmocka_unit_test(it_reads_only_what_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
