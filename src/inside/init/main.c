/* bawn-init FD: carries out the plan in that file, starts the guard, and keeps hidden files
 * covered.
 *
 * It is the one process of a run that can mount, and it reads nothing that the command or the guard
 * writes. The launcher starts it with no variables, as PID 1 of a namespace around the sandbox's:
 * nothing inside can name it, and its end is the end of everything inside. */
#include "inside/init/guard_process.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/descriptors.h"
#include "lib/mount/additions.h"
#include "lib/mount/mounts.h"
#include "lib/mount/overlay.h"
#include "lib/mount/proc.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    COVER_POLL_MS = 100,
    MOST_CHANGED = 16,
    MOST_SIGNAL_READS = 1024,
};

struct init {
    struct init_head head;
    struct covers *covers;
    int host;       /* its root */
    bool unwatched; /* some covers are newer than the last covers_refresh() */
};

/* The watched directories that gained a name. -1 stands for all of them. */
struct changed {
    int directories[MOST_CHANGED];
    size_t count;
};

/* A failure of the guard has been reported by then, and init learns of its end by SIGCHLD. */
static void tell_guard(const struct init *init, enum msg_type type, const char *text)
{
    (void)!msg_send(init->head.to_guard, type, text, strlen(text));
}

static int mount_all(struct init *init, const struct plan *plan, struct error *err)
{
    automsg struct msg proc = {0};
    init->host = open("/", O_PATH | O_CLOEXEC);
    if (overlay_mount_stage(&plan->workspace_stage, err) < 0 ||
        overlay_mount_stage(&plan->home_stage, err) < 0 ||
        mounts_apply(plan, &init->covers, err) < 0)
        return -1;
    /* This was sent before the guard's program began. Nothing later is read. */
    if (msg_receive(init->head.to_guard, &proc) <= 0 || proc.fd_count != 1)
        _exit(EXIT_BAWN);
    if (proc_attach(steal_fd(&proc.fds[0]), err) < 0 || proc_freeze(err) < 0)
        return -1;
    tell_guard(init, MSG_MOUNTED, "");
    covers_pause_through(init->covers, init->head.to_guard);
    for (size_t i = 0; i + 1 < plan->files.count; i += 2) {
        const char *text = plan->files.items[i + 1];
        if (covers_provide(init->covers, plan->files.items[i], text, strlen(text), err) < 0)
            return -1;
    }
    return 0;
}

static int watch_covers(struct init *init, struct error *err)
{
    init->unwatched = false;
    return covers_refresh(init->covers, -1, err);
}

static int add_mounts(struct init *init, const struct msg *msg, struct error *err)
{
    struct plan plan = {0};
    struct codec codec = {.in = cursor_over(msg->body.data, msg->body.len)};
    plan_codec(&codec, &plan);
    int code = codec.failed ? EPROTO : additions_mount(&plan, init->host, init->covers);
    plan_free(&plan);
    (void)send(msg->fds[0], &code, sizeof code, MSG_NOSIGNAL);
    return watch_covers(init, err);
}

static int obey_launcher(struct init *init, struct error *err)
{
    automsg struct msg msg = {0};
    if (msg_receive(init->head.control, &msg) <= 0)
        return fail(err, "the launcher is gone");
    if (msg.type == MSG_PROVIDE_HIDE || msg.type == MSG_PROVIDE_FILE) {
        tell_guard(init, MSG_COVERED, buf_text(&msg.body));
        init->unwatched = true;
        return covers_obey(init->covers, &msg, err);
    }
    if (msg.type == MSG_MOUNT)
        return add_mounts(init, &msg, err);
    if (msg.type == MSG_START && init->unwatched && watch_covers(init, err) < 0)
        return -1;
    if (msg.type == MSG_SETTLE)
        covers_report_reads(init->covers, init->head.control);
    (void)!msg_send_fds(init->head.to_guard, msg.type, msg.body.data, msg.body.len, msg.fds,
                        msg.fd_count);
    return 0;
}

