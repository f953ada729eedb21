/* trap_floor MODE COMMAND...: the least that a guard built on seccomp notification costs. It checks
 * nothing, so the benchmark shows with it how much of the guard's cost belongs to the mechanism.
 *
 *     create    for `tar -C DIR -x`: makes each new file and hands it back, and traps nothing else
 *     writes    traps the usual calls that change a file, and lets the kernel go on with them
 *     opens     the same, and every open */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SET_NOTIFICATION_FLAGS SECCOMP_IOW(4, __u64)
enum {
    SYNC_WAKE_UP = 1,
};

struct server {
    sem_t ready;
    int listener;
    bool creates;
};

static long create(int listener, int directory, const struct seccomp_notif *call)
{
    char path[256] = "";
    struct iovec here = {path, sizeof path - 1};
    struct iovec there = {(void *)call->data.args[1], sizeof path - 1};
    (void)process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0);
    int fd = openat(directory, path, (int)call->data.args[2], 0644);
    if (fd < 0)
        return -errno;
    struct seccomp_notif_addfd copy = {.id = call->id, .srcfd = (unsigned)fd};
    long result = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &copy);
    (void)close(fd);
    return result;
}

static void *serve(void *argument)
{
    struct server *server = argument;
    (void)sem_wait(&server->ready);
    (void)ioctl(server->listener, SET_NOTIFICATION_FLAGS, SYNC_WAKE_UP);
    int directory = -1;
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(server->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            return NULL;
        struct seccomp_notif_resp reply = {call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        if (server->creates && directory < 0)
            directory = (int)syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, call.pid, 0),
                                     (int)call.data.args[0], 0);
        if (server->creates) {
            long result = create(server->listener, directory, &call);
            reply = (struct seccomp_notif_resp){call.id, result < 0 ? 0 : result,
                                                result < 0 ? (int)result : 0, 0};
        }
        (void)ioctl(server->listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
}

#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, action)

int main(int argc, char **argv)
{
    if (argc < 3)
        return 1;
    struct server server = {.creates = strcmp(argv[1], "create") == 0};
    unsigned change = server.creates ? SECCOMP_RET_ALLOW : SECCOMP_RET_USER_NOTIF;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ON(mkdirat, change),
        ON(unlinkat, change),
        ON(utimensat, change),
        ON(fchmod, change),
#ifdef SYS_mkdir
        ON(mkdir, change),
        ON(unlink, change),
        ON(rename, change),
#endif
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET, O_CREAT, 0, strcmp(argv[1], "opens") != 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    pthread_t thread;
    /* The thread starts first, so the filter does not apply to it. */
    if (sem_init(&server.ready, 0, 0) < 0 || pthread_create(&thread, NULL, serve, &server) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return 1;
    server.listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                   SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (server.listener < 0 || sem_post(&server.ready) < 0)
        return 1;
    if (fork() == 0) {
        (void)execvp(argv[2], argv + 2);
        _exit(1);
    }
    int status = 1;
    _exit(wait(&status) < 0 || status != 0);
}
