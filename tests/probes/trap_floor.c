/* The least that any guard built on seccomp notification must do for `tar -C DIR -x`: take each
 * creating openat(), make the file, and hand it back. It checks nothing and traps nothing else, so
 * the benchmark shows with it how much of the guard's cost belongs to the mechanism. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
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
        if (directory < 0)
            directory = (int)syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, call.pid, 0),
                                     (int)call.data.args[0], 0);
        long result = create(server->listener, directory, &call);
        struct seccomp_notif_resp reply = {
            .id = call.id, .val = result < 0 ? 0 : result, .error = result < 0 ? (int)result : 0};
        (void)ioctl(server->listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
}

int main(int argc, char **argv)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET, O_CREAT, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    struct server server;
    pthread_t thread;
    /* The thread starts first, so the filter does not apply to it. */
    if (argc < 2 || sem_init(&server.ready, 0, 0) < 0 ||
        pthread_create(&thread, NULL, serve, &server) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return 1;
    server.listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                   SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (server.listener < 0 || sem_post(&server.ready) < 0)
        return 1;
    if (fork() == 0) {
        (void)execvp(argv[1], argv + 1);
        _exit(1);
    }
    int status = 1;
    _exit(wait(&status) < 0 || status != 0);
}
