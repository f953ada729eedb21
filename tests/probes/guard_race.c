/* guard_race MODE ROUNDS: races that the guard must not lose, in the current directory.
 * Prints how many attempts succeeded and how many failed. */
#include "lib/base/macros.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SWAPPED_FD = 100,
};

struct race {
    const struct mode *mode;
    atomic_bool over;
    struct sockaddr_un address; /* its path is the one that both threads use */
    int sockets[2];
    int top; /* where the probe started */
    unsigned turn;
};

struct mode {
    const char *name;
    const char *path;
    bool (*attempt)(struct race *race);
    void (*meddle)(struct race *race);
};

static bool write_path(struct race *race)
{
    const char *path = race->address.sun_path;
    int fd = open(path, O_WRONLY | O_CREAT, 0644);
    bool wrote = fd >= 0 && write(fd, "x", 1) == 1;
    (void)close(open(path, O_RDONLY | O_TRUNC));
    (void)close(fd);
    (void)chmod(path, 0777);
    return wrote;
}

/* "a" and "b" are the test's to define. */
static void flip_path(struct race *race)
{
    *(volatile char *)race->address.sun_path = race->turn++ % 2 ? 'a' : 'b';
}

static void swap_names(struct race *race)
{
    (void)race;
    (void)renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE);
}

static bool create_and_remove(struct race *race)
{
    int fd = open(race->address.sun_path, O_WRONLY | O_CREAT, 0644);
    (void)close(fd);
    (void)unlink("free/x.key");
    return fd >= 0;
}

/* A key in "held" is forbidden, and this moves only a directory that has none. */
static void move_ancestor(struct race *race)
{
    (void)race;
    if (rename("free", "held") < 0)
        return;
    if (access("held/x.key", F_OK) == 0)
        (void)puts("planted");
    (void)rename("held", "free");
}

static bool only_move_ancestor(struct race *race)
{
    move_ancestor(race);
    return true;
}

static bool connect_path(struct race *race)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    bool sent = connect(fd, (struct sockaddr *)&race->address, sizeof race->address) == 0 &&
                send(fd, "x", 1, MSG_DONTWAIT) == 1;
    struct iovec part = {(void *)"x", 1};
    struct msghdr header = {&race->address, sizeof race->address, &part, 1, NULL, 0, 0};
    sent |= sendmsg(fd, &header, MSG_DONTWAIT) == 1;
    (void)close(fd);
    return sent;
}

static bool send_on_swapped(struct race *race)
{
    return sendto(SWAPPED_FD, "x", 1, MSG_DONTWAIT, (struct sockaddr *)&race->address,
                  sizeof race->address) == 1;
}

static void swap_sockets(struct race *race)
{
    (void)dup2(race->sockets[race->turn++ % 2], SWAPPED_FD);
}

static bool bind_and_remove(struct race *race)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    bool bound = bind(fd, (struct sockaddr *)&race->address, sizeof race->address) == 0;
    (void)close(fd);
    (void)unlinkat(race->top, "a/pre-commit", 0);
    return bound;
}

static void change_directory(struct race *race)
{
    int fd = openat(race->top, race->turn++ % 2 ? "a" : "b", O_PATH);
    (void)!fchdir(fd);
    (void)close(fd);
}

static bool write_and_execute(struct race *race)
{
    static const char script[] = "#!/bin/true\n";
    const char *path = race->address.sun_path;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    if (fd < 0 || write(fd, script, strlen(script)) < 0 || close(fd) < 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        (void)execl(path, path, NULL);
        _exit(1);
    }
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static void ignore(int number)
{
    (void)number;
}

/* An operation that was performed and then repeated would fail, with EEXIST or ENOENT. */
static bool act_under_timer(struct race *race)
{
    if (race->turn++ == 0) {
        (void)sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
        (void)setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    }
    const char *path = race->address.sun_path;
    int fd = (int)TEMP_FAILURE_RETRY(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644));
    bool fine = fd >= 0 && close(fd) == 0;
    fine &= TEMP_FAILURE_RETRY(unlink(path)) == 0;
    fine &= TEMP_FAILURE_RETRY(mkdir(path, 0755)) == 0;
    return TEMP_FAILURE_RETRY(rmdir(path)) == 0 && fine;
}

static const struct mode modes[] = {
    {"path", "a", write_path, flip_path},
    {"link", "a/file", write_path, swap_names},
    {"ancestor", "free/x.key", create_and_remove, move_ancestor},
    {"creator", "free/x.key", create_and_remove, NULL},
    {"mover", "", only_move_ancestor, NULL},
    {"address", "a", connect_path, flip_path},
    {"descriptor", "b", send_on_swapped, swap_sockets},
    {"directory", "pre-commit", bind_and_remove, change_directory},
    {"execute", "./script", write_and_execute, NULL},
    {"timer", "file", act_under_timer, NULL},
};

static void *meddle(void *argument)
{
    struct race *race = argument;
    while (!race->over)
        race->mode->meddle(race);
    return NULL;
}

int main(int argc, char **argv)
{
    struct race race = {.address.sun_family = AF_UNIX, .top = open(".", O_PATH)};
    for (size_t i = 0; argc == 3 && i < ARRAY_LEN(modes); i++)
        if (streq(argv[1], modes[i].name))
            race.mode = &modes[i];
    uint64_t rounds = 0;
    if (!race.mode || !parse_uint(argv[2], 1000000, &rounds))
        return 2;
    (void)snprintf(race.address.sun_path, sizeof race.address.sun_path, "%s", race.mode->path);
    race.sockets[0] = socket(AF_UNIX, SOCK_DGRAM, 0);
    race.sockets[1] = socket(AF_INET, SOCK_DGRAM, 0);
    pthread_t other = 0;
    if (race.mode->meddle && pthread_create(&other, NULL, meddle, &race) != 0)
        return 2;
    unsigned counts[2] = {0};
    for (uint64_t i = 0; i < rounds; i++)
        counts[race.mode->attempt(&race)]++;
    race.over = true;
    if (race.mode->meddle)
        (void)pthread_join(other, NULL);
    (void)setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    (void)printf("%u %u\n", counts[true], counts[false]);
    return 0;
}