static void note_change(struct changed *changed, int directory)
{
    for (size_t i = 0; i < changed->count; i++) {
        if (changed->directories[i] == directory || changed->directories[i] < 0)
            return;
    }
    if (directory < 0 || changed->count == MOST_CHANGED)
        *changed = (struct changed){{-1}, 1};
    else
        changed->directories[changed->count++] = directory;
}

/* Every waiting notice is read before any is acted on. A burst of new files would otherwise queue
 * a pass over the covers for each few, ahead of the notice that a hidden file was replaced. */
static int take_signals(struct init *init, int signals, struct error *err)
{
    struct signalfd_siginfo infos[32];
    struct changed changed = {0};
    ssize_t len = sizeof infos;
    for (int round = 0; len == (ssize_t)sizeof infos && round < MOST_SIGNAL_READS; round++) {
        len = read(signals, infos, sizeof infos);
        for (ssize_t i = 0; i < len / (ssize_t)sizeof *infos; i++) {
            if (infos[i].ssi_signo != SIGCHLD) {
                note_change(&changed, infos[i].ssi_signo == SIGIO ? -1 : infos[i].ssi_fd);
            } else if (waitpid(-1, NULL, WNOHANG) > 0) {
                covers_report_reads(init->covers, init->head.control);
                _exit(0);
            }
        }
    }
    for (size_t i = 0; i < changed.count; i++) {
        if (covers_refresh(init->covers, changed.directories[i], err) < 0)
            return -1;
    }
    return 0;
}

static int serve(struct init *init, struct error *err)
{
    sigset_t wanted;
    (void)sigemptyset(&wanted);
    (void)sigaddset(&wanted, SIGCHLD);
    (void)sigaddset(&wanted, SIGIO);
    (void)sigaddset(&wanted, SIGRTMIN);
    autoclose int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return fail_errno(err, "cannot watch for signals");
    struct pollfd polled[] = {{.fd = signals, .events = POLLIN},
                              {.fd = init->head.control, .events = POLLIN}};
    for (int64_t polled_at = now_ms();;) {
        bool polling = covers_need_polling(init->covers);
        int ready = poll(polled, ARRAY_LEN(polled),
                         init->unwatched ? 0
                         : polling       ? COVER_POLL_MS
                                         : -1);
        if ((init->unwatched && ready == 0) || (polling && now_ms() - polled_at >= COVER_POLL_MS)) {
            if (watch_covers(init, err) < 0)
                return -1;
            polled_at = now_ms();
        }
        if ((polled[1].revents && obey_launcher(init, err) < 0) ||
            (polled[0].revents && take_signals(init, signals, err) < 0))
            return -1;
    }
}

/* `passed` is what the guard inherits. Init keeps none of it, nor the standard descriptors, so that
 * their other ends learn when the guard or the command is gone. */
static int start(struct init *init, const struct plan *plan, const int *passed, size_t count,
                 struct error *err)
{
    const int kept[] = {init->head.control, init->head.to_guard};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_errno(err, "cannot tie the sandbox to its launcher");
    (void)umask(0);
    if (guard_process_start(&init->head, passed, count, err) < 0 ||
        descriptors_keep(kept, ARRAY_LEN(kept), err) < 0)
        return -1;
    descriptors_release_standard();
    (void)setsid();
    return mount_all(init, plan, err);
}

int main(int argc, char **argv)
{
    autobuf struct buf payload = {0};
    if (argc != 2 || !descriptors_take_inherited(argv[1], &payload))
        return EXIT_BAWN;
    struct init init = {.unwatched = true};
    struct plan plan = {0};
    struct codec codec = {.in = cursor_over(payload.data, payload.len)};
    size_t count = 0;
    codec_value(&codec, init.head);
    codec_count(&codec, &count);
    autofree int *passed = xcalloc(count, sizeof *passed);
    codec_bytes(&codec, passed, count * sizeof *passed);
    plan_codec(&codec, &plan);
    struct error err = {0};
    if (codec.failed)
        error_set(&err, 0, "bawn-init is from another build of bawn");
    else if (start(&init, &plan, passed, count, &err) == 0)
        (void)serve(&init, &err);
    _exit(msg_send(init.head.control, MSG_FAIL, &err, sizeof err) < 0 ? 1 : EXIT_BAWN);
}
