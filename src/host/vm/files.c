#include "host/vm/files.h"

#include "lib/base/child.h"
#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

/* Any directory that the server itself does not need. */
#define SERVED "/sys"

static int cover(const char *path)
{
    return mount("bawn", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755");
}

static int keep(const char *path, const char *inside)
{
    return access(path, F_OK) == 0 && (mkdir(inside, 0755) < 0 ||
                                       mount(path, inside, NULL, MS_BIND | MS_REC, NULL) < 0)
               ? -1
               : 0;
}

static int freeze(const char *path)
{
    return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL);
}

/* Through /proc, a guest could read and write the memory of the programs that hold it. */
static int make_served_tree(struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("/", SERVED, NULL, MS_BIND | MS_REC, NULL) < 0 || cover(SERVED "/proc") < 0 ||
        cover(SERVED "/sys") < 0 || cover(SERVED "/dev") < 0 ||
        keep(PROVIDED_DIR, SERVED PROVIDED_DIR) < 0 || keep("/dev/shm", SERVED "/dev/shm") < 0 ||
        freeze(SERVED "/proc") < 0 || freeze(SERVED "/sys") < 0 || freeze(SERVED "/dev") < 0)
        return fail_errno(err, "cannot make the file server's root");
    return 0;
}

/* The server insists on dropping the user's other groups, which an ordinary user's namespace
 * forbids. The command has those groups on every boundary, so the call is answered with success. */
static int keep_groups(struct error *err)
{
    if (child_skip_call(SYS_setgroups, 0) < 0)
        return fail_errno(err, "cannot load the file server's seccomp filter");
    return 0;
}

int file_server_identify(struct file_server *server, struct error *err)
{
    autobuf struct buf version = {0};
    if (child_output(server->program, "--version", -1, keep_groups, &version, err) < 0)
        return -1;
    server->is_qemus = strstr(buf_text(&version), "QEMU") != NULL;
    return 0;
}

static int prepare(struct error *err)
{
    return make_served_tree(err) < 0 ? -1 : keep_groups(err);
}

/* The server takes only a listener. An abstract name leaves nothing behind. */
static int listen_and_connect(int *connection)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    socklen_t len = sizeof name;
    autoclose int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    autoclose int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || client < 0 ||
        bind(listener, (struct sockaddr *)&name, sizeof name.sun_family) < 0 ||
        listen(listener, 1) < 0 || getsockname(listener, (struct sockaddr *)&name, &len) < 0 ||
        connect(client, (struct sockaddr *)&name, len) < 0)
        return -1;
    *connection = steal_fd(&client);
    return steal_fd(&listener);
}

pid_t file_server_start(const struct file_server *server, int log, int *connection,
                        struct error *err)
{
    autoclose int listener = listen_and_connect(connection);
    if (listener < 0)
        return fail_errno(err, "cannot create the file server's socket");
    autostrv struct strv argv = {0};
    strv_add(&argv, server->program);
    /* Extended attributes stay off. It keeps no right to pass over a file's mode. */
    strv_split(&argv,
               server->is_qemus
                   ? "--fd=3 --rlimit-nofile=0 -o source=" SERVED ",cache=always,timeout=1,"
                     "readdirplus,announce_submounts,log_level=err,"
                     "modcaps=-dac_override:-mknod:-setfcap"
                   : "--fd=3 --rlimit-nofile=0 --shared-dir=" SERVED " --cache=auto "
                     "--announce-submounts --log-level=error --inode-file-handles=never "
                     "--modcaps=-dac_override:-mknod:-setfcap",
               " ");
    return child_start(
        &(struct child){
            argv.items, NULL, {-1, log, log, listener}, .fd_count = 4, .prepare = prepare},
        err);
}
